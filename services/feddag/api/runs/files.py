"""`/runs/{id}/W_final.npy` and the other results."""

import unicodedata
from collections.abc import Callable
from enum import StrEnum
from pathlib import PurePath
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from feddag.api.access.callers import Viewer
from feddag.api.plane import Id, Plane
from feddag.api.problems import documented
from feddag.api.runs.reading import get_run, read_files
from feddag.api.schemas import Run
from feddag.graph.export import FORMATS, export_graph
from feddag.report.answers import warnings_of
from feddag.report.exploring import explorer_graph
from feddag.result import Result
from feddag.results.folder import FILES, analysis_in

MEDIA_TYPES = {
    ".npy": "application/octet-stream",
    ".csv": "text/csv",
    ".json": "application/json",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
# A result holds users' text. A browser that opens one runs no script and loads nothing.
INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
SUMMARY = ("result.json", "rounds.csv")
MOST_NAME_BYTES = 120  # of the 255 that file systems allow
GraphFormat = StrEnum("GraphFormat", {name: name for name in [*FORMATS, "svg", "explorer"]})  # type: ignore[misc]

router = APIRouter(prefix="/v1/runs/{run_id}", tags=["results"], responses=documented(404, 409))


class Answer(BaseModel):
    answer: list[str] = Field(description="What was found and how surely, in plain sentences.")
    warnings: list[str] = Field(description="What to read before using it, the gravest first.")


def file_name(run: Run, name: str) -> str:
    """Put the run's name, or else its id, before a file's. Any file system takes the outcome."""
    text = unicodedata.normalize("NFC", run.name or "")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    stem = "-".join(kept.split()).encode()[:MOST_NAME_BYTES].decode(errors="ignore").rstrip("-")
    return f"{stem or run.id}-{name}"


def _attachment(content: bytes | str, run: Run, name: str, media_type: str) -> Response:
    """A name beyond ASCII goes as RFC 6266 says, with the run's id for older programs."""
    own = file_name(run, name)
    disposition = f'attachment; filename="{own}"'
    if not own.isascii():
        disposition = f"attachment; filename=\"{run.id}-{name}\"; filename*=UTF-8''{quote(own)}"
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": INERT}
    return Response(content, headers=headers, media_type=media_type)


def _graph(plane: Plane, run_id: str) -> Result:
    return Result.from_files(read_files(plane.database, run_id, "W_final.npy", *SUMMARY))


@router.get("/answer")
def get_answer(_: Viewer, plane: Plane, run_id: Id) -> Answer:
    """The words with which the run's report opens."""
    files = read_files(plane.database, run_id, *SUMMARY)
    is_graph = analysis_in(files["result.json"]) == "discover"
    result = _graph(plane, run_id) if is_graph else Result.from_files(files)
    return Answer(answer=result.answer(), warnings=warnings_of(result.summary))


@router.get(
    "/graph",
    response_class=Response,
    responses={
        200: {
            "content": {
                media_type: {}
                for media_type in [*(f.media_type for f in FORMATS.values()), MEDIA_TYPES[".svg"]]
            }
        }
    },
)
def export_run(
    _: Viewer, plane: Plane, run_id: Id, format: GraphFormat = GraphFormat["json"]
) -> Response:
    """The graph in another tool's format, as a picture, or as the pages' explorer takes it."""
    result, run = _graph(plane, run_id), get_run(plane.database, run_id)
    if format == "explorer":
        return Response(to_json(explorer_graph(result)), media_type=MEDIA_TYPES[".json"])
    if format == "svg":
        from feddag.report.graphs import graph_svg

        return _attachment(graph_svg(result), run, "graph.svg", MEDIA_TYPES[".svg"])
    chosen = FORMATS[format]
    content = export_graph(result, format)
    return _attachment(content, run, f"graph{chosen.suffix}", chosen.media_type)


def _download(name: str, media_type: str) -> Callable[..., Response]:
    def download(_: Viewer, plane: Plane, run_id: Id) -> Response:
        content = read_files(plane.database, run_id, name)[name]
        return _attachment(content, get_run(plane.database, run_id), name, media_type)

    return download


for _name in FILES:
    _media_type = MEDIA_TYPES[PurePath(_name).suffix]
    router.add_api_route(
        f"/{_name}",
        _download(_name, _media_type),
        name=f"download_{_name.replace('.', '_')}",
        summary=f"Download {_name}",
        response_class=Response,
        responses={200: {"content": {_media_type: {}}}},
    )
