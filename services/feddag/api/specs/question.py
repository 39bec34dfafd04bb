"""What a spec asks, in sentences.

It reads the keys as they were stored, since an earlier release accepted specs that this refuses.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feddag.names import count, in_prose
from feddag.tables.labels import label_text

Given = Mapping[str, Any]
MOST_IN_A_TIER = 6


def question_of(keys: Given) -> list[str]:
    return [*_aim(keys), *_cohort(keys), *_knowledge(keys), *_method(keys)]


def _aim(keys: Given) -> Iterator[str]:
    groups = f" for each level of {keys['by']}" if keys.get("by") else ""
    match keys.get("analysis", "discover"):
        case "discover":
            yield f"What causes what, among {_columns(keys)}?"
        case "describe":
            yield f"What are the patients like, in {_columns(keys)}{groups and ',' + groups}?"
        case "effect":
            exposure = keys.get("exposure", "the diagram's exposure")
            outcome = keys.get("outcome", "the diagram's outcome")
            within = groups and f", overall and{groups}"
            yield f"What is the effect of {exposure} on {outcome}{within}?"
            yield _covariates(keys)
        case "check":
            dag = keys.get("dag")
            size = f" of {count(len(dag), 'edge')}" if isinstance(dag, list) else ""
            yield f"Do the data agree with the diagram{size}?"


def _columns(keys: Given) -> str:
    if keys.get("include"):
        return f"the columns {in_prose(keys['include'])}"
    return "all columns" + (f" but {in_prose(keys['exclude'])}" if keys.get("exclude") else "")


def _covariates(keys: Given) -> str:
    if keys.get("adjust"):
        return f"Adjust for {in_prose(keys['adjust'])}."
    if keys.get("adjust") is None and keys.get("dag") is not None:
        return "Choose the covariates from the diagram."
    if keys.get("adjust") is None and keys.get("tiers"):
        return "Adjust for the columns that come before the exposure."
    return "Adjust for nothing but the site."


def _cohort(keys: Given) -> Iterator[str]:
    sites = in_prose(keys["sites"]) if keys.get("sites") else "all sites"
    yield f"Ask {sites}" + (
        f", and begin with {n} or more." if (n := keys.get("min-sites")) else "."
    )
    yield from (f"{part[0].upper()}{part[1:]}." for part in _definition(keys))
    for site, own in keys.get("at", {}).items():
        yield from (f"At {site}, {part}." for part in _definition(own))
    for name, column in keys.get("columns", {}).items():
        if column.get("event"):
            yield f"Take {name} as the time to the event {column['event']}."


def _definition(keys: Given) -> Iterator[str]:
    columns = keys.get("columns", {})
    if keys.get("where"):
        yield f"count only patients with {in_prose(keys['where'])}"
    codes = [f"{_listed(keys['missing'])} in any column"] if keys.get("missing") else []
    codes += (
        f"{_listed(c['missing'])} in {name}" for name, c in columns.items() if c.get("missing")
    )
    if codes:
        yield f"treat {in_prose(codes)} as missing"
    for verb, recodes in _recodes(columns).items():
        if recodes:
            yield f"{verb} {in_prose(recodes)}"
    if keys.get("derive"):
        yield f"derive {in_prose([f'{name} = {text}' for name, text in keys['derive'].items()])}"


def _recodes(columns: Mapping[str, Given]) -> dict[str, list[str]]:
    """By verb."""

    def each(key: str) -> Iterator[tuple[str, Any]]:
        return ((name, column[key]) for name, column in columns.items() if column.get(key))

    return {
        "read": [f"{name} from the column {source}" for name, source in each("from")],
        "recode": [
            f"{name} ({in_prose([f'{old} as {new}' for old, new in pairs.items()])})"
            for name, pairs in each("map")
        ],
        "multiply": [f"{name} by {label_text(factor)}" for name, factor in each("factor")],
        "cut": [
            f"{name} into classes (at {in_prose(list(map(label_text, cuts)))})"
            for name, cuts in each("cuts")
        ],
        "set the levels of": [
            f"{name} ({'; '.join(map(str, levels))})" for name, levels in each("levels")
        ],
    }


def _listed(codes: Sequence[object]) -> str:
    return " or ".join(map(str, codes))


def _knowledge(keys: Given) -> Iterator[str]:
    if keys.get("analysis") == "describe":
        return
    if tiers := [tier for tier in keys.get("tiers", ()) if tier]:
        named = (["all other columns" if name == "*" else name for name in t] for t in tiers)
        yield f"In order of time: {'; then '.join(in_prose(t, MOST_IN_A_TIER) for t in named)}."
    for key, verb in (("required", "Require"), ("forbidden", "Forbid")):
        if edges := [" → ".join(pair) for pair in keys.get(key, ())]:
            yield f"{verb} {in_prose(edges)}."
    if keys.get("no-causes"):
        yield f"Take it that {in_prose(keys['no-causes'])} cannot be caused by another column."
    elif keys.get("no-causes") is not None:
        yield "Let any column have causes, even age or sex."
    if keys.get("randomised"):
        yield f"Take {in_prose(keys['randomised'])} as randomised."


def _method(keys: Given) -> Iterator[str]:
    if keys.get("analysis", "discover") == "discover":
        if (strategy := keys.get("strategy", "search")) != "search":
            yield f"Learn the graph with {strategy}."
        if keys.get("hidden-causes") is False:
            yield "Assume that nothing unrecorded causes two columns."
        if keys.get("stability"):
            yield f"Look for each edge again in {count(keys['stability'], 'resample')}."
        if keys.get("true-edges") is not None:
            yield f"Score it against a true graph of {count(len(keys['true-edges']), 'edge')}."
    if keys.get("subject-column"):
        yield f"Rows with the same {keys['subject-column']} are of one patient."
    if keys.get("lags"):
        yield f"Look {count(keys['lags'], 'step')} back in time for causes."
    if keys.get("epsilon"):
        yield f"Give differential privacy with ε = {keys['epsilon']:g}."
    if keys.get("exact"):
        yield "Add no noise to the totals."
