"""What a run found, in plain words and with its certainty. Every report opens with this."""

from collections import Counter
from collections.abc import Iterator, Sequence

from feddag.analyses.check.output import Checked
from feddag.analyses.describe.output import Described
from feddag.analyses.effect.output import ALL, Effect, Estimated
from feddag.findings import SURE, Edge, Pair, RunSummary, Summary
from feddag.names import count, in_prose, name_key
from feddag.report.certainty import ABSENCE, OUTDATED, fit_grade
from feddag.report.exploring import outcomes, ranking, strongest_first
from feddag.report.methods import who_took_part
from feddag.report.rendering import number

MOST_NAMED = 3
GAPPY = 0.2  # of a column's values missing
DIFFERING = 0.05  # the p below which groups are said to differ
APART = ("no-overlap", "poor-overlap")
_FITS = {
    None: "The graph's fit to the data could not be tested.",
    "well": "On the whole, the graph fits the data well.",
    "roughly": "The graph fits the data only roughly, so some links are missing or wrong.",
}
_BAD_FIT = "the graph fits the data badly: take it as a sketch, with links missing or wrong"


def warnings_of(summary: RunSummary) -> list[str]:
    outdated = isinstance(summary, Summary) and summary.fit is None and bool(summary.edges)
    return [OUTDATED] * outdated + list(summary.notices)


def graph_answer(summary: Summary) -> Iterator[str]:
    edges, grade = strongest_first(summary), fit_grade(summary)
    examined = count(len(summary.variables) - len(summary.unexamined), "variable")
    found = f"{len(edges):,} direct links (edges) were"
    found = {0: "No direct link (edge) was", 1: "1 direct link (edge) was"}.get(len(edges), found)
    start = f"{found} found among {examined}, in {who_took_part(summary)}"
    # A reader may stop after the first sentence, so the gravest doubt stands in it.
    yield start + (f", but {_BAD_FIT}." if grade == "badly" else ".")
    if faint := sum(edge.link is not None and edge.link < SURE for edge in edges):
        yield f"For {faint:,} of them, the chance of any link at all is under {SURE:.0%}."
    yield from _relations(summary, [edge for edge in edges if not summary.is_arithmetic(edge)])
    if arithmetic := sum(map(summary.is_arithmetic, edges)):
        formulas = [
            f"{name} is computed from {in_prose(inputs, 6)}"
            for name, inputs in summary.derived.items()
        ]
        yield f"{_some(arithmetic, 'edge')} only arithmetic{_named(formulas, 'Among them')}"
    yield from _without_edge(summary)
    yield from _outcomes(summary, edges)
    if summary.unexamined:
        yield f"Nothing is known of {in_prose(summary.unexamined, 8)}, which could not be examined."
    if summary.stop_reason == "round-limit" and summary.spec.get("strategy") != "search":
        yield "Training reached its last round before it converged; more may give another graph."
    if not summary.fit:
        yield f"This result does not say how sure its edges are. {ABSENCE}"
    else:
        yield ABSENCE if grade == "badly" else f"{_FITS[grade]} {ABSENCE}"


def _relations(summary: Summary, edges: Sequence[Edge]) -> Iterator[str]:
    def named(own: Sequence[Edge], verb: str) -> str:
        pairs = [f"{edge.cause} {verb} {edge.effect}" for edge in own]
        return _named(pairs, f"The {ranking(summary)}")

    tested = [edge for edge in edges if not edge.imposed]
    hidden = bool(summary.spec.get("hidden-causes"))
    if causes := [edge for edge in tested if edge.relation == "causes"]:
        sure = f"cause and effect, with a probability of {SURE:.0%} or more"
        sure += ", if nothing unrecorded causes two variables" * (not hidden)
        yield f"{_some(len(causes), 'edge')} {sure}" + named(causes, "acts on")
    elif tested and summary.fit:
        yield f"No link that was tested has the {SURE:.0%} probability needed to call it a cause."
    if doubted := [edge for edge in tested if edge.relation == "causes-or-confounded"]:
        doubt = "something unrecorded could explain the link" if hidden else "the link is not sure"
        start = f"For {count(len(doubted), 'edge')}, the reverse direction is unlikely (5% at most)"
        yield f"{start}, but {doubt}" + named(doubted, "may act on")
    if directed := [edge for edge in tested if edge.oriented and not edge.relation]:
        yield f"{_some(len(directed), 'edge')} directed" + named(directed, "points to")
    if unsettled := [edge for edge in tested if not edge.oriented]:
        start = f"For {count(len(unsettled), 'edge')}, either variable may cause the other"
        start += ", or something unrecorded may cause both" * hidden
        yield start + named(unsettled, "with")
    if imposed := [edge for edge in edges if edge.imposed]:
        start = f"{_some(len(imposed), 'edge')} there on request, and untested"
        yield start + named(imposed, "acts on")


