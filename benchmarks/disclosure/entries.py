"""Names for the entries of totals, so that those of different rounds and runs can be compared.

An entry counts for a secret column if all else that it is about is known of the patient.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations, compress
from typing import Any, NamedTuple

import numpy as np

from benchmarks.disclosure import questions
from benchmarks.disclosure.recording import Record, Total
from feddag.analyses.describe.queries import Bins
from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.queries import Covariances, EdgeGains, LocalSteps
from feddag.cohort.checks.consensus import Consensus
from feddag.cohort.coding import column_owners
from feddag.cohort.gram import square
from feddag.federation.interface import Consortium
from feddag.models.blocks import Blocks
from feddag.models.modifiers import Modifiers
from feddag.models.moments import Moments
from feddag.models.products import FACTORS, products_of
from feddag.models.regression_query import Regressions
from feddag.models.table_queries import Counts
from feddag.result import Result

Term = tuple[str, str]
"""A variable, and which function of it."""
Terms = tuple[Term, ...]


class Entries(NamedTuple):
    """An array from a total, with the terms of each place along each axis."""

    source: str
    values: np.ndarray
    axes: Sequence[Sequence[Terms]]
    family: Collection[str] = ()
    """The variables whose complete rows were summed."""


def entries_of(record: Record, known: Collection[str]) -> Iterator[Entries]:
    """Leaves out some entries that are about two variables which are not `known`."""
    steps: Counter[str] = Counter()
    for total in record.totals:
        name = type(total.query).__name__
        if getattr(total.query, "precision", None) is not None or name == "LocalSteps":
            steps[name] += 1
            name = f"{name} step {steps[name]}"
        for found in _named(total, record.consortium, known):
            yield found._replace(source=f"{name} {found.source}")
    if record.result:
        yield from _findings(record.result)


def _named(total: Total, consortium: Consortium, known: Collection[str]) -> Iterator[Entries]:
    query, sums = total
    if isinstance(query, questions.QUERIES):
        for source, values, about, family in questions.figures(query, sums):
            places = [(("", str(at)), *((name, "") for name in about)) for at in range(len(values))]
            yield Entries(source, values, [places], family)
        return
    match query:
        case Moments():
            everything = range(len(query.blocks.widths))
            yield _gram("gram", square(sums["gram"]), query.blocks, everything, query.blocks.widths)
        case Regressions():
            yield from _regressions(query, sums)
            return
        case Counts():
            yield from _margins(query, query.interactions.tables(sums["interactions"]), known)
        case Modifiers():
            yield from _modifiers(query, sums)
            return
        case Consensus():
            first = (query.variables[swap.variable] for swap in query.swaps)
            swaps: list[Terms] = [((own.name, "swap"),) for own in first]
            partners = _each((own.name for own in query.variables[: query.partner_count]), "")
            yield Entries("products", sums["products"], [swaps, partners])
            sums = {field: sums[field] for field in ("voices", "logs")}
        case Bins():
            yield _binned_sums(query, sums["rows"])
            return
        case Covariances():
            columns = _each(np.array(query.layout.names)[column_owners(query.layout.levels)], "")
            yield Entries("gram", sums["gram"], [columns, columns])
        case LocalSteps():
            yield from _training(query, sums["update"] * query.quantiser(consortium)[1])
        case EdgeGains():
            edges = _edges(query.design, query.edges[query.design.entries])
            yield from (Entries(field, sums[field], [edges]) for field in sums)
    if "squares" in sums and "sum" in sums:
        mean = sums["sum"].astype(float) / sums["rows"]
        sums = sums | {"mean": mean, "centred": sums["squares"] - sums["sum"] * mean}
    for field in sums.keys() - {"gram", "interactions", "update"}:
        yield from _by_shape(query, field, np.asarray(sums[field], float), known)


def _by_shape(
    query: Any, field: str, values: np.ndarray, known: Collection[str]
) -> Iterator[Entries]:
    """Name any array's axes by their lengths. So a query that is new is read too."""
    holder = getattr(query, "blocks", getattr(query, "design", query))
    variables = getattr(holder, "layout", holder).variables
    names = [variable.name for variable in variables]
    families = query.families.listed() if hasattr(query, "families") else []
    if field == "figures" and isinstance(query, Counts):
        families = list(compress(families, query.scored))
    if field == "gains" and len(values) <= len(families):
        families = families[: len(values)]
    if values.shape == (len(names) * (len(names) + 1) // 2,) and not families:
        values = square(values)
    levels: list[Terms] = [((v.name, f"={level}"),) for v in variables for level in v.levels]
    by_size = {len(levels): levels, len(names): _each(names, "")}
    axes = [by_size.get(size) or [(("", str(at)),) for at in range(size)] for size in values.shape]
    if not families or len(families) not in values.shape:
        yield Entries(field, values, axes)
        return
    axis = values.shape.index(len(families))
    for part, (child, parents) in zip(np.moveaxis(values, axis, 0), families, strict=True):
        family = [names[member] for member in (child, *parents)]
        if sum(name not in known for name in family) < 2:
            own = [_each(family[:1], "child"), *axes[:axis], *axes[axis + 1 :]]
            yield Entries(f"{field} of family", part[None], own, family)


def _binned_sums(query: Bins, rows: np.ndarray) -> Entries:
    """Each group's sum of each number, about a round value, with rows at their bins' middles."""
    totals = np.zeros(rows.shape[:2])
    for at in np.ndindex(totals.shape):
        if len(edges := query.edges[at][np.isfinite(query.edges[at])]):
            middles = np.convolve(np.pad(edges, 1, mode="edge"), [0.5, 0.5], "valid")
            totals[at] = rows[at][: len(middles)] @ (middles - round(edges.mean() / 25) * 25)
    groups: list[Terms] = [(("", str(group)),) for group in range(len(totals))]
    names = _each((variable.name for variable in query.variables), "")
    return Entries(f"sums {query.pass_number} by {query.by is not None}", totals, [groups, names])


def _each(names: Iterable[str], function: str) -> list[Terms]:
    return [((str(name), function),) for name in names]


def block_terms(blocks: Blocks, variable: int, width: int) -> list[Terms]:
    own = blocks.layout.variables[variable]
    if blocks.nominal[variable]:
        return [((own.name, f"={level}"),) for level in own.levels[1:]]
    scale = "rank" if blocks.on_ranks[variable] else "value"
    return [((own.name, f"{scale} curve {at}" if at else scale),) for at in range(width)]


def _gram(
    source: str,
    gram: np.ndarray,
    blocks: Blocks,
    members: Iterable[int],
    widths: Iterable[int],
    products: Sequence[Terms] = (),
) -> Entries:
    """Values are in the data's units, since the pooled spread differs from run to run."""
    scales = dict(zip(blocks.layout.names, blocks.layout.scale, strict=True))
    columns = [t for v, w in zip(members, widths, strict=True) for t in block_terms(blocks, v, w)]
    columns += products
    units = np.array([scales[terms[0][0]] if terms[0][1] == "value" else 1 for terms in columns])
    return Entries(source, gram * np.outer(units, units), [columns, columns])


def _regressions(query: Regressions, sums: dict[str, np.ndarray]) -> Iterator[Entries]:
    blocks, names = query.blocks, query.blocks.layout.names
    for at, each in enumerate(query.regressions):
        members, crossed = [each.child, *each.parents], [names[v] for v in each.crossed]
        products = [
            tuple((crossed[(k - 1) // FACTORS], f"factor {(k - 1) % FACTORS}") for k in row if k)
            for row in products_of(blocks, each.crossed).factors.tolist()
        ]
        source = each.likelihood + " within limits" * bool(each.measured)
        source += " weighted" * bool(each.weighting)
        gram = _gram(source, square(sums[str(at)]), blocks, members, each.widths(blocks), products)
        family = [names[member] for member in members]
        yield gram._replace(family=family)
        figures = [((family[0], f"child {figure}"),) for figure in range(sums["totals"].shape[1])]
        yield Entries(f"{source} totals", sums["totals"][at], [figures], family)


def _margins(query: Counts, tables: np.ndarray, known: Collection[str]) -> Iterator[Entries]:
    """Each unknown variable's cells with some known ones, from all the tables that hold them."""
    variables, start = query.blocks.layout.variables, 0
    found: dict[tuple[int, ...], list[tuple[np.ndarray, float]]] = defaultdict(list)
    for child, parents in compress(query.families.listed(), query.tabled):
        members = (*parents[::-1], child)  # the child varies fastest, then each parent in turn
        shape = [len(variables[member].levels) for member in members]
        table = tables[start : (start := start + math.prod(shape))].reshape(shape)
        given = sorted(member for member in members if variables[member].name in known)
        for kept in ((*given, member) for member in members if member not in given):
            # A margin of more cells has more noise, and so less weight.
            margin = np.einsum(table, range(len(shape)), [members.index(v) for v in kept])
            found[kept].append((margin, 1 / table.size))
    for kept, parts in found.items():
        table = np.average([x for x, _ in parts], axis=0, weights=[w for _, w in parts])
        own, last = [variables[member] for member in kept], len(kept) - 1
        axes = [[((v.name, f"={level}"),) for level in v.levels] for v in own]
        for shown in (
            [*c, last] for size in range(last + 1) for c in combinations(range(last), size)
        ):
            margin = np.einsum(table, range(len(kept)), shown)
            yield Entries("cells", margin, [axes[at] for at in shown], [v.name for v in own])


def _modifiers(query: Modifiers, sums: dict[str, np.ndarray]) -> Iterator[Entries]:
    names, products = query.blocks.layout.names, iter(sums["products"])
    factors: list[Terms] = [((name, f"factor {at}"),) for name in names for at in range(2)]
    pairs = [first + second for first, second in combinations(factors[::2], 2)]
    for (child, parents), summed in zip(query.families.listed(), sums["pairs"], strict=True):
        residual = _each([names[child]], "residual")
        if len(summed):
            yield Entries("pairs", summed[None], [residual, pairs])
        for parent in parents:
            axes = [residual, factors[2 * parent : 2 * parent + 2], factors]
            yield Entries("products", next(products).reshape(1, 2, -1), axes)


def _edges(design: Design, chosen: np.ndarray | slice = slice(None)) -> list[Terms]:
    names, (causes, effects) = design.layout.names, design.edges
    pairs = zip(causes[chosen], effects[chosen], strict=True)
    return [((names[cause], "cause"), (names[effect], "effect")) for cause, effect in pairs]


def _training(query: LocalSteps, change: np.ndarray) -> Iterator[Entries]:
    design = query.design
    shared, update = np.zeros((2, design.graph_size + design.network_size))
    shared[design.sent], update[design.sent] = query.shared, change
    yield Entries("update", update[: design.graph_size], [_edges(design)])
    yield Entries("parameters", (shared + update)[: design.graph_size], [_edges(design)])
    if not design.shares_networks:
        return
    # Hidden units differ by seed. The change of a network's slope by each input does not.
    ends = design.graph_size + np.cumsum([0, *map(np.prod, design.network_shapes)])
    slopes = update[ends[0] : ends[1]].reshape(design.network_shapes[0])
    for layer in range(2, len(design.network_shapes), 2):
        slopes = (
            shared[ends[layer] : ends[layer + 1]].reshape(design.network_shapes[layer]) @ slopes
        )
    names = np.array(design.layout.names)
    for name, inputs, own in zip(names, design.inputs, slopes, strict=True):
        causes = _each(names[design.owners[inputs[inputs >= 0]]], "cause")
        yield Entries("slopes", own[:1, : len(causes)], [_each([name], "effect"), causes])


def _findings(result: Result) -> Iterator[Entries]:
    for field in ("weight", "strength"):
        edges = [edge for edge in result.edges if edge.is_signed or field == "strength"]
        terms = [((edge.cause, "cause"), (edge.effect, "effect")) for edge in edges]
        yield Entries(f"result {field}", np.array([getattr(e, field) for e in edges]), [terms])
    for column in result.summary.columns:
        figures = {f"={level}": float(rows) for level, rows in column.levels.items()}
        if column.mean is not None and column.sd is not None:
            figures = {"mean": column.mean, "sum": column.mean * column.rows, "sd": column.sd}
        places = [((column.name, figure),) for figure in figures]
        yield Entries("result column", np.array(list(figures.values())), [places])
