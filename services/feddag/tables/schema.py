"""Agree on one list of variables from what the sites say about their columns."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pydantic import BaseModel, ConfigDict, Field

from feddag.errors import InputError
from feddag.names import listing, name_key, nearest_hint
from feddag.tables.columns import UNDECLARED, ColumnSpec, Kind, specs_by_key
from feddag.tables.labels import BLANK, label_key, label_number, label_text, sorted_labels
from feddag.tables.limits import MAX_LEVELS, check_site_count, check_size
from feddag.tables.markers import is_marker
from feddag.tables.profile import MAX_CODES, ColumnProfile, Look

Views = dict[str, ColumnProfile]  # One column, as each site that has it sees it.

MOST_LISTED = 30
_FLAGS = (("0", "1"), ("false", "true"), ("False", "True"), ("FALSE", "TRUE"))
_LEFT_OUT: dict[Look, str] = {"date": "dates", "identifier": "identifiers", "text": "free text"}
_UNNAMED, _UNREADABLE, _UNLIKE = "too rare", "unreadable", "coded differently across sites"


class Variable(BaseModel):
    """A column as the run models it. A discrete value is coded by its place in `levels`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    event: "Variable | None" = None
    """For a time to event: at this column's last level the event was seen, else it is censored."""
    merged: tuple[tuple[str, int], ...] = ()
    """Rare labels, each with the level that it counts as."""
    rest: int | None = None
    """The level of any other label, which is else missing."""
    nearest: bool = False
    """Any other number counts as the nearest level."""
    was_discrete: bool = False
    """A number that stands for levels, less each subject's baseline."""
    edition: int = Field(default=0, ge=0, lt=2**63)
    """Changes with the rows that hold it, at any site."""


class Schema(BaseModel):
    """The run's variables, and what the user should know about how they were chosen."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    variables: tuple[Variable, ...]
    notices: tuple[str, ...] = ()
    left_out: dict[str, str] = {}
    """Why each column that was wanted is no variable, to follow "left out as"."""


def align(
    profiles: Mapping[str, Sequence[ColumnProfile]],
    declared: Mapping[str, ColumnSpec],
    exclude: Collection[str],
    lenient: bool = False,
) -> Schema:
    """Match the sites' columns by name, and settle each one's kind and levels.

    If `lenient`, a column on which the sites disagree is left out, and one variable is enough.
    """
    check_site_count(len(profiles))
    columns: dict[str, Views] = {}
    for site, site_columns in profiles.items():
        for column in site_columns:
            columns.setdefault(name_key(column.name), {})[site] = column
    check_size("The sites' joint table", 0, len(columns))
    _check_names(columns, "columns", declared)
    _check_names(columns, "exclude", exclude)

    specs, excluded = specs_by_key(declared), {name_key(name) for name in exclude}
    variables, notices, mistakes = [], [], []
    reasons: dict[str, tuple[str, list[str]]] = {}
    for key, views in columns.items():
        spec = specs.get(key, UNDECLARED)
        if key in excluded or all(view.look == "excluded" for view in views.values()):
            continue
        try:
            if reason := _reason_to_leave_out(views, spec):
                reasons[_name(views)] = reason
                continue
            variable = variable_of(views, spec)
        except InputError as error:
            mistakes.append(str(error))
            reasons[_name(views)] = _UNLIKE, []
            continue
        edition = {"edition": sum(view.edition for view in views.values())}
        variables.append(variable.model_copy(update=edition))
        if spec.levels and len(variable.levels) > len(spec.levels):
            notices.append(
                f"Column {variable.name!r} has labels beyond its declared `levels`, and is "
                f"modelled with {listing(variable.levels, MAX_LEVELS)}. `map` can recode them."
            )
    if mistakes and not lenient:
        raise InputError(" ".join(mistakes))
    notices = [*notices, *_left_out(reasons)]
    variables = with_events(variables, specs)
    if len(variables) < 2 - lenient:
        found = f"only {variables[0].name!r}" if variables else "none"
        needed = "A table needs a variable" if lenient else "A graph needs two variables"
        problem = f"{needed}, and {listing(profiles)} gave {found}."
        raise InputError(" ".join([problem, *mistakes, *notices]))
    used = [columns[name_key(variable.name)] for variable in variables]
    if not lenient:
        _check_overlap(profiles, used)
    notices += [*(mistakes if lenient else _near_twins(used)), *_doubtful_levels(variables, specs)]
    left_out = {name: reason for name, (reason, _) in reasons.items()}
    return Schema(variables=tuple(variables), notices=tuple(notices), left_out=left_out)


def with_both_codes(variable: Variable) -> Variable:
    """0 and 1 are nobody's secret, so the rarer need not be named by a site, or declared."""
    for levels in _FLAGS:
        if len(variable.levels) == 1 and variable.levels[0] in levels:
            return variable.model_copy(update={"levels": levels})
    return variable


