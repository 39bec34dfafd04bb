"""The `feddag` command."""

import io
import sys
from typing import Annotated

import typer
import typer.core

from feddag.cli import (
    analyse,
    bench,
    demo,
    experiments,
    hub,
    report,
    runs,
    serve,
    simulate,
    site,
    study,
    tune,
    up,
)
from feddag.errors import InputError, RunError

typer.core.HAS_RICH = False  # or Typer 0.20 escapes the brackets of plain help for Rich
app = typer.Typer(
    help="Causal graphs, treatment effects and Table 1 from hospitals that cannot pool "
    "their data. Begin with `feddag demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, and so patient rows
    rich_markup_mode=None,
)
for _name, _help in analyse.COMMANDS.items():
    app.command(_name, help=_help)(analyse.command(_name))
app.command()(analyse.keys)
app.command()(simulate.simulate)
app.command()(report.report)
app.command()(report.export)
app.add_typer(experiments.app, name="experiments")
app.command()(tune.tune)
app.add_typer(study.app, name="study")
app.add_typer(bench.app, name="bench")
app.add_typer(site.app, name="site")
app.add_typer(hub.app, name="hub")
app.command()(up.up)
app.command()(demo.demo)
app.add_typer(runs.app, name="runs")
app.command()(serve.serve)
app.command()(serve.migrate)
app.add_typer(serve.tokens, name="token")


def _show_version(wanted: bool) -> None:
    if wanted:
        from feddag.version import __version__

        print(f"feddag {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
