"""`feddag report` and `feddag export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from feddag.errors import InputError
from feddag.terminal import show_notice

Folder = Annotated[Path, typer.Argument(help="A result folder.")]


def report(folder: Folder) -> None:
    """Redraw a result's report, and its figures as PNG and SVG."""
    from feddag.folders import replace_file
    from feddag.report.files import write_plots, write_report
    from feddag.result import Result

    if isinstance(result := Result.load(folder), Result):
        paths, notices = write_report(result, folder)
    else:
        replace_file(page := folder / "report.html", result.report().encode())
        figures, notices = write_plots(result.plots(), folder)
        paths = [page, *figures]
    print(*paths, sep="\n")
    for notice in notices:
        show_notice(notice)


def export(
    folder: Folder,
    format: Annotated[str, typer.Option(help="dot, graphml, dagitty, tetrad, amat, json or csv.")],
    output: Annotated[Path | None, typer.Option(help="A file, in place of stdout.")] = None,
) -> None:
    """Write a result's graph in another tool's format."""
    from feddag.folders import replace_file
    from feddag.graph.export import export_graph
    from feddag.result import Result, as_graph
    from feddag.results.folder import FILES

    content = export_graph(as_graph(Result.load(folder)), format).encode()
    if output is None:
        sys.stdout.buffer.write(content)
    elif output.resolve() in {(folder / name).resolve() for name in FILES}:
        raise InputError(f"{output} is part of the result; choose another name")
    else:
        replace_file(output, content)