def says_which_is_more(levels: Sequence[str]) -> bool:
    """Whether two levels are numbers, or no and yes."""
    keys = tuple(map(label_key, levels))
    return keys in (("no", "yes"), ("n", "y")) or all(label_number(key) is not None for key in keys)


def with_events(variables: list[Variable], specs: Mapping[str, ColumnSpec]) -> list[Variable]:
    """Make one variable of each time and its event."""
    by_key = {name_key(variable.name): variable for variable in variables}
    joined = dict(by_key)
    for key, time in by_key.items():
        if (name := specs.get(key, UNDECLARED).event) is None:
            continue
        event = by_key.get(name_key(name))
        event = event and with_both_codes(event)
        if event is None or len(event.levels) != 2:
            found = f", not {listing(event.levels)}" if event and event.levels else ""
            hint = "" if event else nearest_hint(name, [v.name for v in variables])
            raise InputError(
                f"The event of {time.name!r} must be a column of the run with two levels, and "
                f"{name!r} is none. Declare its `levels` as censored, then event{found}.{hint}"
            )
        if (
            not says_which_is_more(event.levels)
            and not specs.get(name_key(name), UNDECLARED).levels
        ):
            raise InputError(
                f"Which of {listing(event.levels)} in {event.name!r} is the event of "
                f"{time.name!r}? Declare its `levels`: first the one for a censored time, then "
                "the event."
            )
        joined[key] = time.model_copy(update={"event": event})
        joined.pop(name_key(name), None)
    return list(joined.values())


def _name(views: Views) -> str:
    return next(iter(views.values())).name


def _sites(views: Views, *looks: Look) -> list[str]:
    return [site for site, view in views.items() if view.look in looks]


def _check_names(columns: Mapping[str, Views], key: str, names: Iterable[str]) -> None:
    for name in names:
        if name_key(name) not in columns:
            hint = nearest_hint(name, [_name(views) for views in columns.values()])
            raise InputError(f"`{key}` names {name!r}, but no site has that column.{hint}")


def _check_overlap(profiles: Mapping[str, Sequence[ColumnProfile]], used: list[Views]) -> None:
    sharing = {site for views in used if len(views) > 1 for site in views}
    alone = [site for site in profiles if site not in sharing]
    if alone and len(profiles) > 1:
        site = alone[-1]
        other = next(name for name in profiles if name != site)
        raise InputError(
            f"Site {site!r} has no column in common with the other sites. Its header has "
            f"{listing(column.name for column in profiles[site])}, while {other!r} has "
            f"{listing(column.name for column in profiles[other])}."
        )


def _near_twins(used: list[Views]) -> Iterator[str]:
    """Point out names such as BloodPressure and blood_pressure that no site has together."""
    earlier: dict[str, Views] = {}
    for views in used:
        twin = earlier.setdefault("".join(filter(str.isalnum, name_key(_name(views)))), views)
        if twin.keys().isdisjoint(views):
            yield (
                f"{_name(twin)!r} at {listing(twin)} and {_name(views)!r} at {listing(views)} are "
                "taken as two variables. If they are one, set `from` for the sites of one."
            )


def _doubtful_levels(variables: list[Variable], specs: Mapping[str, ColumnSpec]) -> Iterator[str]:
    """Point out where a blank may be an answer, and where a word may be a gap."""
    found = [v for v in variables if not specs.get(name_key(v.name), UNDECLARED).levels]
    if lone := [v for v in found if len(v.levels) == 1 and _may_be_a_tick(v.levels[0])]:
        yield (
            f"Only one label was found in {listing(v.name for v in lone)}, and blank cells count "
            "as missing. Where a blank means 'no', as for a checkbox, declare it: "
            f'`levels = ["{BLANK}", "{lone[0].levels[0]}"]` for {lone[0].name!r}.'
        )
    if words := [
        f"{variable.name}={level}"
        for variable in found
        if 2 * sum(map(_is_code, variable.levels)) > len(variable.levels)
        for level in variable.levels
        if not _is_code(level) and not any(map(str.isdigit, level))
    ]:
        yield (
            f"Words among numeric codes are modelled as levels: {listing(words)}. If one means "
            "'not recorded', list it under the column's `missing`."
        )


def _may_be_a_tick(label: str) -> bool:
    key = label_key(label)
    return key == "1" or not (_is_code(label) or re.match(r"(0|no?)(\b|_)", key))


