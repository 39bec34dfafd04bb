"""experiments.csv: a row per experiment, and a column per run-spec key."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w
from filelock import FileLock

from feddag.errors import InputError
from feddag.folders import check_destination, replace_file
from feddag.lab.network_files import bundled_networks, load_network
from feddag.names import name_key, nearest_hint, spreadsheet_text
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.load import parse_value
from feddag.spec.run import SPLIT_KEYS, RunSpec, parse_spec
from feddag.tables.builder import cell_text
from feddag.tables.notation import AMBIGUOUS
from feddag.tables.read import read_table
from feddag.tables.table import Column, Table
from feddag.workbench.runner import check_analysis, input_paths, with_data

ID, REPEATS, NOTES = "exp_id", "repeats", "notes"
MAX_EXPERIMENTS = 10_000
MAX_REPEATS = 1_000
MOST_PROBLEMS_SHOWN = 10
_ID_RANGE = re.compile(r"(\d{1,15})(?:\s*-\s*(\d{1,15}))?")


@dataclass(frozen=True)
class Experiment:
    id: int
    spec: RunSpec
    repeats: int = 1

    def replicates(self) -> list[RunSpec]:
        """Return a spec per repeat. Each adds one to every seed that bears on the run."""
        seeds = ["seed"]
        seeds += ["data_seed"] * (self.spec.dataset is not None)
        seeds += ["graph_seed"] * self.spec.is_simulated
        seeds += ["model_seed"] * (self.spec.model_seed is not None)
        return [
            self.spec.updated(**{name: getattr(self.spec, name) + step for name in seeds})
            for step in range(self.repeats)
        ]


def read_sheet(path: Path) -> list[Experiment]:
    """Read and check every row, or raise one message that places each bad cell."""
    table = read_table(path)
    if table.rows > MAX_EXPERIMENTS:
        raise InputError(f"{path} has more than {MAX_EXPERIMENTS:,} experiments.")
    columns = _columns(table)
    found: dict[int, Experiment] = {}
    problems = []
    for row in range(table.rows):
        try:
            experiment = _experiment(columns, row)
            if found.setdefault(experiment.id, experiment) is not experiment:
                raise InputError(f"{ID!r} {experiment.id} is used by an earlier row")
        except InputError as error:
            problems += [_placed(table, columns, row, part) for part in _parts(str(error))]
    if problems:
        rest = len(problems) - MOST_PROBLEMS_SHOWN
        raise InputError(
            "\n".join(problems[:MOST_PROBLEMS_SHOWN] + [f"and {rest} more"] * (rest > 0))
        )
    return list(found.values())


def select(experiments: Sequence[Experiment], ids: str | None) -> list[Experiment]:
    """Return the experiments that a list such as `1-10,14` names. A range may have gaps."""
    if ids is None:
        return list(experiments)
    chosen: set[int] = set()
    for part in ids.split(","):
        if not (match := _ID_RANGE.fullmatch(part.strip())):
            raise InputError(f"--ids: {part!r} is not a number or a range, as in 1-10,14")
        low, high = int(match[1]), int(match[2] or match[1])
        if not (within := {one.id for one in experiments if low <= one.id <= high}):
            raise InputError(f"--ids: no experiment has the id {part.strip()}")
        chosen |= within
    return [experiment for experiment in experiments if experiment.id in chosen]


def key_value(name: str, cell: float | str) -> Any:
    """Turn what was typed for a key into its value."""
    if _is_text(name):
        text = cell_text(cell)
        return text[1:] if spreadsheet_text(text[1:]) == text else text
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    if AMBIGUOUS.fullmatch(cell):
        raise InputError(f"key {name!r}: {cell} may be a fraction or thousands; respell it")
    return parse_value(cell)


def checked(keys: dict[str, Any]) -> RunSpec:
    """Validate an experiment as far as can be done without running it."""
    spec = with_data(parse_spec(keys))
    check_analysis(spec)
    if spec.output_dir:
        raise InputError("key 'output-dir': each run has a folder of its own; use --output-dir")
    sources = [name for name in ("centralized_data_path", "data_dir") if getattr(spec, name)]
    generating = sorted(spec.model_fields_set & set(DataKeys.model_fields) - SPLIT_KEYS)
    if sources and (rivals := sources[1:] + generating):
        raise InputError(f"key {kebab(rivals[0])!r} does not go with {kebab(sources[0])!r}")
    paths = input_paths(spec)
    for name, path in paths.items():
        if not path.exists():
            raise InputError(f"key {kebab(name)!r}: {path} does not exist")
    bundled = spec.is_network and str(spec.dataset).lower() in bundled_networks()
    if spec.is_network and not bundled and "dataset" not in paths:
        load_network(str(spec.dataset))  # which words the refusal
    return spec


def _is_text(name: str) -> bool:
    fields = (field for field in RunSpec.model_fields.values() if field.alias == name)
    return any(field.annotation in (str, str | None) for field in fields)


def _spelling(header: str) -> str | None:
    known = [ID, REPEATS, NOTES, *map(kebab, RunSpec.model_fields)]
    by_letters = {re.sub("[-_ ]", "", name_key(name)): name for name in known} | {"id": ID}
    return by_letters.get(re.sub("[-_ ]", "", name_key(header)))


def _columns(table: Table) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for column in table.data:
        if column.fault:
            raise InputError(column.fault)
        where = f"{table.source}, header, column {column.name!r}"
        if (name := _spelling(column.name)) is None:
            hint = nearest_hint(column.name, [ID, REPEATS, *map(kebab, RunSpec.model_fields)])
            raise InputError(f"{where}: there is no such key.{hint}")
        if columns.setdefault(name, column) is not column:
            raise InputError(f"{where}: it repeats {columns[name].name!r}.")
    return columns


def _experiment(columns: dict[str, Column], row: int) -> Experiment:
    keys = {}
    for name, column in columns.items():
        if name == NOTES:
            continue
        if column.codes is not None and column.codes[row] >= 0:
            keys[name] = key_value(name, column.labels[column.codes[row]])
        elif column.numbers is not None and not math.isnan(column.numbers[row]):
            keys[name] = key_value(name, float(column.numbers[row]))
    number = keys.pop(ID, None if ID in columns else row + 1)
    repeats = keys.pop(REPEATS, 1)
    if type(number) is not int or number < 0:
        raise InputError(f"{ID!r} must be a whole number")
    if type(repeats) is not int or not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"{REPEATS!r} must be a whole number from 1 to {MAX_REPEATS}")
    spec = checked(keys)
    if spec.study_name:
        from feddag.lab.studies.advice import advice_for

        # Pinned, so that all repeats use one trial, and a better trial makes a new experiment.
        if advice := advice_for(spec):
            spec = spec.updated(study_trial=advice.trial, strategy=advice.spec.strategy)
    return Experiment(number, spec, repeats)


def _parts(message: str) -> list[str]:
    return re.split(r"; (?=key ')", message)


def _placed(table: Table, columns: dict[str, Column], row: int, problem: str) -> str:
    """Start a problem with the place of the first cell that it names."""
    named = [name for name in re.findall(r"(?:^|')([\w-]+)[':.]", problem) if name in columns]
    if not named:
        return f"{table.source}, row {table.row_numbers[row]}: {problem}"
    return f"{table.place(columns[named[0]], row)}: {problem}"


def append_row(path: Path, spec: RunSpec, repeats: int = 1) -> int:
    """Add an experiment, in the file's own separator, and return its id."""
    check_destination(path.parent, [path.name])
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        rows, separator = _grid(path)
        earlier = read_sheet(path) if any(map(any, rows[1:])) else []
        number = max((experiment.id for experiment in earlier), default=0) + 1
        names = [_spelling(header) for header in rows[0]]
        cells = {ID: number} if ID in names else {}
        cells |= spec.given() | ({REPEATS: repeats} if repeats > 1 else {})
        added = [name for name in cells if name not in names]
        rows = [rows[0] + added] + [row + [""] * len(added) for row in rows[1:]]
        rows.append([_cell(cells.get(name or ""), separator) for name in names + added])
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(rows)
        content = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see UTF-8
        with TemporaryDirectory() as folder:
            Path(folder, path.name).write_bytes(content)
            if read_sheet(Path(folder, path.name))[:-1] != earlier:
                raise InputError(f"{path}: this row would change how its other numbers are read.")
        replace_file(path, content)
    return number


