"""What preparing a cohort tells the user, and what it records for the methods paragraph."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from feddag.cohort.layout import Layout
from feddag.cohort.study import ColumnSummary
from feddag.disclosure.cohorts import MARGIN
from feddag.errors import InputError
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, SiteDescription
from feddag.federation.rounds import Gravity, RunLog
from feddag.names import in_prose, listing, name_key, nearest
from feddag.spec.definition import Definition
from feddag.spec.run import RunSpec
from feddag.tables.columns import UNDECLARED, specs_by_key
from feddag.tables.condition import Condition, is_date, is_word
from feddag.tables.labels import label_code, label_key
from feddag.tables.profile import ColumnProfile

NOTICED_SHARE = 0.5  # a variable that fewer rows than this hold is worth a notice
ORDINARY_REACH = 2.2  # times the quantiles at 2 SD: about as far as a site passes codes over


def tell_of_idle_sites(spec: RunSpec, sites: Sequence[SiteDescription], log: RunLog) -> None:
    """Refuse a run that `where` leaves with too few sites."""
    floors = Consortium.of(list(sites)).floors
    if not (idle := [site for site in sites if site.rows < floors.min_count]):
        return
    selected = any(site.recorded is not None for site in idle)
    need = f"{floors.min_count} {'eligible ' * selected}rows"
    if selected and not spec.exact:
        need = f"about {floors.min_count + MARGIN} eligible patients"
    names = listing((site.name for site in idle), len(idle))
    if selected and len(sites) - len(idle) < floors.min_partners:
        raise InputError(
            f"key 'where': too few patients are eligible at {names}. A run needs "
            f"{floors.min_partners} sites with {need} each; check the conditions, or widen them"
        )
    log.notice(
        f"Nothing was learned from {names}: a site needs {need} to take part. "
        + (
            "Check that `where` fits its coding."
            if selected
            else "It can take part once it has more rows."
        ),
        Gravity.MISTAKE if selected else Gravity.LOSS,
    )


def tell_of_definition(spec: RunSpec, sites: Sequence[SiteDescription], log: RunLog) -> None:
    """Formulas that a site cannot work out, and conditions that may not fit its coding."""
    lacking: dict[str, list[str]] = {}
    views: dict[str, dict[str, ColumnProfile]] = {}
    askers: dict[Condition, list[str]] = {}
    for site in sites:
        for column in site.columns:
            views.setdefault(name_key(column.name), {})[site.name] = column
        definition = Definition.of(spec, site.name)
        for name in definition.derive:
            if site.name not in views.get(name_key(name), {}):
                lacking.setdefault(name, []).append(site.name)
        for condition in dict.fromkeys(definition.where):
            made = name_key(condition.column) in definition.made  # so it names no level
            askers.setdefault(condition, []).extend([] if made else [site.name])
    unchecked = []
    for condition, names in askers.items():
        own = views.get(name_key(condition.column), {})
        hidden = all(view.look == "excluded" for view in own.values())
        if hidden and spec.epsilon:
            continue
        if condition.is_order or (hidden and spec.is_longitudinal):
            if hidden and not all(map(is_date, condition.constants)):
                unchecked.append(condition.column)
        elif condition.constants:
            _tell_of_constants(condition, names, own, hidden, log)
    if unchecked:
        log.notice(
            f"The check across sites does not see {listing(dict.fromkeys(unchecked))}, which only "
            "`where` uses. Another unit or a missing code there would select the wrong patients; "
            "`feddag describe` without `where`, `include` and `exclude` looks for those.",
            Gravity.REMARK,
        )
    if lacking:
        where = "; ".join(f"{name!r} at {listing(sites)}" for name, sites in lacking.items())
        log.notice(
            f"A column that a formula needs is absent, so there is no {where}. If the column has "
            "another name there, give that name as its `from`."
        )


def _tell_of_constants(
    condition: Condition,
    sites: Sequence[str],
    views: Mapping[str, ColumnProfile],
    hidden: bool,
    log: RunLog,
) -> None:
    """`sites` apply it to stored cells. A `hidden` column shows only labels that `where` names."""
    known = {label for view in views.values() for label in view.labels}
    words = {label_key(word): word for word in condition.constants}
    found = words.keys() & map(label_key, known)
    for key, word in words.items():
        if key in found or not (known or (hidden and is_word(word))):
            continue
        start = f"`where` names {word!r}, but no site has that often in {condition.column!r}"
        if hidden:
            log.notice(f"{start}. Check its spelling.", Gravity.MISTAKE)
        else:
            hint = f" Did you mean {near!r}?" if (near := nearest(word, known)) else ""
            log.notice(
                f"{start}, whose labels are {listing(sorted(known))}.{hint}",
                Gravity.MISTAKE if near else Gravity.LOSS,
            )
    without = [s for s in sites if s in views and found.isdisjoint(map(label_key, views[s].labels))]
    if found and without:
        named = listing(word for key, word in words.items() if key in found)
        outcome = "few rows or none" if condition.test == "in" else "nearly all rows"
        log.notice(
            f"At {listing(without)}, column {condition.column!r} seldom or never has {named}, "
            f"unlike other sites, so {outcome} meet that condition of `where`. If the site has "
            "other codes, recode them with `map`.",
            Gravity.MISTAKE,
        )


def record_left_out(reasons: Mapping[str, str], log: RunLog) -> None:
    """`reasons` complete "left out as ...", by column."""
    for reason in dict.fromkeys(reasons.values()):
        names = in_prose([name for name in reasons if reasons[name] == reason])
        log.record(f"Left out as {reason}: {names}.")


def tell_of_gaps(
    spec: RunSpec,
    layout: Layout,
    columns: Sequence[ColumnSummary],
    scale: Arrays,
    consortium: Consortium,
    log: RunLog,
) -> None:
    names = layout.names
    if bounded := [names[index] for index in np.flatnonzero(scale["bounded"])]:
        log.notice(
            f"Outliers, far beyond a site's other values, were bounded in {listing(bounded)}: "
            "each was capped, or replaced by the value that the rest of its row predicts. If "
            "they are codes for a missing value, such as 999, list those under `missing`."
        )
        log.record(f"Gross outliers were bounded in {in_prose(bounded)}.")
    if slipped := [names[index] for index in np.flatnonzero(scale["slipped"])]:
        log.notice(
            "A few rows were down-weighted or given no weight as multivariate outliers: their "
            f"values of {listing(slipped)} break a close relation between columns that holds in "
            "their site's other rows, as when a total is not the sum of its parts. Ask the sites "
            "to check these columns for errors of data entry."
        )
        log.record(f"Rows that broke a relation among {in_prose(slipped)} were down-weighted.")
    if layout.blur and spec.selects_or_derives:
        log.record(
            "Any gross outlier was bounded, and any row that broke a relation down-weighted."
        )
    if spec.analysis != "discover":
        return
    thin = list(compress(columns, layout.observed < NOTICED_SHARE))
    _tell_of_thin_columns(thin, layout, consortium, log)
    if pairs := [f"{names[i]} - {names[j]}" for i, j in layout.withheld]:
        log.notice(
            f"No edge was sought for {listing(pairs)}: too few sites hold both. To study such a "
            "pair, add a site that records both."
        )


def _tell_of_thin_columns(
    thin: Sequence[ColumnSummary], layout: Layout, consortium: Consortium, log: RunLog
) -> None:
    if not thin:
        return
    if len(thin) == 1:
        first = (
            f"Column {thin[0].name!r} has a value in {'about ' * (layout.blur > 0)}{thin[0].rows} "
            f"of {consortium.rows} rows, at {thin[0].sites} of {len(consortium.sites)} sites. Its"
        )
    else:
        ranked = sorted(thin, key=lambda column: column.rows)
        shares = [f"{each.name!r} ({each.rows / consortium.rows:.0%})" for each in ranked]
        first = (
            f"{len(thin)} columns have a value in under half of the rows: {in_prose(shares)}. Their"
        )
    log.notice(
        f"{first} edges rest on those rows alone, so weak ones will be missed, and they may not "
        "hold for the other patients. List under `exclude` what the study does not need."
    )


def tell_of_codes(spec: RunSpec, layout: Layout, consortium: Consortium, log: RunLog) -> None:
    """The sites do not say which codes they passed over, since that would tell who has them."""
    declared, ordinary = specs_by_key(spec.columns), []
    for index in np.flatnonzero(layout.levels == 0) if layout.blur else ():
        name, centre, scale = layout.names[index], layout.centre[index], layout.scale[index]
        low, high = centre + scale * ORDINARY_REACH * layout.quantiles[index, [0, -1]]
        codes = (*declared.get(name_key(name), UNDECLARED).missing, *spec.missing)
        numbers = dict.fromkeys(label_code(code) for code in codes)
        ordinary += [
            f"{name}={x:g}"
            for x in numbers
            if x is not None and low < x < high and (x > 0 or centre <= 0)
        ]
    if ordinary:
        log.notice(
            f"The missing codes {listing(ordinary)} lie among ordinary values, so they count only "
            f"at sites where {consortium.floors.min_count} patients have them. Check that they "
            "are not real measurements."
        )
