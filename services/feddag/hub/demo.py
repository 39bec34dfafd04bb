"""The three sites of docker-compose.yml: their tables, their admission and a first run."""

import time
from collections.abc import Sequence
from pathlib import Path

from feddag.api.schemas import Run
from feddag.client import Client
from feddag.errors import InputError, RunError
from feddag.graph.lookup import named_edges
from feddag.lab.datasets import generate
from feddag.spec.data import DataKeys

SITES = ("site-1", "site-2", "site-3")
DATA = DataKeys(num_clients=len(SITES), num_nodes=6, num_samples=500, sem_type="gp")
KEY_SECONDS = 120


def uses_own_files(own_files: Sequence[str]) -> bool:
    """Simulated rows must never be summed with real ones."""
    given = [name for name in own_files if name]
    if given and len(given) != len(SITES):
        raise InputError(
            "set all of SITE_1_FILE, SITE_2_FILE and SITE_3_FILE, or none: the other sites would "
            "add simulated rows to yours. `feddag up` takes any number of files."
        )
    return bool(given)


def write_tables(folder: Path) -> None:
    """Give each site its table. One that exists stays, or the site would ask for approval."""
    for name, frame in zip(SITES, generate(DATA).frames(), strict=True):
        if not (path := folder / name / "site.csv").exists():
            frame.to_csv(draft := path.with_suffix(".draft"), index=False)
            draft.replace(path)


def admit_sites(client: Client, folder: Path) -> None:
    """Register the public keys that the sites leave in their folders as they start."""
    deadline = time.monotonic() + KEY_SECONDS
    for name in SITES:
        path = folder / name / "node.pub"
        while not (key := path.read_text() if path.exists() else "").endswith("\n"):
            if time.monotonic() > deadline:
                raise RunError(f"{name} has not written its public key; see its log")
            time.sleep(0.5)
        client.register_site(name, key.strip())


def submit_first_run(client: Client) -> Run | None:
    """Submit the demo, unless the hub has a run already."""
    if next(client.runs(), None):
        return None
    data = generate(DATA)
    return client.submit(
        name="demo",
        strategy="GS_FedDAG",
        sites=SITES,
        true_edges=named_edges(data.truth, data.variables),
    )
