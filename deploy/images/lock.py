"""Pin the images' packages to the versions that are installed here, and so were tested.

Run `make lock` on Linux with Python 3.11 after changing a dependency.
"""

import tomllib
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

HERE = Path(__file__).parent
# Flower asks for uv in order to install apps at run time, which is switched off.
NOT_IN_SERVER = {"bnlearn", "optuna", "pgmpy", "uv"}
# FastAPI stays: Flower imports it even in a client.
NOT_IN_CLIENT = NOT_IN_SERVER | {
    "alembic",
    "fastapi-offline",
    "matplotlib",
    "openpyxl",
    "pandas",
    "prometheus-client",
    "psycopg",
    "resvg-py",
    "sqlalchemy",
    "uvicorn",
}
LEFT_OUT = {"server": NOT_IN_SERVER, "client": NOT_IN_CLIENT}


def declared() -> list[Requirement]:
    project = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]
    return [Requirement(line) for line in project["dependencies"]]


def pins(requirements: Iterable[Requirement], left_out: set[str]) -> dict[str, str]:
    """The installed version of each requirement, and of all that those require."""
    versions, seen, waiting = {}, set(), list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name in left_out or (visit := (name, frozenset(requirement.extras))) in seen:
            continue
        seen.add(visit)
        installed = distribution(name)
        versions[name] = Version(installed.version).public  # torch's "+cpu" comes by its index
        for needed in map(Requirement, installed.requires or ()):
            extras = ({"extra": extra} for extra in ("", *requirement.extras))
            if needed.marker is None or any(map(needed.marker.evaluate, extras)):
                waiting.append(needed)
    return dict(sorted(versions.items()))


if __name__ == "__main__":
    if Version(distribution("torch").version).local != "cpu":
        raise SystemExit("install torch's CPU build first, or CUDA's libraries would be pinned")
    for image, left_out in LEFT_OUT.items():
        lines = [f"{name}=={version}\n" for name, version in pins(declared(), left_out).items()]
        header = "# Written by `make lock`. Complete, so install it with --no-deps.\n"
        (HERE / f"{image}.txt").write_text(header + "".join(lines))