def _reason_to_leave_out(views: Views, spec: ColumnSpec) -> tuple[str, list[str]] | None:
    """The reason, and the sites at which it holds unless that is all."""
    if _sites(views, "text") and _sites(views, "continuous", "codes"):
        raise _numbers_and_words(views, _sites(views, "text"))
    if sites := _sites(views, "mixed"):
        return _UNREADABLE, sites
    for look, content in _LEFT_OUT.items():
        if sites := _sites(views, look):
            return content, sites * (len(sites) < len(views))
    numbers = _sites(views, "continuous", "codes", "unclear")
    unnamed = not spec.levels and not any(view.labels for view in views.values())
    if unnamed and (spec.discrete or (_sites(views, "labels") and not numbers)):
        return _UNNAMED, []
    return None


def _left_out(reasons: Mapping[str, tuple[str, list[str]]]) -> Iterator[str]:
    """One notice for all the columns of one kind."""
    for kind in dict.fromkeys(reason for reason, _ in reasons.values() if reason != _UNLIKE):
        own = {name: sites for name, (reason, sites) in reasons.items() if reason == kind}
        sites = dict.fromkeys(site for each in own.values() for site in each)
        where, it = f" at {listing(sites)}" * bool(sites), "it" if len(own) == 1 else "each"
        why = {
            _UNNAMED: f"no site has enough rows of any one label of {it} to name it. Declare its "
            "`levels` to use it.",
            _UNREADABLE: f"{it} has cells that do not fit it{where}, such as text among numbers. "
            "List them under `missing`, or recode them with `map`; `feddag site check` or "
            "`feddag discover` on the site's file names the first.",
        }.get(
            kind,
            f"{it} seems to hold {kind}{where}. To analyse such a column, declare its `levels`, "
            "or for numbers the kind `continuous`.",
        )
        subject = "Column {} is" if len(own) == 1 else "Columns {} are"
        yield f"{subject.format(listing(own, MOST_LISTED))} left out: {why}"


def _numbers_and_words(views: Views, word_sites: list[str]) -> InputError:
    return InputError(
        f"Column {_name(views)!r} holds numbers at "
        f"{listing(_sites(views, 'continuous', 'codes', 'unclear'))} but words at "
        f"{listing(word_sites)}. Code it the same way at every site, with `map` or `cuts`, "
        "or exclude it. `feddag describe` proposes the lines."
    )


def variable_of(views: Views, spec: ColumnSpec) -> Variable:
    name = _name(views)
    if spec.numeric:
        return Variable(name=name, kind=spec.kind or "continuous")
    if _sites(views, "continuous", "codes", "unclear"):
        views = _agree_on_numbers(views, spec)
    named = sorted_labels(label for view in views.values() for label in view.labels)
    if not spec.discrete and not _sites(views, "labels") and not _are_codes(views, named):
        return Variable(name=name, kind="continuous")
    levels = _levels(name, named, spec)
    return Variable(
        name=name,
        kind=spec.kind or ("binary" if len(levels) <= 2 else "categorical"),
        levels=levels,
    )


def _agree_on_numbers(views: Views, spec: ColumnSpec) -> Views:
    """Refuse words where other sites have numbers, and set aside sites with only markers."""
    if spec.levels:
        return views
    views = {
        site: view
        for site, view in views.items()
        if not (view.labels and all(map(is_marker, view.labels)))
    }
    coded = not _sites(views, "continuous")
    words = [
        site
        for site in _sites(views, "labels")
        if not (coded and any(map(_is_code, views[site].labels)))
    ]
    if words:
        raise _numbers_and_words(views, words)
    return views


def _is_code(label: str) -> bool:
    return label_number(label_key(label)) is not None


def _are_codes(views: Views, named: Sequence[str]) -> bool:
    if _sites(views, "continuous") or not 0 < len(named) <= MAX_CODES:
        return False
    # A site that holds the column constant cannot speak for one that has too few rows to tell.
    return not _sites(views, "unclear") or any(len(view.labels) > 1 for view in views.values())


def _levels(name: str, named: Sequence[str], spec: ColumnSpec) -> tuple[str, ...]:
    declared = tuple(label_text(level) for level in spec.levels or ())
    keys = {label_key(level) for level in declared}
    extra = tuple(label for label in named if label_key(label) not in keys)
    levels = declared + extra
    in_order = declared == sorted_labels(declared)
    if in_order and all(label_number(level) is not None for level in levels):
        levels = sorted_labels(levels)
    elif extra and spec.kind == "ordinal":
        raise InputError(
            f"Column {name!r} is ordinal, but the order of {listing(extra)} is not known. "
            "List all its `levels`, lowest first."
        )
    most = 2 if spec.kind == "binary" else MAX_LEVELS
    if len(levels) > most:
        raise InputError(
            f"Column {name!r} has {len(levels)} levels ({listing(levels)}), and a "
            f"{spec.kind or 'discrete'} column has at most {most}. Merge levels, list some "
            "under `missing`, or exclude the column."
        )
    return levels
