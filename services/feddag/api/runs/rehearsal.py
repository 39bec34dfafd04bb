"""An effect's covariates or a diagram to check, tried on the spec's own names before the queue.

The rules are the analyses' own. In one process they apply at once, so only a hub, where the run
would first wait its turn, has need of this.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from feddag.errors import InputError
from feddag.graph.patterns import are_distinct
from feddag.names import name_key
from feddag.spec.causal_rules import drawn_diagram
from feddag.spec.mistakes import Mistake, mistake
from feddag.spec.run import RunSpec
from feddag.tables.formula import Formula

# An analysis matches each required edge against all names. Beyond these, the run itself judges.
MOST_NAMES = 2000
MOST_REQUIRED = 100
# Without one of these, which is wrong in itself, the question would be another.
RESTS_ON = ("exposure", "outcome", "adjust", "dag", "dag-path", "randomised", "columns", "at")


def rehearse(spec: RunSpec) -> Iterator[Mistake]:
    for key, reason in _objections(spec):
        diagram = drawn_diagram(spec)  # The tiers overrule one that was learned.
        yield mistake(key, reason, *RESTS_ON, *["tiers"] * bool(diagram and diagram.learned))


def _objections(spec: RunSpec) -> Iterator[tuple[str, str]]:
    if spec.analysis not in ("effect", "check") or len(spec.required) > MOST_REQUIRED:
        return
    names = [name for name in _names(spec) if name != "*"]
    # What a wildcard stands for is unknown until the sites are asked.
    if len(names) > MOST_NAMES or any("*" in name for name in names) or not are_distinct(names):
        return
    columns = tuple({name_key(name): name for name in names}.values())
    bare = spec.model_copy(update={"by": None, "adjust": None if spec.adjust is None else ()})
    if reason := _objection(bare, columns):
        yield "tiers" if spec.tiers and "diagram" not in reason else "dag", reason
    elif spec.analysis == "effect":
        if spec.by and (reason := _objection(bare.model_copy(update={"by": spec.by}), columns)):
            yield "by", reason
        yield from (("adjust", why) for why in _among(spec.adjust or (), bare, columns))


def _among(covariates: Sequence[str], bare: RunSpec, columns: tuple[str, ...]) -> Iterator[str]:
    """The analysis names only the first bad covariate. Halving the list finds the others."""
    if covariates and (why := _objection(bare.model_copy(update={"adjust": covariates}), columns)):
        if half := len(covariates) // 2:
            yield from _among(covariates[:half], bare, columns)
            yield from _among(covariates[half:], bare, columns)
        else:
            yield why


def _objection(spec: RunSpec, columns: tuple[str, ...]) -> str | None:
    from feddag.analyses.check.analysis import diagrams_of
    from feddag.analyses.effect.covariates import Adjustment
    from feddag.analyses.question import Question

    listed = (*(spec.include or columns), *spec.named_columns, *spec.events)
    used = set(map(name_key, listed)) - set(map(name_key, spec.exclude))
    question = Question(spec, columns, frozenset(c for c in columns if name_key(c) not in used))
    try:
        if spec.analysis == "check":
            diagrams_of(question)
        elif ends := question.ends:
            Adjustment(question, *ends).check()
    except InputError as error:
        return str(error)
    return None


def _names(spec: RunSpec) -> Iterator[str]:
    diagram = drawn_diagram(spec)
    formulas = (text for keys in spec.scopes for text in keys.derive.values())
    return chain(
        *(*spec.tiers, *spec.required, spec.no_causes or (), spec.randomised),
        diagram.recorded if diagram else (),
        *(Formula.parse(text).columns for text in formulas),
        *(spec.declared, spec.events, spec.named_columns),
    )
