"""Recodes that seem to have done nothing, judged by the labels that the sites name after them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from feddag.federation.interface import SiteDescription
from feddag.federation.rounds import Gravity, RunLog
from feddag.names import listing, name_key, nearest
from feddag.spec.definition import Definition, common_columns
from feddag.spec.run import RunSpec
from feddag.tables.condition import is_word
from feddag.tables.labels import BLANK, Label, label_key
from feddag.tables.markers import is_marker

CLOSE = 0.75  # the likeness of a word of four letters to itself with one of them wrong


def tell_of_idle_recodes(spec: RunSpec, sites: Sequence[SiteDescription], log: RunLog) -> None:
    # The labels of the sites that share a recode are pooled, as a value may be common at one only.
    mapped: dict[tuple[str, tuple[tuple[str, Label], ...]], set[str]] = {}
    scaled: dict[str, set[str]] = {}
    common = common_columns(spec)
    for site in sites:
        labels = {name_key(c.name): c.labels for c in site.columns if c.look != "excluded"}
        definition = Definition.of(spec, site.name, common)
        selected = {name_key(each.column) for each in definition.where}  # which may drop any label
        for name, column in definition.columns.items():
            own = labels.get(name_key(name), ())
            if column.factor and not column.cuts:
                scaled.setdefault(name, set()).update(own)
            elif column.map and not column.cuts and name_key(name) not in selected:
                mapped.setdefault((name, tuple(column.map.items())), set()).update(own)
    for name, values in scaled.items():
        for notice in idle_factor(name, sorted(values)):
            log.notice(notice, Gravity.MISTAKE)
    for (name, pairs), values in mapped.items():
        for notice, gravity in _idle_pairs(name, dict(pairs), values):
            log.notice(notice, gravity)


def idle_factor(name: str, values: Sequence[str]) -> Iterator[str]:
    if words := list(filter(is_word, values)):
        yield f"`factor` does nothing to {name!r} where it holds words: {listing(words)}."


def _idle_pairs(
    name: str, pairs: Mapping[str, Label], labels: Collection[str]
) -> Iterator[tuple[str, Gravity]]:
    """An old value was surely not common if its new one is absent."""
    made, found = [label_key(new) for new in pairs.values()], set(map(label_key, labels))
    if not (kept := sorted(label for label in labels if label_key(label) not in made)):
        return
    absent = []
    for old, new in zip(pairs, made, strict=True):
        is_gap = old == BLANK or is_marker(old) or is_marker(new)
        if is_gap or (new in found and made.count(new) == 1):
            continue
        if is_word(old) and (near := nearest(old, filter(is_word, kept), CLOSE)):
            yield (
                f"`map` names {old!r} in {name!r}, and leaves {near!r} unchanged. Check the "
                "spelling.",
                Gravity.REMARK if new in found else Gravity.MISTAKE,
            )
        elif new not in found:
            absent.append(old)
    if absent:
        yield (
            f"`map` names {listing(absent)} in {name!r}, which no site that applies it has often. "
            f"It leaves {listing(kept)} unchanged.",
            Gravity.REMARK if found.intersection(made) else Gravity.MISTAKE,
        )
