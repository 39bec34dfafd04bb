"""`feddag experiments`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from feddag.cli.options import Workers
from feddag.errors import InputError, RunError
from feddag.terminal import tell

app = typer.Typer(help="Run and summarise batches of experiments.", no_args_is_help=True)

Sheet = Annotated[Path, typer.Argument(help="A row per experiment, a column per run-spec key.")]
Folder = Annotated[Path, typer.Option(help="The folder of results.csv and of each run's result.")]
Ids = Annotated[str | None, typer.Option(help="The experiments, as in 1-10,14. All by default.")]
SHEET, FOLDER = Path("experiments.csv"), Path("results")


@app.command()
def run(
    sheet: Sheet = SHEET,
    ids: Ids = None,
    output_dir: Folder = FOLDER,
    workers: Workers = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Overrides the `repeats` column.")
    ] = None,
) -> None:
    """Run the rows that have no result yet, and summarise them."""
    from feddag.workbench.batch import plan, run_batch
    from feddag.workbench.ledger import BatchRecord
    from feddag.workbench.sheet import read_sheet, select
    from feddag.workbench.summary import grouped, table, write_summary

    chosen = select(read_sheet(sheet), ids)
    runs = plan([replace(one, repeats=repeats or one.repeats) for one in chosen])
    ledger = BatchRecord(output_dir)
    records = run_batch(runs, ledger, workers, tell)
    print(table(grouped(records)))
    write_summary(ledger)
    tell(f"Saved in {output_dir}: results.csv, and summary.md, .csv, .png and .xlsx")
    if failed := sum(record.status == "failed" for record in records):
        raise RunError(f"{failed} of {len(records)} runs failed; the same command retries them")


@app.command()
def summary(
    folder: Annotated[Path, typer.Argument(help="The folder of results.csv.")] = FOLDER,
) -> None:
    """Give mean and spread over seeds: as a table, a plot and an Excel workbook."""
    from feddag.workbench.ledger import BatchRecord
    from feddag.workbench.summary import table, write_summary

    print(table(write_summary(BatchRecord(folder))))


@app.command()
def new(sheet: Sheet = SHEET, output_dir: Folder = FOLDER) -> None:
    """Set up one experiment in a guided menu, and save it as a row."""
    from feddag.workbench.menu import ask_experiment
    from feddag.workbench.sheet import append_row, check_appendable

    check_appendable(sheet)
    spec, repeats = ask_experiment()
    while typer.confirm(f"Save in {sheet}?", default=True):
        try:
            number = append_row(sheet, spec, repeats)
        except InputError as error:  # such as a file that Excel holds open
            tell(str(error))
            continue
        print(f"Saved as exp_id={number}")
        if typer.confirm("Run it now?", default=True):
            run(sheet, str(number), output_dir)
        return
