"""`feddag demo`: one simulated study, through a real federation on this machine."""

import shlex
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feddag.cli.display import show_result
from feddag.cli.systems import require_posix
from feddag.cli.up import StateDir, holding, running

if TYPE_CHECKING:
    from feddag.client import Client, Event

WIDTH = 100


def demo(
    output_dir: Annotated[
        Path, typer.Option(help="Where to save the results, in a folder for each run.")
    ] = Path("results/demo"),
    state_dir: StateDir = Path(".feddag/demo"),
) -> None:
    """Run an example study across three simulated hospitals.

    It learns a causal graph, estimates a treatment's effect, and trains a FedDAG strategy.
    """
    require_posix("demo")
    from feddag.client import Client
    from feddag.lab.example import PATIENTS, SPEC_FILE, write_study

    data = state_dir / "example"
    _say(
        f"Does a drug lower systolic blood pressure (sbp)? {len(PATIENTS)} simulated hospitals "
        f"hold {sum(PATIENTS.values()):,} patients, and send masked sums, never rows. Patients "
        "with a high pressure or with diabetes are treated more often."
    )
    with holding(state_dir):
        tables = write_study(data)
        with running(tables, state_dir, 0, simulated=True), Client.connect(state_dir) as client:
            _study(client, output_dir)
    files = shlex.quote(str(data))
    print(
        f"Open {output_dir / 'search/report.html'} and {output_dir / 'effect/report.html'}.\n"
        "To try an analysis yourself, such as Table 1 of the same patients, run:\n"
        f"  feddag describe {files}/*.csv --config {files}/{SPEC_FILE} --set by=treated"
    )


def _study(client: "Client", output_dir: Path) -> None:
    from feddag.lab.example import FIRST_TIER, SPEC, TRUE_EDGES, TRUE_EFFECT

    run = partial(_run, client, output_dir)
    _say(
        "1. Which variables act on which? The default strategy, `search`, is told only their order "
        "in time. The number after an edge is the change in its effect (in risk, if that is 0 or "
        "1) per unit of its cause. SHD counts the edges that differ from the true graph."
    )
    show_result(run("search", tiers=SPEC["tiers"], true_edges=TRUE_EDGES))

    _say(
        f"2. How large is the drug's effect? The true effect is {TRUE_EFFECT:g} mmHg, which the "
        "crude comparison hides."
    )
    show_result(run("effect", analysis="effect", **SPEC))

    _say(
        "3. The graph again, by GS_FedDAG, which is told only that age and bmi come first. Each "
        "hospital trains its own neural networks, and only the graph is averaged. h measures the "
        "cycles that are left, and rho, the penalty on them, rises until h is near 0."
    )
    trained = run("GS_FedDAG", strategy="GS_FedDAG", tiers=FIRST_TIER, true_edges=TRUE_EDGES)
    _say(f"{trained.answer()[0]} SHD={trained.metrics.shd}")


def _run(client: "Client", output_dir: Path, name: str, **keys: Any) -> Any:
    run = client.submit(name=f"demo of {name}", **keys)
    result = client.result(run.id, _show_training)
    client.download(run.id, output_dir / name)
    return result


def _show_training(event: "Event") -> None:
    from feddag.federation.rounds import Round
    from feddag.terminal import show_notice, show_round

    if event.kind == "notice":
        show_notice(event.data["text"])
    elif event.kind == "round" and (row := Round(**event.data)).h is not None:
        show_round(row)


def _say(text: str) -> None:
    print(f"\n{textwrap.fill(text, WIDTH)}\n", flush=True)
