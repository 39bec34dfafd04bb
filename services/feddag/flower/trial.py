"""Rows for nodes that have no file of their own, as in Flower's simulation."""

from feddag.discovery import Inputs, load_inputs
from feddag.spec.run import RunSpec


def trial_inputs(spec: RunSpec, nodes: int) -> Inputs:
    """Generate or split as `feddag discover` would, by default into a site per node."""
    if "num_clients" not in spec.model_fields_set and not (spec.data_dir or spec.site_column):
        spec = spec.updated(num_clients=nodes)
    return load_inputs([], spec if spec.names_data else spec.updated(dataset="simulation"))
