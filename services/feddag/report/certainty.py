"""How sure a graph is, in words, for the terminal, the report and its methods paragraph."""

import json
from collections import Counter
from typing import get_args

from feddag.findings import Relation, Summary
from feddag.models.priors import HOPELESS_MISFIT
from feddag.names import count, listing, name_key

MOST_NAMED = 8
GOOD_FIT = 1.5  # the misfit of most simulations in which the model holds is less
OUTDATED = (
    "This result is from release 0.2.0, which did not allow for hidden causes. On real data its "
    "directions are often wrong: run the study again."
)
ABSENCE = "A missing edge is no proof of no effect."


def little_settled(summary: Summary) -> str | None:
    """What a reader must know first, if most directions are open."""
    if summary.fit is None:
        return OUTDATED if summary.edges else None
    open_ = [edge for edge in summary.edges if not edge.oriented]
    if 2 * len(open_) <= len(summary.edges):
        return None
    start = f"The direction of {len(open_):,} of {count(len(summary.edges), 'edge')} is open."
    ends = Counter(name for edge in open_ for name in edge[:2])
    if summary.tiers:
        named = listing(name for name, _ in ends.most_common())
        return f"{start} A finer order in time for {named}, in `tiers`, would settle more."
    # The names that a wildcard would misread stay under "*".
    names = [name for name, _ in ends.most_common(MOST_NAMED) if "*" not in name]
    tiers = json.dumps([[], [*sorted(names, key=name_key), "*"], []], ensure_ascii=False)
    return (
        f"{start} Observational data alone seldom show which way an effect runs, but the order in "
        "time does. In a spec, start from this line, and move the earliest variables "
        "to the first list and the outcomes to the last (* stands for all other columns): "
        f"`tiers = {tiers}`"
    )


def relations(summary: Summary) -> str:
    """Such as "causes: 2, causes-or-confounded: 1, open: 5"."""
    found = Counter(edge.relation for edge in summary.edges)
    return ", ".join(f"{name}: {found[name]:,}" for name in get_args(Relation))


def fit_grade(summary: Summary) -> str | None:
    if not summary.fit or (misfit := summary.fit.misfit) is None:
        return None
    return "well" if misfit < GOOD_FIT else "roughly" if misfit < HOPELESS_MISFIT else "badly"


def fit_sentence(summary: Summary) -> str:
    if not (fit := summary.fit) or not (verdict := fit_grade(summary)):
        if summary.model.get("mechanisms") == "per-site":
            return "The graph's fit could not be tested, since effects were fitted for each site."
        return "The graph implies no independence by which its fit could be tested."
    poor = (
        f" For {count(len(fit.poor), 'variable')} the local fit is so poor that the data decide no "
        "direction between them."
    )
    return (
        f"The graph fits {verdict}: its misfit (chi-square per degree of freedom) is "
        f"{fit.misfit:.1f} over {count(fit.tests, 'implied independence')}, where a true graph "
        f"has about 1." + poor * (len(fit.poor) > 1)
    )


def method_sentences(summary: Summary) -> list[str]:
    if summary.fit is None:
        unoriented = sum(not edge.oriented for edge in summary.edges)
        return [
            f"The direction of {unoriented:,} of {count(len(summary.edges), 'edge')} could not be "
            "settled, and is reported as open."
        ] * bool(unoriented)
    hidden = ", a hidden common cause" if summary.spec.get("hidden-causes") else ""
    return [
        f"Each edge was weighed against its reverse{hidden} and no link, by Markov chain Monte "
        "Carlo over graphs, with the evidence divided by the local misfit.",
        fit_sentence(summary),
        "An edge was oriented if its reverse had a probability of 5% or less, and called a cause "
        "if an effect had one of 90% or more.",
        f"The edges by relation were {relations(summary)}.",
    ]