def _without_edge(summary: Summary) -> Iterator[str]:
    sure = f"linked with a probability of {SURE:.0%} or more, though the graph has no such edge"
    for pairs, words in (
        (summary.confounded, "probably linked only by something unrecorded"),
        (summary.omitted, sure),
    ):
        if pairs:
            named = _named([f"{pair.a} with {pair.b}" for pair in pairs], "Among them")
            yield f"{_some(len(pairs), 'other pair')} {words}{named}"


def _outcomes(summary: Summary, edges: Sequence[Edge]) -> Iterator[str]:
    def partners(name: str, links: Sequence[Edge | Pair]) -> str:
        ends = [own[:2] for own in links if name in own[:2]]
        return in_prose([b if a == name else a for a, b in ends], 6)

    for name in outcomes(summary):
        if name in summary.variables and name not in summary.unexamined:
            joined = partners(name, edges)
            others = partners(name, summary.confounded + summary.omitted)
            found = f"an edge with {joined}" if joined else "no edge"
            probable = f" It is probably linked with {others}{' too' * bool(joined)}."
            yield f"In the last tier, {name} has {found}." + probable * bool(others)


def _named(items: Sequence[str], lead: str) -> str:
    """The end of a sentence. `lead` says which are named, where not all can be."""
    return f". {lead}" * (len(items) > MOST_NAMED) + f": {'; '.join(items[:MOST_NAMED])}."


def _some(amount: int, noun: str) -> str:
    return f"{count(amount, noun)} {'is' if amount == 1 else 'are'}"


def cohort_answer(summary: RunSummary, output: Described) -> Iterator[str]:
    flow, about = output.flow, "about " * bool(output.flow.error)
    sites = count(sum(not site.idle for site in summary.sites), "site")
    rows = count(flow.analysed, "row" if flow.subjects else "patient")
    subjects = f" from {about}{count(flow.subjects, 'patient')}" if flow.subjects else ""
    recorded = f", of {flow.recorded:,} recorded" * (flow.recorded != flow.analysed)
    yield f"The cohort has {about}{rows}{subjects} at {sites}{recorded}."
    sizes = ((name, f"{'about ' * summary.has_noise}{n:,}") for name, n in output.groups.items())
    if groups := [f"{name} ({size})" for name, size in sizes if name != ALL]:
        yield f"By {output.by}, the groups are {in_prose(groups)}."
    missing = Counter({row.variable: row.missing for row in output.table if row.group == ALL})
    if gappy := [f"{name} ({share:.0%})" for name, share in missing.most_common() if share > GAPPY]:
        yield f"Over {GAPPY:.0%} of the values are missing in {in_prose(gappy, 5)}."
    if output.differences:
        yield (
            f"The comparison of the sites found {count(len(output.differences), 'difference')} "
            "to ask them about before any other analysis."
        )
    elif len(summary.sites) > 1:
        yield "No unit, coding or missing code was found to differ between the sites."
    if summary.has_noise:
        yield "The figures carry a little noise to hide single patients; Table 1 gives its size."