def check_appendable(path: Path) -> None:
    """Refuse a file that `append_row` would refuse, before anyone types a row for it."""
    if any(map(any, _grid(path)[0][1:])):
        read_sheet(path)


def _grid(path: Path) -> tuple[list[list[str]], str]:
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        separator = next((sign for sign in "\t;" if sign in text.partition("\n")[0]), ",")
        rows = list(csv.reader(io.StringIO(text or ID, newline=""), delimiter=separator))
    except (OSError, UnicodeDecodeError, csv.Error):
        rows = []
    if path.suffix.lower() != ".csv" or not (rows and any(map(_spelling, rows[0]))):
        raise InputError(f"{path}: a row can be added only to a UTF-8 .csv with its header first.")
    return rows, separator


def _cell(value: Any, separator: str) -> str:
    if value is None or isinstance(value, str):
        return spreadsheet_text(value or "")
    if isinstance(value, float):
        text = repr(value) + "0" * bool(AMBIGUOUS.fullmatch(repr(value)))
        return text.replace(".", ",") if separator == ";" else text
    return _inline(value)


def _inline(value: Any) -> str:
    """Spell a value as TOML on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_inline(k)} = {_inline(v)}" for k, v in value.items() if v is not None)
        return f"{{{', '.join(pairs)}}}"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
