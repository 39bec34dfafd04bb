"""`feddag study`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from feddag.cli.options import Workers
from feddag.errors import InputError
from feddag.terminal import tell

app = typer.Typer(help="Inspect, verify and export the studies of `tune`.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The study.")]
StorageOption = Annotated[
    str | None,
    typer.Option(
        "--storage", help="A folder or a Postgres URL. FEDDAG_STUDY_STORAGE, or else studies/."
    ),
]


@app.command()
def show(
    name: Name,
    top: Annotated[int, typer.Option(min=1, help="How many trials to list.")] = 10,
    storage: StorageOption = None,
) -> None:
    """List a study's trials, best first."""
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import open_study
    from feddag.workbench.grids import markdown, shown

    with open_study(Storage.of(storage), name) as study:
        rows = study.rows()
    states = Counter(row["state"] for row in rows)
    print(f"{name}: {', '.join(f'{n} {state}' for state, n in states.items()) or 'no trials'}")
    print(shown(" ".join(f"{key}={value}" for key, value in study.design.keys.items())))
    if rows:
        print(markdown({k: v for k, v in row.items() if k != "error"} for row in rows[:top]))


@app.command("list")
def list_studies(
    excel: Annotated[
        Path | None, typer.Option(help="Also write all studies' trials to this .xlsx file.")
    ] = None,
    storage: StorageOption = None,
) -> None:
    """List the studies, each with its best trial."""
    from feddag.folders import replace_file
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import overview
    from feddag.workbench.grids import markdown, xlsx_bytes

    studies, trials = overview(Storage.of(storage))
    print(markdown(studies))
    if excel:
        if excel.suffix.lower() != ".xlsx":
            raise InputError(f"--excel: {excel} must end in .xlsx")
        replace_file(excel, xlsx_bytes({"studies": studies, "trials": trials}))


@app.command()
def verify(
    name: Name,
    top_k: Annotated[int, typer.Option(min=1, help="How many of the best trials.")] = 3,
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="How many new seeds.")] = 5,
    new_data: Annotated[
        bool, typer.Option("--new-data", help="Also generate new data for each seed.")
    ] = False,
    storage: StorageOption = None,
    workers: Workers = None,
) -> None:
    """Run the best trials again over several seeds, and flag the unstable ones."""
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import open_study
    from feddag.workbench.grids import markdown
    from feddag.workbench.verify import verify as verify_trials

    with open_study(Storage.of(storage), name) as study:
        verdicts = verify_trials(study, top_k, seeds, new_data, workers, tell)
    print(markdown(verdict.row() for verdict in verdicts))
    best = verdicts[0]
    print(
        "No trial is stable." if best.flag else f"The best stable trial: study-trial={best.trial}"
    )


@app.command()
def export(
    name: Name,
    output: Annotated[Path | None, typer.Option(help="A new file, in place of stdout.")] = None,
    trial: Annotated[int | None, typer.Option(help="A trial other than the best.")] = None,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Add the study's data keys, to repeat the trial.")
    ] = False,
    storage: StorageOption = None,
) -> None:
    """Write the best trial's keys as a run.toml, for `discover --config`."""
    from feddag.folders import replace_file
    from feddag.lab.studies.advice import as_toml
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import open_study

    with open_study(Storage.of(storage), name) as study:
        text = as_toml(study, trial, with_data)
    if output is None:
        print(text, end="")
    elif output.exists():
        raise InputError(f"{output} exists already; remove it, or choose another name")
    else:
        replace_file(output, text.encode())
