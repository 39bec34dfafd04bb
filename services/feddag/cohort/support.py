"""Which variables and levels have enough patients behind them, at enough sites."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from feddag.cohort.eligibility import ruled_out
from feddag.cohort.layout import Layout
from feddag.cohort.levels import FEWEST_PATIENTS, Backing, merge, merging_notice, with_other
from feddag.cohort.study import ColumnSummary
from feddag.cohort.support_query import Support
from feddag.disclosure.protection import MIN_COUNT, site_floor
from feddag.errors import InputError
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Federation, Floors, SiteDescription
from feddag.federation.rounds import Gravity, RunLog
from feddag.names import count, in_prose, listing, name_key
from feddag.spec.definition import Definition
from feddag.spec.run import RunSpec
from feddag.tables.columns import NUMERIC_KINDS, UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.condition import Condition
from feddag.tables.labels import label_key
from feddag.tables.schema import Variable


@dataclass(frozen=True)
class Supported:
    kept: dict[int, Variable]
    """The variables that can be modelled, by position, with rare levels merged."""
    sites: np.ndarray
    gaps: np.ndarray
    columns: tuple[ColumnSummary, ...]
    """These three have an entry for every variable."""
    unplaced: np.ndarray
    """Marks those with rare codes that count as the nearest level, which only the sites know."""
    left_out: dict[str, str]

    def summaries(self, layout: Layout, scale: Arrays, rows: int) -> tuple[ColumnSummary, ...]:
        """The columns with what `Scale` has added. `layout` is in the order of `kept`."""
        columns, recounted = list(self.columns), iter(scale["levels"])
        for index, at in enumerate(self.kept):
            column, found = columns[at], dict[str, object]()
            if self.unplaced[at]:
                counts = np.array([next(recounted) for _ in column.levels])
                found["levels"] = dict(
                    zip(column.levels, _whole_numbers(counts, column.rows), strict=True)
                )
            elif not column.levels:
                found = {
                    "mean": layout.centre[index],
                    "sd": layout.scale[index],
                    "sites": int(self.sites[at]),
                    "bounded": bool(scale["bounded"][index]),
                }
                if self.sites[at] < column.sites:  # some sites' values were set aside
                    found["rows"] = round(layout.observed[index] * rows)
            columns[at] = column.model_copy(update=found)
        return tuple(columns)


def find_support(
    spec: RunSpec, federation: Federation, variables: Sequence[Variable], log: RunLog
) -> Supported:
    for_graph = spec.analysis == "discover"
    consortium = Consortium.of(described := federation.describe())
    asked, floors = tuple(map(with_other, variables)), consortium.floors
    sums = federation.sum(Support(variables=asked))
    with_column = _sizes_by_column(described, floors)
    declared = specs_by_key(spec.declared)
    conditions = {Definition.of(spec, site.name).where for site in described}
    naming = _naming_sites(described, floors)
    backings = [
        _eligible(_assured(backing, variable, naming), variable, conditions, declared)
        for variable, backing in zip(variables, _backings(asked, sums, floors), strict=True)
    ]
    kept, columns, moves = {}, [], []
    scarce: list[str] = []
    sparse: list[str] = []
    constant: list[str] = []
    unshared: list[str] = []
    for index, (variable, backing) in enumerate(zip(variables, backings, strict=True)):
        sites, holders = round(sums["recording"][index]), round(sums["variables"][index])
        blanks, sizes = round(sums["blanks"][index]), with_column[name_key(variable.name)]
        if not blanks:
            rows = consortium.rows
        elif sites == len(sizes) == len(described) - consortium.idle - blanks:
            rows = sum(sizes)  # only the sites that lack the column have blanks
        else:
            rows = int(np.clip(round(sums["recorded"][index]), sites, consortium.rows - 1))
            rows *= bool(sites)
        column = ColumnSummary(name=variable.name, kind=variable.kind, rows=rows, sites=sites)
        found = merge(variable, backing, floors.min_partners) if variable.levels else None
        if variable.kind in NUMERIC_KINDS and holders >= floors.min_partners:
            kept[index] = variable
        elif found and len(found.rows) > 1:
            kept[index], levels = found.variable, _whole_numbers(found.rows, rows)
            named = dict(zip(found.variable.levels, levels, strict=True))
            column = column.model_copy(
                update={"kind": found.variable.kind, "levels": named, "absorbed": found.absorbed}
            )
            moves += found.moves
        else:
            varies = backing.held.sum() > 1 if variable.levels else holders or variable.event
            few = rows < 2 * floors.min_count * max(sites, 1)  # to tell whether it varies
            lone = 0 < sites < floors.min_partners
            rare = scarce if variable.levels or variable.event else sparse
            (unshared if lone else rare if varies or few else constant).append(variable.name)
            column = column.model_copy(update={"examined": False})
        columns.append(column)
    rule = _rule(floors)
    if len(kept) < 1 + for_graph:
        raise InputError(
            f"{'fewer than two columns' if for_graph else 'no column'} can be modelled; "
            f"{listing([*unshared, *scarce, *sparse, *constant])} are constant or empty, or lack "
            f"two values that each have {rule}"
        )
    skipped = "No edges were sought for" if for_graph else "No figures are given for"
    cost = " The other edges are not adjusted for such a column." * for_graph
    if unshared:
        log.notice(
            f"{skipped} {listing(unshared)}: fewer than {floors.min_partners} sites have the "
            f"column.{cost} If another site has it under another name, give that name as the "
            "column's `from` for that site."
        )
    if scarce:
        log.notice(
            f"{skipped} {listing(scarce)}: a column needs two values that each have {rule}.{cost} "
            "A site does not name a label that very few of its patients have; to count such a "
            "label over all sites, list it in the column's `levels`."
        )
    if sparse:
        log.notice(
            f"{skipped} {listing(sparse)}: a number needs {floors.min_count} values or more, not "
            f"all equal, at each of {count(floors.min_partners, 'site')}.{cost}"
        )
    if constant:
        log.notice(
            f"{skipped} {listing(constant)}: constant, or nearly so. List such a column under "
            "`exclude` to silence this notice.",
            Gravity.REMARK,
        )
    left_out = dict.fromkeys(unshared, "held by too few sites")
    left_out |= dict.fromkeys(scarce + sparse, "too rare") | dict.fromkeys(constant, "constant")
    if moves:
        log.record(f"Rare levels were merged: {in_prose(moves)}.")
    for notice in merging_notice(moves, rule):
        log.notice(notice)
    unplaced = [
        at in kept and kept[at].nearest and each.held[-1] for at, each in enumerate(backings)
    ]
    holding, gaps = np.rint(sums["variables"]), sums["gaps"] > 0
    return Supported(kept, holding, gaps, tuple(columns), np.array(unplaced), left_out)


def _rule(floors: Floors) -> str:
    sites = f"{floors.min_partners} sites or more"
    if (least := site_floor(floors.min_count)) > 1:
        return f"{least} patients at " + (
            f"each of {sites}" if floors.min_partners > 1 else "a site"
        )
    return f"about {FEWEST_PATIENTS} patients" + f", from {sites}" * (floors.min_partners > 1)


def _sizes_by_column(sites: Sequence[SiteDescription], floors: Floors) -> dict[str, list[int]]:
    """The rows of each site that takes part and has the column. They are public, and exact."""
    sizes = defaultdict(list)
    for site in sites:
        for column in site.columns:
            if site.rows >= floors.min_count and column.look not in ("empty", "excluded"):
                sizes[name_key(column.name)].append(site.rows)
    return sizes


def _backings(asked: Sequence[Variable], sums: Arrays, floors: Floors) -> list[Backing]:
    rows, sites = sums["rows"], sums["levels"]
    patients = sums["patients"] if len(sums["patients"]) else rows
    held = sites > 0
    if site_floor(floors.min_count) > 1:  # a level that no site votes for may still have patients
        held |= patients >= FEWEST_PATIENTS
    ends = np.cumsum([len(variable.levels) for variable in asked])[:-1]
    parts = (np.split(each, ends) for each in (rows, patients, sites, held))
    return [Backing(*own) for own in zip(*parts, strict=True)]


def _naming_sites(sites: Sequence[SiteDescription], floors: Floors) -> Counter[tuple[str, str]]:
    """By column and label. Under `where`, a label says nothing of the eligible patients."""
    if any(site.recorded is not None for site in sites):
        return Counter()
    return Counter(
        (name_key(column.name), label_key(label))
        for site in sites
        if site.rows >= floors.min_count
        for column in site.columns
        for label in column.labels
    )


def _assured(backing: Backing, variable: Variable, naming: Counter[tuple[str, str]]) -> Backing:
    """No noise takes a level below the patients that the sites' labels and votes vouch for."""
    if not variable.levels:
        return backing
    named = np.array([naming[name_key(variable.name), label_key(x)] for x in variable.levels] + [0])
    least = np.where(named, MIN_COUNT * named + (backing.sites - named).clip(0), -np.inf)
    return backing._replace(patients=np.maximum(backing.patients, least))


def _eligible(
    backing: Backing,
    variable: Variable,
    conditions: set[tuple[Condition, ...]],
    declared: Mapping[str, ColumnSpec],
) -> Backing:
    """Sites vote on all their rows, so also for a level that `where` rules out at each of them."""
    if not variable.levels:
        return backing
    spec = declared.get(name_key(variable.name), UNDECLARED)
    marks = [ruled_out(own, variable.name, variable.levels, spec) for own in conditions]
    possible = ~np.all(marks, axis=0)
    return Backing(*(part * possible for part in backing))


def _whole_numbers(counts: np.ndarray, total: int) -> list[int]:
    """Counts in about these proportions that add up to `total`, each at least 1."""
    beyond = np.cumsum(np.append(0, (counts - 1).clip(1)))
    spare = max(total - len(counts), 0)
    return [1 + int(more) for more in np.diff(np.rint(beyond * spare / beyond[-1]))]
