"""`/runs/{id}/W_final.npy` and the other results."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import PurePath

from fastapi import APIRouter, Response

from feddag.api.access.callers import Viewer
from feddag.api.plane import Id, Plane
from feddag.api.problems import documented
from feddag.api.runs.reading import read_files
from feddag.graph.export import FORMATS, export_graph
from feddag.result import FILES, Result

MEDIA_TYPES = {
    ".npy": "application/octet-stream",
    ".csv": "text/csv",
    ".json": "application/json",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
# A result holds users' text. A browser that opens one runs no script and loads nothing.
INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
GraphFormat = StrEnum("GraphFormat", {name: name for name in [*FORMATS, "svg"]})  # type: ignore[misc]

router = APIRouter(prefix="/v1/runs/{run_id}", tags=["results"], responses=documented(404, 409))


def _attachment(content: bytes | str, name: str, media_type: str) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Security-Policy": INERT,
    }
    return Response(content, headers=headers, media_type=media_type)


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
    """The graph in another tool's format, or as a picture."""
    files = read_files(plane.database, run_id, "W_final.npy", "result.json", "rounds.csv")
    result = Result.from_files(files)
    if format not in FORMATS:
        from feddag.report.graphs import graph_svg

        return _attachment(graph_svg(result), "graph.svg", MEDIA_TYPES[".svg"])
    chosen = FORMATS[format]
    return _attachment(export_graph(result, format), f"graph{chosen.suffix}", chosen.media_type)


def _download(name: str, media_type: str) -> Callable[..., Response]:
    def download(_: Viewer, plane: Plane, run_id: Id) -> Response:
        return _attachment(read_files(plane.database, run_id, name)[name], name, media_type)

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
