"""The files of a result folder, whatever the analysis."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from feddag.errors import InputError
from feddag.federation.rounds import Round
from feddag.findings import FORMAT_VERSION
from feddag.folders import check_destination, publish
from feddag.names import csv_text, with_nearest

COMMON_FILES = ("rounds.csv", "report.html", "result.json")
OWN_FILES = {
    "discover": ("W_final.npy", "W_raw.npy", "edges.csv", "pairs.csv"),
    "describe": ("table1.csv",),
    "effect": ("effects.csv",),
    "check": ("tests.csv",),
}
FILES = (*(name for names in OWN_FILES.values() for name in names), *COMMON_FILES)


def analysis_in(result_json: bytes) -> str:
    """Return the analysis that wrote a result.json, or refuse one from a later release."""
    match json.loads(result_json):
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise InputError(f"result format {version} needs a newer feddag")
        case {"spec": {"analysis": str(analysis)}}:
            if analysis not in OWN_FILES:
                raise InputError(f"unknown analysis {with_nearest(analysis, OWN_FILES)}")
            return analysis
    return "discover"  # the only one of release 0.2.0


def check_folder(folder: Path, analysis: str) -> None:
    """Refuse a folder where a result cannot be written, or would replace a user's file."""
    check_destination(folder, (*OWN_FILES[analysis], *COMMON_FILES))
    for name in OWN_FILES[analysis]:
        if (folder / name).exists() and name not in _earlier_files(folder):
            raise InputError(f"{folder / name} would be overwritten; choose another folder")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Write a result's files in place of an earlier result and its figures. Other files stay."""
    from feddag.report.files import discard_figures

    check_folder(folder, analysis := analysis_in(files["result.json"]))
    own = dict.fromkeys((*_earlier_files(folder), *OWN_FILES[analysis]))
    saved = publish(folder, files, (*own, *COMMON_FILES))
    discard_figures(saved)
    return saved


def _earlier_files(folder: Path) -> tuple[str, ...]:
    try:
        return OWN_FILES[analysis_in((folder / "result.json").read_bytes())]
    except OSError:
        return ()
    except ValueError:  # cut short, or of a later release
        return OWN_FILES["discover"]


def read_rounds(content: bytes) -> tuple[Round, ...]:
    rows = csv.DictReader(io.StringIO(content.decode()))
    return tuple(Round.model_validate({k: v for k, v in row.items() if v}) for row in rows)


def rounds_csv(rounds: Iterable[Round]) -> bytes:
    return csv_bytes(list(Round.model_fields), (list(row.model_dump().values()) for row in rounds))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    spelt = ([str(c).lower() if isinstance(c, bool) else c for c in row] for row in rows)
    return csv_text([header, *spelt]).encode()
