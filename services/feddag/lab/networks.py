"""Sites sampled from a published Bayesian network."""

import numpy as np

from feddag.graph.dag import topological_order
from feddag.lab.network_files import load_network
from feddag.lab.simulation import Simulation, Stream, as_sites, check_size, rows_per_site
from feddag.spec.data import DataKeys


def sample_network(spec: DataKeys) -> Simulation:
    """Draw the sites' rows from the network that `dataset` names, parents first."""
    network = load_network(str(spec.dataset))
    check_size(spec, len(network))
    position = {family.name: node for node, family in enumerate(network)}
    parents_of = [[position[name] for name in family.parents] for family in network]
    dag = np.zeros((len(network), len(network)), dtype=bool)
    for node, parents in enumerate(parents_of):
        dag[parents, node] = True

    rng = Stream.NOISE.rng(spec.data_seed)
    rows = np.empty((sum(rows_per_site(spec)), len(network)), order="F")
    coefficients = np.zeros(dag.shape)
    levels = [tuple(family.states) for family in network]
    for node in topological_order(dag):
        parents, parameters = parents_of[node], np.array(network[node].parameters)
        if levels[node]:
            table = parameters.reshape([len(levels[member]) for member in (node, *parents)])
            rows[:, node] = _draw_states(table, rows[:, parents].astype(int), rng)
        else:
            intercept, slopes, sd = parameters[0], parameters[1:-1], parameters[-1]
            rows[:, node] = rng.normal(intercept + rows[:, parents] @ slopes, sd)
            coefficients[parents, node] = slopes
    return as_sites(spec, np.ascontiguousarray(rows), list(position), levels, dag, coefficients)


def _draw_states(table: np.ndarray, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Invert the distribution function; `table` is indexed by state, then by each parent's."""
    cumulative = np.moveaxis(table.cumsum(axis=0), 0, -1)[tuple(parents.T)]
    # Published tables are rounded, so their totals are only near 1.
    draws = rng.random((len(parents), 1)) * cumulative[..., -1:]
    return (cumulative <= draws).sum(axis=1)
