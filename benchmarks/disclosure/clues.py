"""What a reader works out from a run: entries, and combinations in which the others cancel."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from benchmarks.disclosure.entries import Entries, Terms, block_terms, entries_of
from benchmarks.disclosure.plants import Plant
from benchmarks.disclosure.recording import Record
from feddag.cohort.gram import square
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.models.blocks import Blocks
from feddag.models.moments import Moments
from feddag.tables.series import lagged_name

SECRET = "secret"  # stands for the column being read, so that one reader serves all of a kind
RIDGES = (1e-6, 1.0, 10.0)  # in patients' terms: from none to more than the noise


class Label(NamedTuple):
    source: str
    marks: frozenset[str]
    """Those in the entry's family."""
    terms: Terms

    @property
    def is_estimate(self) -> bool:
        """Whether the clue rises with the secret by its construction, and needs no learning."""
        return "isolated" in self.source and self.terms[0][1] in ("value", "rank", "=1")

    def __str__(self) -> str:
        terms = " x ".join(" ".join(term).strip() for term in self.terms)
        given = f" given {', '.join(sorted(self.marks))}" if self.marks else ""
        return f"{self.source}: {terms}{given}"


Clues = dict[Label, float]


def clues_of(record: Record, plant: Plant) -> dict[str, Clues]:
    """For each secret column. An entry that was asked several times counts with its mean."""
    known = (*plant.marks, *plant.public, "")
    columns = {
        name: (column, suffix)
        for column in (*known, *plant.secrets)
        for name, suffix in ((lagged_name(column, 1), " before"), (column, ""))
    }
    found: dict[str, dict[Label, list[float]]] = {name: defaultdict(list) for name in plant.secrets}
    told = {name for name, (column, _) in columns.items() if column in known}
    for entries in chain(entries_of(record, told), _isolated(record, plant)):
        marks = frozenset(entries.family).intersection(plant.marks)
        # A score is about its whole family, whereas a product is about its own columns.
        whole = entries.family if entries.source.endswith("family") else ()
        rest = tuple((name, "member") for name in whole if name not in marks)
        for secret, terms, value in _about_one_secret(entries, rest, columns, plant):
            found[secret][Label(entries.source, marks, terms)].append(value)
    means = {s: {label: sum(x) / len(x) for label, x in own.items()} for s, own in found.items()}
    return {
        secret: own | dict(_across_columns(own, plant)) | dict(_across_families(own, plant))
        for secret, own in means.items()
    }


def _about_one_secret(
    entries: Entries, rest: Terms, columns: Mapping[str, tuple[str, str]], plant: Plant
) -> Iterator[tuple[str, Terms, float]]:
    def by_secret(places: Iterable[Terms]) -> dict[str, list[tuple[int, Terms]]]:
        grouped = defaultdict(list)
        for at, terms in enumerate(places):
            if any(name not in columns for name, _ in terms):
                continue
            named = [(columns[name][0], function + columns[name][1]) for name, function in terms]
            if len(secrets := {name for name, _ in named if name in plant.secrets}) < 2:
                renamed = tuple((SECRET if name in secrets else name, f) for name, f in named)
                grouped["".join(secrets)].append((at, renamed))
        return grouped

    axes, values = [by_secret(axis) for axis in ([rest], *entries.axes)], entries.values[None]
    for secret in set().union(*axes) - {""}:
        cells: list[tuple[tuple[int, ...], Terms]] = [((), ())]
        for axis in axes:
            places = axis[""] + axis[secret]
            cells = [((*index, at), terms + more) for index, terms in cells for at, more in places]
        for index, terms in cells:
            if any(name == SECRET for name, _ in terms):
                yield secret, tuple(sorted(terms)), float(values[index])


