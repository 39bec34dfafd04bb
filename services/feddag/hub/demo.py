"""The three sites of docker-compose.yml: their tables, their admission and a first run."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from feddag.api.schemas import Run
from feddag.client import Client
from feddag.errors import InputError, RunError
from feddag.graph.lookup import named_edges
from feddag.lab.datasets import generate
from feddag.spec.data import DataKeys
from feddag.terminal import tell

SITES = ("site-1", "site-2", "site-3")
DATA = DataKeys(num_clients=len(SITES), num_nodes=6, num_samples=500, sem_type="gp")
PATIENCE_SECONDS = 600  # after a reboot, all services start at once and in no order
LAST_WORDS_SECONDS = 2  # for the sites to log the run's end

T = TypeVar("T")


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


def await_api(client: Client) -> None:
    def answers() -> bool:
        with suppress(RunError):
            client.sites()
            return True
        return False

    _wait(answers, f"the API at {client.url}")


def admit_sites(client: Client, folder: Path) -> list[str]:
    """Register the keys that the sites leave in their folders, and return who has then joined."""
    admitted = []
    for name in SITES:
        key = _wait(partial(_public_key, folder / name / "node.pub"), f"the key of {name}")
        try:
            client.register_site(name, key)
        except InputError as refusal:  # as for a site that was revoked
            tell(
                f"{name} stays out: {refusal}. To readmit it, run `docker compose exec {name} rm "
                "/var/lib/feddag/site/node.key /public/node.pub`, "
                f"then `docker compose restart {name} demo`."
            )
        else:
            admitted.append(name)
    _wait(lambda: {s.name for s in client.sites() if s.online} >= set(admitted), "the sites")
    return admitted


def welcome(pages: str, grafana: str) -> str:
    return (
        "\nReady.\n"
        f"  Pages:    {pages}\n"
        "            Sign in with the token: docker compose exec api cat /secrets/admin-token\n"
        f"  Grafana:  {grafana}\n"
        "            Sign in as admin, with the password: "
        "docker compose exec grafana cat /secrets/grafana-password"
    )


def submit_first_run(client: Client, sites: Sequence[str]) -> Run | None:
    """Submit the demo, unless the hub has a run already."""
    if next(client.runs(), None):
        return None
    data = generate(DATA)
    return client.submit(
        name="demo",
        strategy="GS_FedDAG",
        sites=sites,
        true_edges=named_edges(data.truth, data.variables),
    )


def _public_key(path: Path) -> str:
    """Empty until the site has written the whole line."""
    line = path.read_text() if path.exists() else ""
    return line.strip() if line.endswith("\n") else ""


def _wait(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    if not (value := condition()):
        tell(f"Waiting for {what}")
    while not value:
        if time.monotonic() > deadline:
            raise RunError(f"waited {PATIENCE_SECONDS} s for {what}; see `docker compose logs`")
        time.sleep(0.5)
        value = condition()
    return value
