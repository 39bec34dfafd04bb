"""Which variables and levels have enough patients behind them, at enough sites."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.cohort.levels import FEWEST_PATIENTS, Merged, merge, merging_notice, with_other
from feddag.cohort.preparation_queries import Support
from feddag.cohort.study import ColumnSummary
from feddag.disclosure.protection import site_floor
from feddag.errors import InputError
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Federation, Floors
from feddag.federation.rounds import RunLog
from feddag.names import listing
from feddag.tables.columns import NUMERIC_KINDS
from feddag.tables.schema import Variable


@dataclass(frozen=True)
class Supported:
    kept: dict[int, Variable]
    """The variables that can be modelled, by position, with rare levels merged."""
    sites: np.ndarray
    gaps: np.ndarray
    columns: tuple[ColumnSummary, ...]
    """These three have an entry for every variable."""


def find_support(federation: Federation, variables: Sequence[Variable], log: RunLog) -> Supported:
    consortium = Consortium.of(federation.describe())
    asked, floors = tuple(map(with_other, variables)), consortium.floors
    sums = federation.sum(Support(variables=asked))
    ends = np.cumsum([len(variable.levels) for variable in asked])
    kept, columns, moves, scarce, constant = {}, [], [], [], []
    for index, variable in enumerate(variables):
        sites = round(sums["recording"][index])
        rows = consortium.rows
        if sums["blanks"][index]:
            rows = int(np.clip(round(sums["recorded"][index]), sites, rows - 1)) * bool(sites)
        column = ColumnSummary(name=variable.name, kind=variable.kind, rows=rows, sites=sites)
        span = slice(ends[index] - len(asked[index].levels), ends[index])
        holders = round(sums["variables"][index])
        if variable.kind in NUMERIC_KINDS and holders >= floors.min_partners:
            kept[index], column = variable, column.model_copy(update={"sites": holders})
        elif variable.levels and len((found := _merged(variable, sums, span, floors)).rows) > 1:
            kept[index], levels = found.variable, _whole_numbers(found.rows, rows)
            named = dict(zip(found.variable.levels, levels, strict=True))
            column = column.model_copy(update={"kind": found.variable.kind, "levels": named})
            moves += found.moves
        else:
            varies = np.count_nonzero(sums["levels"][span]) > 1 or (holders and not variable.levels)
            (scarce if varies or not sites else constant).append(variable.name)
            column = column.model_copy(update={"examined": False})
        columns.append(column)
    rule = _rule(floors)
    if len(kept) < 2:
        raise InputError(
            f"fewer than two columns can be modelled; {listing([*scarce, *constant])} are constant "
            f"or empty, or lack two values that each have {rule}"
        )
    if scarce:
        log.notice(
            f"No edges were sought for {listing(scarce)}: a column needs two values that each "
            f"have {rule}. The cost: the graph shows none of such a column's causes or effects, "
            "and whatever it confounds stays confounded."
        )
    if constant:
        log.notice(f"No edges were sought for {listing(constant)}: constant, or nearly so.")
    for notice in merging_notice(moves, rule):
        log.notice(notice)
    return Supported(kept, np.rint(sums["variables"]), sums["gaps"] > 0, tuple(columns))


def _rule(floors: Floors) -> str:
    sites = f"{floors.min_partners} sites or more"
    if (least := site_floor(floors.min_count)) > 1:
        return f"{least} patients at each of {sites}"
    return f"about {FEWEST_PATIENTS} patients" + f", from {sites}" * (floors.min_partners > 1)


def _merged(variable: Variable, sums: Arrays, span: slice, floors: Floors) -> Merged:
    rows, sites = sums["rows"][span], sums["levels"][span]
    patients = sums["patients"][span] if len(sums["patients"]) else rows
    strong = (sites >= floors.min_partners) & (patients >= FEWEST_PATIENTS)
    # Under a raised floor, a level that no site votes for may still have patients.
    held = (sites > 0) | (site_floor(floors.min_count) > 1) & (rows >= FEWEST_PATIENTS)
    weak = held & ~strong
    pooled = (
        sites[weak].max(initial=0) >= floors.min_partners
        and patients[weak].sum() >= 2 * FEWEST_PATIENTS
    )
    return merge(variable, rows, held, np.append(strong, pooled))


def _whole_numbers(counts: np.ndarray, total: int) -> list[int]:
    """Counts near these that add up to `total`."""
    shares = (counts + (total - counts.sum()) * counts / counts.sum()).clip(1)
    return list(map(int, np.diff(np.rint(np.cumsum(np.append(0, shares)) * total / shares.sum()))))
