"""Knowledge and questions that no table could satisfy.

Only the sites' columns tell what a wildcard means, so one is passed over here, and the run
judges it. The exception is a bare `*`, which covers at least the other names in the spec.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, product
from typing import TYPE_CHECKING

from feddag.errors import InputError
from feddag.graph.knowledge import barred_edges, contradictions
from feddag.graph.patterns import are_distinct
from feddag.names import name_key
from feddag.spec.core import AllKeys
from feddag.spec.mistakes import Mistake, mistake

if TYPE_CHECKING:
    from feddag.graph.diagram import Diagram


def knowledge_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    required = [(a, b) for a, b in spec.required if "*" not in a + b]
    forbidden = {(name_key(a), name_key(b)) for a, b in spec.forbidden}

    def is_forbidden(*edge: str) -> bool:
        ends = ([name_key(name), *["*"] * _is_present(name)] for name in edge)
        return not forbidden.isdisjoint(product(*ends))

    tiers = _tiers(spec, _plain(chain(*required)))
    starred = any("*" in tier for tier in tiers)  # Its meaning depends on the declared events.
    for key, message in contradictions(tiers, required, is_forbidden):
        yield mistake(key, message, *["columns", "at"] * (starred and key == "required"))
    for message in barred_edges(required, spec.lags, spec.no_causes or (), spec.randomised):
        yield mistake("required", message, "lags")


def _tiers(spec: AllKeys, others: list[str]) -> list[list[str]]:
    """The tiers, with `*` spelt out as those of the `others` for which it surely stands."""
    placed = [name for tier in spec.tiers for name in tier if name != "*"]
    sure = placed == _plain(placed) and not spec.events and are_distinct([*placed, *others])
    taken = _keys(placed)
    rest = [name for name in others if sure and _is_present(name) and name_key(name) not in taken]
    star = next((at for at, tier in enumerate(spec.tiers) if "*" in tier), None)
    # A second `*` stays, to be refused as any name in two tiers is.
    return [
        [*_plain(tier), *["*"] * ("*" in tier), *rest * (at == star)]
        for at, tier in enumerate(spec.tiers)
    ]


def exclusion_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    """Tiers, conditions and formulas may speak of a column that is left out. These may not."""
    excluded = _keys(spec.exclude)
    for name in spec.include or ():
        if name_key(name) in excluded:
            yield mistake("exclude", f"key 'include' and key 'exclude' both name {name!r}")
    used: dict[str, Iterable[str | None]] = {}
    if spec.analysis in ("describe", "effect"):
        used["by"] = [spec.by]
    if spec.analysis == "effect":
        used |= {"exposure": [spec.exposure], "outcome": [spec.outcome]}
        used["adjust"] = spec.adjust or ()
    if spec.analysis in ("discover", "describe"):
        used["required"] = ends = dict.fromkeys(_plain(chain(*spec.required)))
        if spec.include and are_distinct([*spec.include, *ends]):
            listed = _keys((*spec.include, *spec.events, spec.by or ""))
            excluded |= {name_key(name) for name in ends if _is_present(name)} - listed
    for key, names in used.items():
        for name in filter(None, names):
            if name_key(name) in excluded:
                message = f"key {key!r} names {name!r}, which the run leaves out"
                yield mistake(key, message, "columns", "analysis")


def question_mistakes(spec: AllKeys) -> Iterator[Mistake]:
    if spec.analysis not in ("effect", "check") or spec.dag_path:
        return
    try:
        diagram = drawn_diagram(spec)
    except InputError as error:
        yield mistake("dag", str(error))
        return
    if spec.analysis == "check" and diagram is None:
        yield mistake("dag", "key 'dag' or 'dag-path': a check needs a diagram", "dag-path")
    for key in ("exposure", "outcome") if spec.analysis == "effect" else ():
        if not (getattr(spec, key) or getattr(diagram, key, None)):
            yield mistake(key, f"key {key!r}: an effect needs an {key}", "dag", "dag-path")


def drawn_diagram(spec: AllKeys) -> "Diagram | None":
    """Read `dag`. Raises `InputError` if that cannot be done, or if the user drew a cycle."""
    if spec.dag is None:
        return None
    from feddag.graph.dagitty import read_dagitty
    from feddag.graph.diagram import Diagram

    given = spec.dag
    drawn = read_dagitty(given, "key 'dag'") if isinstance(given, str) else Diagram.of_pairs(given)
    if not drawn.learned:
        _ = drawn.dag
    return drawn


def _plain(names: Iterable[str]) -> list[str]:
    return [name for name in names if "*" not in name]


def _keys(names: Iterable[str]) -> set[str]:
    return set(map(name_key, names))


def _is_present(name: str) -> bool:
    """Whether the name has no lag, so that `*` reaches it."""
    return "@-" not in name
