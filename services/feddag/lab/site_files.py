"""Writing generated sites as files, next to their true graph."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from pydantic import BaseModel, ValidationError

from feddag.errors import InputError
from feddag.folders import publish, replace_file
from feddag.graph.lookup import named_edges
from feddag.lab.simulation import Simulation
from feddag.names import spreadsheet_text
from feddag.result import npy_bytes
from feddag.spec.data import DataKeys
from feddag.spec.run import RunSpec

MANIFEST = "simulation.json"
DECLARATIONS = "discover.toml"
_VARYING = ("site_*.csv", "client_*.npy", DECLARATIONS)  # not every call writes the same of these
# In a folder of its own, so that `DIR/*.csv` matches only sites.
TRUE_EDGES = Path("truth", "edges.csv")


class Manifest(BaseModel):
    """What a call wrote, so that the next one removes those files and no others."""

    format_version: int = 1
    spec: dict[str, Any] = {}
    variables: list[str] = []
    sha256: dict[str, str] = {}


def write_sites(data: Simulation, spec: DataKeys, folder: Path, npy: bool = False) -> list[Path]:
    """Write a file per site in place of those of an earlier call, and return their paths."""
    if npy and spec.has_trait("censored-times"):
        raise InputError("a censored time needs its event's column and a declaration: use CSV")
    data = replace(
        data,
        variables=[spreadsheet_text(name) for name in data.variables],
        levels=[tuple(map(spreadsheet_text, labels)) for labels in data.levels],
    )
    sites = _npy_sites(data) if npy else _csv_sites(data)
    pairs = named_edges(data.truth, data.variables)
    edges = _csv(pd.DataFrame(pairs, columns=["cause", "effect"]))
    files = sites | {"true_dag.npy": npy_bytes(data.truth)}
    if not npy:
        declared = data.declare(RunSpec()).given()
        files[DECLARATIONS] = tomli_w.dumps(declared).encode()
    manifest = Manifest(
        spec=spec.model_dump(mode="json", by_alias=True, include=set(DataKeys.model_fields)),
        variables=data.variables,
        sha256={name: _digest(content) for name, content in files.items()}
        | {TRUE_EDGES.as_posix(): _digest(edges)},
    )

    stale = [path.name for glob in _VARYING for path in folder.glob(glob)]
    _refuse_users_files(folder, [*stale, *manifest.sha256])
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    publish(folder, files, list(dict.fromkeys([*stale, *files])))
    replace_file(folder / TRUE_EDGES, edges)
    return [folder / name for name in sites]


def _refuse_users_files(folder: Path, names: list[str]) -> None:
    """Only a file that an earlier call wrote, and nobody has edited since, may go."""
    earlier = Manifest()
    if (folder / MANIFEST).is_file():
        try:
            earlier = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except ValidationError:
            earlier = Manifest()
        if not earlier.sha256:
            names = [MANIFEST, *names]
    for name in names:
        path = folder / name
        if path.exists() and not (
            path.is_file() and _digest(path.read_bytes()) == earlier.sha256.get(name)
        ):
            raise InputError(
                f"{path} is not as `feddag simulate` left it, and would be lost or mixed in; "
                "move it or choose another folder"
            )


def _csv_sites(data: Simulation) -> dict[str, bytes]:
    width = len(str(len(data.sites)))
    frames = enumerate(data.frames(), start=1)
    return {f"site_{number:0{width}}.csv": _csv(frame) for number, frame in frames}


def _npy_sites(data: Simulation) -> dict[str, bytes]:
    return {f"client_{number}.npy": npy_bytes(site) for number, site in enumerate(data.sites)}


def _csv(frame: pd.DataFrame) -> bytes:
    return frame.to_csv(index=False).encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
