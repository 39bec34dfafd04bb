"""The data that the `dataset` key stands for."""

from feddag.errors import InputError
from feddag.lab.clinical import simulate_clinical
from feddag.lab.networks import sample_network
from feddag.lab.series import simulate_series
from feddag.lab.simulate import simulate
from feddag.lab.simulation import Simulation
from feddag.spec.data import SERIES_KEYS, DataKeys
from feddag.spec.time import TimeKeys


def generate(spec: DataKeys) -> Simulation:
    """Sample the network that `dataset` names, or simulate if it names none."""
    lags = spec.lags if isinstance(spec, TimeKeys) else 0
    if spec.dataset == "clinical":
        if lags:
            raise InputError("key 'lags' needs dataset=simulation")
        return simulate_clinical(spec)
    if lags or spec.model_fields_set & SERIES_KEYS:
        return simulate_series(spec, lags)
    return sample_network(spec) if spec.is_network else simulate(spec)
