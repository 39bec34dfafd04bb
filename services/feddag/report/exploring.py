"""A graph as the explorer of `static/` takes it, on a run's page and in report.html."""

from typing import Any

from feddag.findings import Edge, Findings, Pair, Summary
from feddag.names import in_prose
from feddag.report.bands import assign_stages
from feddag.report.drawing import wrapped

MOST_READABLE = 40  # links that can be followed in one drawing
MOST_OUTCOMES = 3


def strongest_first(summary: Summary) -> list[Edge]:
    """Formulas are no findings, and come last. A result of release 0.2.0 goes by its weights."""
    return sorted(
        summary.edges,
        key=lambda edge: (summary.is_arithmetic(edge), -(edge.strength or abs(edge.weight))),
    )


def outcomes(summary: Summary) -> list[str]:
    """The last tier is what a study is about, if it is small."""
    last = summary.tiers[-1] if summary.tiers else ()
    return list(last) if len(last) <= MOST_OUTCOMES else []


def outcomes_first(summary: Summary) -> list[Edge]:
    """An outcome's edges are seldom the strongest, and no overview may lack them."""
    wanted = set(outcomes(summary))
    return sorted(strongest_first(summary), key=lambda edge: wanted.isdisjoint(edge[:2]))


def selection(summary: Summary) -> str:
    """Which edges an overview holds."""
    ends = {name for edge in summary.edges for name in edge[:2]}
    linked = [name for name in outcomes(summary) if name in ends]
    return f"those of {in_prose(linked)}, then " * bool(linked) + f"the {ranking(summary)}"


def ranking(summary: Summary) -> str:
    return "strongest" if summary.has_shapes else "most heavily weighted"


def is_large(summary: Summary) -> bool:
    return bool(summary.edges) and len(summary.edges) + len(summary.confounded) > MOST_READABLE


def explorer_graph(result: Findings) -> dict[str, Any]:
    """Variables come causes first, and links in the order in which a larger view adds them.

    A link's ends, `a` and `b`, are places in `variables`.
    """
    summary = result.summary
    stage_of = assign_stages(result.weights != 0, result.variables, summary.tiers)
    stages = sorted(set(stage_of.values()))
    names = [result.variables[node] for node in stage_of]
    place = {name: index for index, name in enumerate(names)}
    facts = {"label", "unit", "kind", "examined"}
    columns = {
        column.name: column.model_dump(include=facts, exclude_none=True)
        | {"levels": list(column.levels)}
        for column in summary.columns
    }
    pairs = {frozenset(pair[:2]): pair for pair in summary.pairs}

    def link(a: str, b: str, kind: str, **figures: Any) -> dict[str, Any]:
        if pair := pairs.get(frozenset((a, b))):
            figures = {"link": pair.link, "chances": _chances(pair, a)} | figures
        return {"a": place[a], "b": place[b], "kind": kind} | figures

    def edge_link(edge: Edge) -> dict[str, Any]:
        figures = {name: value for name, value in edge._asdict().items() if value is not None}
        kind = figures.pop("relation", "directed" if edge.oriented else "open")
        return link(figures.pop("cause"), figures.pop("effect"), kind, **figures)

    return {
        "variables": [
            {"name": name, "lines": wrapped(name), "stage": stages.index(stage)}
            | columns.get(name, {})
            | ({"inputs": summary.derived[name]} if name in summary.derived else {})
            for name, stage in zip(names, stage_of.values(), strict=True)
        ],
        "stages": [
            {"label": s.label, "shaded": s.is_shaded, "tier": int(s.place) * s.is_tier}
            for s in stages
        ],
        "links": [
            *map(edge_link, outcomes_first(summary)),
            *(link(pair.a, pair.b, "hidden") for pair in summary.confounded),
            *(link(pair.a, pair.b, "omitted") for pair in summary.omitted),
            *(link(pair.a, pair.b, "near-miss") for pair in summary.near_misses),
        ],
        "outcomes": outcomes(summary),
        "large": is_large(summary),
        "selection": selection(summary),
        "weighed": summary.fit is not None,
        "poor_fit": [place[name] for name in summary.fit.poor] if summary.fit else [],
        "hidden_causes": result.allows_hidden_causes,
        "no_effects": [key for key in ("lags", "epsilon") if summary.spec.get(key)],
        "sites": len(summary.sites),
    }


def _chances(pair: Pair, first: str) -> list[float]:
    """Of an effect of `first` on the other, of the reverse, of a hidden cause and of no link."""
    ahead, back, *others = pair[2:]
    return [ahead, back, *others] if pair.a == first else [back, ahead, *others]
