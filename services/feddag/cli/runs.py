"""`feddag runs`: the REST API from the command line."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feddag.cli.display import show_result
from feddag.cli.options import Config, Settings, StateDir
from feddag.terminal import plain, show_notice, show_round, tell

if TYPE_CHECKING:
    from feddag.client import Client, Event

app = typer.Typer(
    help="Submit, follow and fetch runs. Set FEDDAG_URL and FEDDAG_TOKEN to choose the hub. "
    "Without them, the hub that `feddag up` runs in this folder is used.",
    no_args_is_help=True,
)
RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Watch = Annotated[bool, typer.Option("--watch", help="Follow the run, and print its result.")]


@app.command()
def submit(
    config: Config = None,
    settings: Settings = None,
    watch: Watch = False,
    idempotency_key: Annotated[
        str,
        typer.Option(help="Any text. Submitting it again returns the first run, not a new one."),
    ] = "",
    state_dir: StateDir = None,
) -> None:
    """Queue a run, and print its id."""
    from feddag.diagrams import with_diagram_content
    from feddag.spec.load import collect_keys

    keys = with_diagram_content(collect_keys(config, settings or ()))
    with _connect(state_dir) as client:
        run = client.submit(keys, idempotency_key=idempotency_key)
        print(run.id, flush=True)
        if watch:
            follow(client, run.id)


@app.command("list")
def list_(
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    state_dir: StateDir = None,
) -> None:
    """List runs, newest first."""
    line = "{:16}  {:10}  {:16}  {:>6}  {:16}  {}"
    with _connect(state_dir) as client:
        runs = list(islice(client.runs(status), limit))
    print(line.format("ID", "STATUS", "STRATEGY", "ROUNDS", "SUBMITTED", "NAME"))
    for run in runs:
        when = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
        print(
            line.format(run.id, run.status, run.strategy, run.rounds, when, plain(run.name or ""))
        )


@app.command()
def show(run_id: RunId, state_dir: StateDir = None) -> None:
    """Print a run as JSON."""
    with _connect(state_dir) as client:
        print(client.run(run_id).model_dump_json(indent=2))


@app.command()
def watch(run_id: RunId, state_dir: StateDir = None) -> None:
    """Follow a run, and print its result. Exits with 1 unless the run succeeds."""
    with _connect(state_dir) as client:
        follow(client, run_id)


@app.command()
def cancel(run_id: RunId, state_dir: StateDir = None) -> None:
    """Stop a run. It can be resumed."""
    with _connect(state_dir) as client:
        print(client.cancel(run_id).status)


@app.command()
def resume(run_id: RunId, watch: Watch = False, state_dir: StateDir = None) -> None:
    """Continue a failed or cancelled run from its last finished round."""
    with _connect(state_dir) as client:
        print(client.resume(run_id).status, flush=True)
        if watch:
            follow(client, run_id)


@app.command()
def download(
    run_id: RunId,
    output_dir: Annotated[
        Path | None, typer.Option(help="Where to save. By default results/RUN.")
    ] = None,
    state_dir: StateDir = None,
) -> None:
    """Save a run's result folder, or what a failed run left."""
    with _connect(state_dir) as client:
        print(f"Saved in {client.download(run_id, output_dir or Path('results', run_id))}")


@app.command()
def delete(run_id: RunId, state_dir: StateDir = None) -> None:
    """Delete a finished run from the hub."""
    with _connect(state_dir) as client:
        client.delete(run_id)


def follow(client: "Client", run_id: str) -> None:
    show_result(client.result(run_id, _show_event))


def _show_event(event: "Event") -> None:
    from feddag.federation.rounds import Round

    if event.kind == "round":
        show_round(Round(**event.data))
    elif event.kind == "notice":
        show_notice(event.data["text"])
    elif event.kind == "status":
        tell(f"status: {event.data['status']}")


def _connect(state_dir: Path | None) -> "Client":
    from feddag.client import Client

    return Client.connect(state_dir)
