"""`feddag up` and `feddag demo`."""

import shlex
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.cli.runs import follow
from feddag.cli.systems import require_posix
from feddag.errors import InputError
from feddag.terminal import tell

if TYPE_CHECKING:
    from feddag.api.local import LocalHub

StateDir = Annotated[Path, typer.Option(help="Keeps the keys, the logs and the runs.")]
SIMULATED = {"num_clients": 3, "num_nodes": 10, "num_samples": 1000}


def up(
    files: Annotated[
        list[Path] | None, typer.Argument(help="One table per site. By default, simulated ones.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    state_dir: StateDir = Path(".feddag"),
    readmit: Annotated[
        list[str] | None, typer.Option(metavar="SITE", help="Let a revoked site back in.")
    ] = None,
) -> None:
    """Run a real federation on this machine, until interrupted. It has an API and web pages."""
    require_posix("up")
    running = _running(files or [], state_dir, port, readmit=readmit or ())
    with suppress(KeyboardInterrupt), running as (hub, _):
        from feddag.server.keeper import Keeper

        option = f" --state-dir {shlex.quote(str(state_dir))}"
        where = "" if state_dir == Path(".feddag") else option
        print(f"Ready at {hub.connection.url}")
        print(f"The token to sign in with is in {state_dir / 'connection.json'}")
        print(f"Try `feddag runs submit --watch{where}`. Ctrl-C stops everything.", flush=True)
        Keeper(hub.stack).watch()


def demo(
    output_dir: Annotated[Path, typer.Option(help="Gets a folder per run.")] = Path("results/demo"),
    state_dir: StateDir = Path(".feddag/demo"),
) -> None:
    """Try two strategies on a real federation of simulated sites."""
    require_posix("demo")
    from feddag.client import Client

    # Networks tell directions by the effects' curves, so these sites have some.
    with _running([], state_dir, 0, "gp") as (_, truth), Client.connect(state_dir) as client:
        for strategy in ("search", "GS_FedDAG"):
            run = client.submit(name=f"demo of {strategy}", strategy=strategy, true_edges=truth)
            print(f"\n{strategy}: run {run.id}", flush=True)
            follow(client, run.id)
            print(f"Saved in {client.download(run.id, output_dir / strategy)}", flush=True)


@contextmanager
def _running(
    files: list[Path],
    state_dir: Path,
    port: int,
    sem_type: str = "linear",
    readmit: Collection[str] = (),
) -> Iterator[tuple["LocalHub", list[tuple[str, str]]]]:
    """The running stack, and the true edges if its sites are simulated."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    from feddag.api.local import hold, local_hub
    from feddag.tables.split import read_sites

    if len(files) == 1:
        raise InputError("give at least two files, since a site answers only beside a partner")
    with hold(state_dir):
        paths, truth = (files, []) if files else _simulate(state_dir / "simulated", sem_type)
        # Read here as well, so that a bad file is refused before anything starts.
        names = [table.name for table in read_sites(paths)]
        kind = "sites" if files else "simulated sites"
        tell(f"Starting {len(names)} {kind}: {', '.join(names)}")
        with local_hub(dict(zip(names, paths, strict=True)), state_dir, port, readmit) as hub:
            for name in hub.left_out:
                option = f"--readmit {shlex.quote(name)}"
                tell(f"Site {name!r} was revoked, and stays out. To let it in, add `{option}`.")
            yield hub, truth


def _simulate(folder: Path, sem_type: str) -> tuple[list[Path], list[tuple[str, str]]]:
    from feddag.graph.lookup import named_edges
    from feddag.lab.datasets import generate
    from feddag.lab.site_files import write_sites
    from feddag.spec.data import DataKeys

    keys = DataKeys.model_validate(SIMULATED | {"sem_type": sem_type})
    data = generate(keys)
    return write_sites(data, keys, folder), named_edges(data.truth, data.variables)
