"""The guided menu. Its questions, choices and defaults are those of `RunSpec`."""

import textwrap
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer

from feddag.errors import InputError
from feddag.lab.network_files import bundled_networks
from feddag.names import nearest_hint
from feddag.spec.analysis import AnalysisKeys
from feddag.spec.core import AllKeys
from feddag.spec.keys import kebab
from feddag.spec.network import NetworkKeys
from feddag.spec.run import RunSpec
from feddag.workbench.grids import shown
from feddag.workbench.runner import is_used
from feddag.workbench.sheet import MAX_REPEATS, checked, key_value

FIELDS = {kebab(name): field for name, field in RunSpec.model_fields.items()}
SOURCES = ("Simulated", "A benchmark network", "One file, split into sites")
QUESTIONS = (
    ("sem-type", "num-nodes", "num-clients", "num-samples", "noniid"),
    ("dataset", "num-clients", "num-samples"),
    ("centralized-data-path", "true-dag-path", "num-clients"),
)
UNSET = "-"


def ask_experiment() -> tuple[RunSpec, int]:
    """Return a checked spec and its number of repeats. A bad answer is asked again."""
    typer.echo("Data:")
    for number, source in enumerate(SOURCES, start=1):
        typer.echo(f"  {number}. {source}")
    questions = QUESTIONS[_ask_number("Option", len(SOURCES)) - 1]
    keys: dict[str, Any] = {}
    if questions[0] == "dataset":
        typer.echo(f"Networks: {', '.join(bundled_networks())}")
    for name in (*questions, "strategy"):
        keys = _ask(name, keys, needed=name == questions[0] and FIELDS[name].default is None)
    while True:
        spec = checked(keys)
        _show(spec)
        typed = typer.prompt("Key to change (Enter for none)", "", show_default=False).strip()
        if not typed:
            return spec, _ask_number("Repeats, each with the next seeds", MAX_REPEATS)
        if (name := kebab(typed)) in FIELDS:
            keys = _ask(name, keys)
        else:
            typer.echo(f"There is no key {typed!r}.{nearest_hint(typed, FIELDS)}")


def choices(annotation: Any) -> Iterator[Any]:
    """Yield the values of a key that has a closed set of them."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    else:
        for part in get_args(annotation):
            yield from choices(part)


def _ask_number(question: str, most: int) -> int:
    while not 1 <= (number := typer.prompt(question, 1, type=int)) <= most:
        typer.echo(f"Give a number from 1 to {most}.")
    return int(number)


def _ask(name: str, keys: dict[str, Any], needed: bool = False) -> dict[str, Any]:
    field = FIELDS[name]
    options = [str(option) for option in choices(field.annotation)]
    words = [] if any(option.isdigit() for option in options) else options
    numbered = {str(number): word for number, word in enumerate(words, start=1)}
    typer.echo(f"\n{field.description}")
    if options:
        typer.echo("  " + "  ".join([f"{n}. {word}" for n, word in numbered.items()] or options))
    current = shown(keys.get(name, field.default))
    while True:
        typed = typer.prompt(name, None if needed else current, show_default=bool(current)).strip()
        if typed == current and not needed:
            return keys
        try:
            changed = {other: value for other, value in keys.items() if other != name}
            if typed != UNSET or needed:
                changed[name] = key_value(name, numbered.get(typed, typed))
            checked(changed)
            return changed
        except InputError as error:
            typer.echo(shown(str(error)))


def _show(spec: RunSpec) -> None:
    typer.echo(f"\nConfiguration. * marks what is set; answer {UNSET} to unset a key.")
    values = spec.model_dump(mode="json")
    for group in reversed(AllKeys.__bases__):
        cells = [
            "*" * (name in spec.model_fields_set)
            + kebab(name)
            + f"={shown(values[name])}" * (values[name] not in (None, [], {}))
            for name in getattr(group, "model_fields", ())
            if is_used(name, spec.strategy)
        ]
        if cells and group not in (AnalysisKeys, NetworkKeys):
            line = f"  [{group.__name__.removesuffix('Keys')}] {'  '.join(cells)}"
            typer.echo(textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False))