def _across_columns(clues: Clues, plant: Plant) -> Iterator[tuple[Label, float]]:
    """The relation's combination of entries that differ only in one of its columns."""
    first = next(iter(plant.relation), None)
    for source, marks, terms in clues:
        for at in (at for at, (name, _) in enumerate(terms) if name == first):
            parts = []
            for name, weight in plant.relation.items():
                other = tuple(sorted([*terms[:at], (name, terms[at][1]), *terms[at + 1 :]]))
                family = frozenset({name}) if marks == {first} else marks
                parts.append(weight * clues.get(Label(source, family, other), np.nan))
            if not np.isnan(total := sum(parts)):
                yield Label(f"{source}, relation of", marks, terms), total
                if source.startswith("LocalSteps"):  # Adam's steps are ratios, with long tails
                    yield Label(f"{source}, sign of relation of", marks, terms), np.sign(total)


def _across_families(clues: Clues, plant: Plant) -> Iterator[tuple[Label, float]]:
    """Differences of one entry with and without some marks in its family."""
    families: dict[tuple[str, Terms], dict[frozenset[str], float]] = defaultdict(dict)
    for (source, marks, terms), value in clues.items():
        families[source, terms][marks] = value
    for (source, terms), values in families.items():
        for one, other in combinations(sorted(values, key=sorted), 2):
            label = Label(f"{source}, less that given {sorted(other)},", one, terms)
            yield label, values[one] - values[other]
        if len(values) == 2 ** len(plant.marks) > 2:
            alternating = sum((-1) ** len(marks) * value for marks, value in values.items())
            yield Label(f"{source}, inclusion-exclusion of", frozenset(), terms), alternating


def _isolated(record: Record, plant: Plant) -> Iterator[Entries]:
    """Each column's product with the combination of the marks that best picks out the patient.

    It is the column times the root of the patient's leverage, plus the others' share.
    """
    moments = [(query, sums) for query, sums in record.totals if isinstance(query, Moments)]
    for step, (query, sums) in enumerate(moments):
        blocks, gram, names = query.blocks, square(sums["gram"]), query.blocks.layout.names
        marks = [names.index(mark) for mark in plant.marks if mark in names]
        if not (marks := [v for v in marks if not blocks.layout.levels[v]]):
            continue
        own = np.concatenate([np.flatnonzero(blocks.owner == mark) for mark in marks])
        columns = [t for v, w in enumerate(blocks.widths) for t in block_terms(blocks, v, w)]
        point = _patients_columns(blocks, marks, plant, record.consortium.rows)
        for name, kept in {"lines": np.isin(own, blocks.start), "curves": own >= 0}.items():
            sizes, directions = np.linalg.eigh(gram[np.ix_(own[kept], own[kept])])
            for ridge in RIDGES:
                weights = point[kept] @ directions / (np.abs(sizes) + ridge)
                weights /= np.sqrt(weights**2 @ np.abs(sizes) + 1e-12)
                source = f"Moments {step + 1} isolated by {name}, ridge {ridge:g}"
                yield Entries(source, directions @ weights @ gram[own[kept]], [columns])


def _patients_columns(blocks: Blocks, marks: list[int], plant: Plant, rows: int) -> np.ndarray:
    """The marks' model columns in the patient's row, less their means over the quantiles."""
    layout, density = blocks.layout, np.exp(-(QUANTILE_SCORES**2) / 2)
    cells = np.array([plant.cell(layout.names[mark]) for mark in marks])
    scores = (cells - layout.centre[marks]) / layout.scale[marks]
    columns = blocks.columns(np.column_stack([scores, layout.quantiles[marks]]), rows, marks)
    return np.asarray(columns[:, 0] - columns[:, 1:] @ density / density.sum())


def averaged(runs: Iterable[Clues]) -> Clues:
    found = defaultdict(list)
    for label, value in chain.from_iterable(clues.items() for clues in runs):
        found[label].append(value)
    return {label: sum(values) / len(values) for label, values in found.items()}


def changes(before: Clues, after: Clues) -> Clues:
    return {
        label._replace(source=f"{label.source}, change of"): after[label] - value
        for label, value in before.items()
        if label in after
    }
