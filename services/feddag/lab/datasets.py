"""The data that the `dataset` key stands for."""

from feddag.lab.networks import sample_network
from feddag.lab.simulate import simulate
from feddag.lab.simulation import Simulation
from feddag.spec.data import DataKeys


def generate(spec: DataKeys) -> Simulation:
    """Sample the network that `dataset` names, or simulate if it names none."""
    return sample_network(spec) if spec.is_network else simulate(spec)
