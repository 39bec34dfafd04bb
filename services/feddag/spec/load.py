"""Run-spec keys from a TOML file, `--set` and the environment."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic_settings import BaseSettings, SettingsConfigDict

from feddag.errors import InputError
from feddag.folders import read_text
from feddag.spec.keys import kebab

_PATHS = (
    r"(at)\.(.+?)\.((?:columns|derive)(?:\..+)?|missing|where)",
    r"(columns)\.(.+)\.(map)\.(.+)",
    r"""(columns)\.(["'][^"']+["'])""",
    r"(columns)\.(.+)\.([^.]+)",
    r"(columns|derive|at)\.(.+)",
)


class PathEnvironment(BaseSettings):
    """The environment variables that stand for keys of the same name."""

    model_config = SettingsConfigDict(env_ignore_empty=True)

    centralized_data_path: str | None = None
    true_dag_path: str | None = None
    output_dir: str | None = None


def with_environment(keys: Mapping[str, Any], has_files: bool = False) -> dict[str, Any]:
    """Add the environment's paths, unless the user has named the same thing in another way."""
    keys = {kebab(name): value for name, value in keys.items()}
    paths = {kebab(name): value for name, value in PathEnvironment() if value}
    if "true-edges" in keys:
        paths.pop("true-dag-path", None)
    if has_files or {"dataset", "data-dir"} & keys.keys():
        paths.pop("centralized-data-path", None)
    return paths | keys


def for_analysis(analysis: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of a command or a function that is named after its analysis."""
    if (named := keys.get("analysis")) not in (None, analysis):
        raise InputError(f"key 'analysis' is {named!r}, but {analysis!r} was called; leave it out")
    return {**keys, "analysis": analysis}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}") from None


def parse_value(text: str) -> Any:
    """Read `text` as a TOML value, else as a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text


def collect_keys(config: Path | None, settings: Iterable[str] = ()) -> dict[str, Any]:
    """Merge a TOML file and `KEY=VALUE` settings; a later one wins, but conditions add up."""
    keys = {kebab(name): value for name, value in read_toml(config).items()} if config else {}
    conditions: dict[tuple[str, ...], list[Any]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting!r} is not of the form KEY=VALUE")
        *tables, last = _path(name.strip())
        value = parse_value(text)
        if last == "where" and (not tables or tables[:-1] == ["at"]):
            if (earlier := conditions.get(place := tuple(tables))) is not None:
                value = earlier + _as_list(value)
            conditions[place] = _as_list(value)
        reduce(_table, tables, keys)[last] = value
    return keys


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _path(name: str) -> list[str]:
    """Split a dotted key. Names of columns and sites may hold dots, so only some dots divide."""
    for pattern in _PATHS:
        if match := re.fullmatch(pattern, name):
            parts = [part.strip("\"'") for part in match.groups()]
            return [*parts[:2], *_path(match[3])] if pattern == _PATHS[0] else parts
    return [kebab(name)]


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    table = parent.setdefault(name, {})
    if not isinstance(table, dict):
        raise InputError(f"key {name!r} must be a table")
    return table
