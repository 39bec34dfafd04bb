"""Finding and reading a published Bayesian network."""

import contextlib
import gzip
import hashlib
import importlib.metadata
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, TypeAdapter, ValidationError

from feddag.errors import InputError
from feddag.folders import replace_file
from feddag.graph.handover import quiet_bnlearn
from feddag.names import nearest_hint
from feddag.spec.data import SIMULATED


class Distribution(BaseModel):
    """One variable's distribution given its parents."""

    name: str
    parents: list[str]
    states: list[str] = []
    """Empty for a Gaussian variable."""
    parameters: list[float]
    """The table, by state and then by each parent's; or intercept, coefficients and noise SD."""


_NETWORK = TypeAdapter(list[Distribution])
_CACHE_FOLDER = "networks-1"  # a change to `Distribution` needs a new number


def bundled_networks() -> dict[str, Path]:
    """Return the networks in pgmpy's wheel by name, without the seconds that its import takes."""
    folder = importlib.metadata.distribution("pgmpy").locate_file("pgmpy/utils/example_models")
    return {
        path.name.partition(".")[0]: path
        for path in sorted(Path(str(folder)).iterdir())
        if path.name.endswith((".bif.gz", ".json"))
    }


def load_network(dataset: str) -> list[Distribution]:
    """Read the bundled network of this name, or the BIF file at this path."""
    bundled = bundled_networks()
    if dataset.lower() in bundled:
        return _remembered(bundled[dataset.lower()])
    if not dataset.lower().endswith((".bif", ".bif.gz")):
        hint = nearest_hint(dataset, [*SIMULATED, *bundled])
        raise InputError(
            f"dataset: there is no network {dataset!r}.{hint} "
            "Give 'simulation', 'clinical', the path of a .bif file, "
            f"or one of: {', '.join(bundled)}."
        )
    if not Path(dataset).is_file():
        raise InputError(f"dataset: there is no file {dataset}.")
    return _parse(Path(dataset))


def _remembered(path: Path) -> list[Distribution]:
    """Importing bnlearn takes longer than most runs, so a public network is parsed only once."""
    name = f"{hashlib.sha256(path.read_bytes()).hexdigest()}.json"
    folder = platformdirs.user_cache_path("feddag") / _CACHE_FOLDER
    with contextlib.suppress(OSError, ValidationError):
        return _NETWORK.validate_json((folder / name).read_bytes())
    network = _parse(path)
    with contextlib.suppress(OSError, InputError):  # a read-only home only costs time
        replace_file(folder / name, _NETWORK.dump_json(network))
    return network


def _parse(path: Path) -> list[Distribution]:
    gaussian = path.suffix == ".json"
    with quiet_bnlearn() as bnlearn:
        from pgmpy.models import LinearGaussianBayesianNetwork

        # bnlearn's `import_DAG` would lose the states' names, and download a network given by name.
        read = LinearGaussianBayesianNetwork.load(str(path)) if gaussian else _read_bif(path)
        model = bnlearn.make_DAG(read)["model"]
    return [
        Distribution(
            name=given.variable,
            parents=given.variables[1:],
            states=[] if gaussian else given.state_names[given.variable],
            parameters=[*given.beta, given.std] if gaussian else given.values.ravel().tolist(),
        )
        for given in map(model.get_cpds, model.nodes)
    ]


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