def check_answer(output: Checked) -> Iterator[str]:
    lead = {
        True: "The diagram agrees with the data, as far as they can test it.",
        False: "The diagram does not agree with the data: a link is missing or wrong.",
        None: "These data cannot tell whether the diagram holds.",
    }
    yield from (lead[output.holds], output.verdict)
    if output.holds:
        yield "That does not prove it: other diagrams, some with arrows reversed, may fit as well."
    elif output.holds is False:
        yield "A true diagram fails this check one time in 20 at most, if the tests' models hold."


def effect_answer(summary: RunSummary, output: Estimated) -> Iterator[str]:
    if not (leading := output.leading):
        yield output.verdict
        return
    randomised = name_key(output.exposure) in map(name_key, summary.spec.get("randomised", ()))
    whole = [effect for effect in output.effects if effect.group == ALL]
    # A reader may stop after the first sentence, so the gravest doubt stands in it.
    doubts = {
        "As an association, and not an effect: for": output.identified is False,
        "In doubt, as the arms hardly overlap: for": any(e.fault in APART for e in whole),
        "With no allowance but for site: for": not output.adjusted and not randomised,
    }
    lead = next((words for words, holds in doubts.items() if holds), "For")
    yield from (f"{lead} {_in_words(output, effect)}" for effect in leading)
    for own in whole:
        if (own.measure, own.method) == ("risk-difference", leading[0].method) and not own.fault:
            estimate, low, high = (
                f"{number(100 * abs(x))} {'fewer' if x < 0 else 'more'}" for x in _figures(own)
            )
            yield f"Of 100 patients, that is {estimate} ({low} to {high})."
    yield from (_certainty(output.exposure, leading), output.verdict)
    if output.identified is not False and not randomised:
        adjusted = in_prose(["site", *output.adjusted], 6)
        yield (
            f"This is an effect only if {output.exposure} comes first in time, and nothing causes "
            f"both other than {adjusted}."
        )
    if output.by:
        yield _between_groups(output)


def _between_groups(output: Estimated) -> str:
    """Only the leading estimates count: one of many tests is often small by chance."""
    leading = {(effect.measure, effect.method) for effect in output.leading}
    tests = [test for test in output.subgroups if (test.measure, test.method) in leading]
    groups = f"between the groups of {output.by}"
    if not tests:
        return f"Whether this estimate differs {groups} could not be tested."
    if min(test.p for test in tests) * len(tests) < DIFFERING:  # Bonferroni, over the contrasts
        return f"It differs {groups}, by more than chance is likely to explain."
    return f"No difference {groups} was shown, which is no proof that there is none."


def _figures(effect: Effect) -> list[float]:
    return [figure or 0.0 for figure in (effect.estimate, effect.low, effect.high)]


def _in_words(output: Estimated, effect: Effect) -> str:
    """Such as "rx yes vs no, the risk of died = 1 is 20% lower (95% interval: ...)"."""
    per_unit = effect.contrast == "per unit"
    given = (
        f"each unit more of {output.exposure}"
        if per_unit
        else f"{output.exposure} {effect.contrast}"
    )
    estimate, low, high = (_change(effect, x) for x in _figures(effect))
    relative = " in relative terms" * (effect.measure == "risk-ratio" and "%" in estimate)
    quantity = effect.measure.partition("-")[0]
    verb = "are" if quantity == "odds" else "is"
    return (
        f"{given}, the {quantity} of {output.event or output.outcome} "
        f"{verb} {estimate}{relative} (95% interval: {low} to {high})."
    )


def _change(effect: Effect, figure: float) -> str:
    if effect.is_ratio and figure >= 2:
        return f"{number(figure)} times as high"
    change = 100 * (figure - 1) if effect.is_ratio else figure
    return f"{number(abs(change))}{'%' * effect.is_ratio} {'lower' if change < 0 else 'higher'}"


def _certainty(exposure: str, leading: Sequence[Effect]) -> str:
    clear = [e for e in leading if not (e.low or 0) <= float(e.is_ratio) <= (e.high or 0)]
    if not clear:
        return "The data also fit no difference at all, which is no proof that there is none."
    which = f"For {exposure} {in_prose([e.contrast for e in clear])}, chance"
    return f"{'Chance' if clear == list(leading) else which} alone is unlikely to explain that."
