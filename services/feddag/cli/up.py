"""`feddag up`."""

import shlex
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.cli.systems import require_posix
from feddag.errors import InputError
from feddag.terminal import tell

if TYPE_CHECKING:
    from feddag.api.local import LocalHub

StateDir = Annotated[Path, typer.Option(help="The folder for the hub's keys, logs and runs.")]
SIMULATED = {"num_clients": 3, "num_nodes": 10, "num_samples": 1000}


def up(
    files: Annotated[
        list[Path] | None, typer.Argument(help="One table per site. By default, simulated ones.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, help="The port of the API and the pages. 0 takes a free one."
        ),
    ] = 8000,
    state_dir: StateDir = Path(".feddag"),
    readmit: Annotated[
        list[str] | None, typer.Option(metavar="SITE", help="Let a revoked site back in.")
    ] = None,
) -> None:
    """Run a real federation on this machine, until interrupted. It has an API and web pages."""
    require_posix("up")
    if files and len(files) == 1:
        raise InputError("give at least two files, since a site answers only beside a partner")
    with (
        suppress(KeyboardInterrupt),
        holding(state_dir),
        running(
            files or _simulate(state_dir / "simulated"), state_dir, port, readmit or (), not files
        ) as hub,
    ):
        from feddag.server.keeper import Keeper

        option = f" --state-dir {shlex.quote(str(state_dir))}"
        where = "" if state_dir == Path(".feddag") else option
        print(f"Ready at {hub.connection.url}")
        print(f"The token to sign in with is in {state_dir / 'connection.json'}")
        print(f"Try `feddag runs submit --watch{where}`. Ctrl-C stops everything.", flush=True)
        Keeper(hub.stack).watch()


@contextmanager
def holding(state_dir: Path) -> Iterator[None]:
    """Take the state folder, and let any signal to stop unwind as Ctrl-C does."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    from feddag.api.local import hold

    with hold(state_dir):
        yield


@contextmanager
def running(
    paths: list[Path],
    state_dir: Path,
    port: int,
    readmit: Collection[str] = (),
    simulated: bool = False,
) -> Iterator["LocalHub"]:
    """Start a hub and a node per file, in a folder that `holding` has taken."""
    from feddag.api.local import local_hub
    from feddag.tables.split import read_sites

    # Read here as well, so that a bad file is refused before anything starts.
    names = [table.name for table in read_sites(paths)]
    tell(f"Starting {len(names)} {'simulated ' * simulated}sites: {', '.join(names)}")
    with local_hub(dict(zip(names, paths, strict=True)), state_dir, port, readmit) as hub:
        for name in hub.left_out:
            option = f"--readmit {shlex.quote(name)}"
            tell(f"Site {name!r} was revoked, and stays out. To let it in, add `{option}`.")
        yield hub


def _simulate(folder: Path) -> list[Path]:
    from feddag.lab.datasets import generate
    from feddag.lab.site_files import write_sites
    from feddag.spec.data import DataKeys

    keys = DataKeys.model_validate(SIMULATED)
    return write_sites(generate(keys), keys, folder)
