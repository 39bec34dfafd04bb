"""Keys as the text of a TOML file, and as JSON that a browser reads without loss."""

import math
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from typing import Any

import tomli_w

from feddag.api.guard import MOST_NESTING
from feddag.errors import InputError
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec, parse_spec

LARGEST_EXACT = 2**53 - 1  # JavaScript rounds a larger whole number, such as a seed
KNOWN = frozenset(map(kebab, RunSpec.model_fields))


def read_keys(text: str) -> dict[str, Any]:
    """The keys of a file, right or wrong, so that they can be mended."""
    try:
        keys = tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not TOML: {error}") from None
    # A key that is spelt both ways keeps both, to be refused as given twice.
    spelt = {name: kebab(name) for name in keys if kebab(name) in KNOWN - keys.keys()}
    return portable({spelt.get(name, name): value for name, value in keys.items()})


def write_keys(keys: Mapping[str, Any]) -> str:
    """An unfinished spec is written as it stands."""
    with suppress(InputError):
        typed = parse_spec(keys).given()  # in which a seed that came as text is a number again
        keys = {kebab(name): typed.get(kebab(name)) for name in keys}
    return tomli_w.dumps(_without_nulls(keys))


def portable(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Turn into text what JSON or JavaScript cannot hold. A spec takes such numbers as text."""
    return {name: _portable(value, 1) for name, value in keys.items()}


def _portable(value: Any, depth: int) -> Any:
    if depth > MOST_NESTING:
        raise InputError(f"the file is nested more than {MOST_NESTING} deep")
    match value:
        case dict():
            return {name: _portable(item, depth + 1) for name, item in value.items()}
        case list():
            return [_portable(item, depth + 1) for item in value]
        case date() | time():
            return str(value)
        case int() if abs(value) > LARGEST_EXACT:
            return str(value)
        case float() if not math.isfinite(value):
            return str(value)
    return value


def _without_nulls(value: Any) -> Any:
    """TOML has no null. A key that has it is unset."""
    if isinstance(value, Mapping):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value
