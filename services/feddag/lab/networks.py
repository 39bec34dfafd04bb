"""Sites sampled from a published Bayesian network."""

import difflib
import functools
import gzip
import importlib.metadata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feddag.errors import InputError
from feddag.graph.dag import topological_order
from feddag.graph.handover import quiet_bnlearn
from feddag.lab.simulation import Simulation, Stream, as_sites, check_size, rows_per_site
from feddag.spec.data import DataKeys

_BIF_SUFFIXES = (".bif", ".bif.gz")


@dataclass(frozen=True, eq=False)
class _Network:
    variables: list[str]
    dag: np.ndarray
    distributions: list[Any]  # pgmpy's, one for each variable given its parents
    gaussian: bool


def bundled_networks() -> dict[str, Path]:
    """Return the networks in pgmpy's wheel by name, without the seconds that its import takes."""
    folder = importlib.metadata.distribution("pgmpy").locate_file("pgmpy/utils/example_models")
    return {
        path.name.partition(".")[0]: path
        for path in sorted(Path(str(folder)).iterdir())
        if path.name.endswith((".bif.gz", ".json"))
    }


def sample_network(spec: DataKeys) -> Simulation:
    """Draw the sites' rows from the network that `dataset` names, parents first."""
    network = _load(str(spec.dataset))
    position = {name: node for node, name in enumerate(network.variables)}
    check_size(spec, len(position))
    rng = Stream.NOISE.rng(spec.data_seed)
    rows = np.empty((sum(rows_per_site(spec)), len(position)), order="F")
    weights = np.zeros(network.dag.shape)
    levels: list[tuple[str, ...]] = [()] * len(position)
    for node in topological_order(network.dag):
        given = network.distributions[node]
        parents = [position[name] for name in given.variables[1:]]
        if network.gaussian:
            intercept, *weights[parents, node] = given.beta
            mean = intercept + rows[:, parents] @ weights[parents, node]
            rows[:, node] = rng.normal(mean, given.std)
        else:
            levels[node] = tuple(given.state_names[given.variable])
            rows[:, node] = _draw_states(given.values, rows[:, parents].astype(int), rng)
    return as_sites(spec, np.ascontiguousarray(rows), list(position), levels, network.dag, weights)


def _draw_states(table: np.ndarray, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Invert the distribution function; `table` is indexed by state, then by each parent's."""
    cumulative = np.moveaxis(table.cumsum(axis=0), 0, -1)[tuple(parents.T)]
    # Published tables are rounded, so their totals are only near 1.
    draws = rng.random((len(parents), 1)) * cumulative[..., -1:]
    return (cumulative <= draws).sum(axis=1)


def _load(dataset: str) -> _Network:
    bundled = bundled_networks()
    if dataset.lower() in bundled:
        path = bundled[dataset.lower()]
    elif dataset.lower().endswith(_BIF_SUFFIXES):
        path = Path(dataset)
    else:
        nearest = difflib.get_close_matches(dataset.lower(), ["simulation", *bundled], n=1)
        raise InputError(
            f"dataset: there is no network {dataset!r}. "
            + "".join(f"Did you mean {name!r}? " for name in nearest)
            + f"Give 'simulation', the path of a .bif file, or one of: {', '.join(bundled)}."
        )
    if not path.is_file():
        raise InputError(f"dataset: there is no file {path}.")
    return _parse(path.resolve(), path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=8)
def _parse(path: Path, _modified: int) -> _Network:
    """Parsing takes seconds, and a series of experiments samples one network many times."""
    gaussian = path.suffix == ".json"
    with quiet_bnlearn() as bnlearn:
        from pgmpy.models import LinearGaussianBayesianNetwork

        # bnlearn's `import_DAG` would lose the states' names, and download a network given by name.
        model = LinearGaussianBayesianNetwork.load(str(path)) if gaussian else _read_bif(path)
        adjacency = bnlearn.make_DAG(model)["adjmat"]
    by_name = {distribution.variable: distribution for distribution in model.get_cpds()}
    variables = list(adjacency.columns)
    return _Network(
        variables, adjacency.to_numpy(dtype=bool), [by_name[name] for name in variables], gaussian
    )


def _read_bif(path: Path) -> Any:
    from pgmpy.readwrite import BIFReader

    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            # The reader skips a last block that no line break follows.
            model = BIFReader(string=file.read() + "\n").get_model()
        model.check_model()
    except Exception as error:  # the reader has no error type of its own
        raise InputError(f"dataset: {path} is not a valid BIF network ({error}).") from error
    if not model.nodes:
        raise InputError(f"dataset: {path} is not a valid BIF network (it has no variable).")
    return model
