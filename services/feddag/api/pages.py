"""The web pages: static files that call `/v1` with the token that the user enters."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from feddag.api.problems import Problem

FOLDER = Path(__file__).parent / "web"
# The graph's explorer is shared with report.html, and so lies with the report.
FOLDERS = {"": FOLDER, "report/": Path(__file__).parents[1] / "report" / "static"}
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# The report is shown in a sandboxed frame, which inherits this policy and has inline styles.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def index() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers={"Content-Security-Policy": POLICY})


@router.get("/static/{name:path}")
def asset(name: str) -> FileResponse:
    if (path := assets().get(name)) is None:
        raise Problem(404, "there is no such file")
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix])


def assets() -> dict[str, Path]:
    """The files by their names under /static/. No path is ever made from a request."""
    return {
        prefix + path.relative_to(folder).as_posix(): path
        for prefix, folder in FOLDERS.items()
        for path in folder.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
