"""The best graphs that one set of moments allows, with lines and with curves."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from feddag.analyses.discover.search.bends import Bends, find_bends
from feddag.analyses.discover.search.orders import MAX_TURNS, OrderSearch, strongest
from feddag.errors import InputError
from feddag.graph.dag import is_dag
from feddag.graph.knowledge import Knowledge
from feddag.models.derived import Derived, precision_of
from feddag.models.families import MAX_PARENTS, Dag, from_matrix, plus, to_matrix
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled
from feddag.models.priors import CHANCE, REPEATED

HINTS = 12  # per variable: about the size of a Markov blanket in a sparse graph
QUICK_TURNS = 3


class Graphs:
    """Each search is made when it is first needed."""

    def __init__(
        self,
        pooled: Pooled,
        rules: Knowledge,
        near: "Graphs | None" = None,
        moments: GramScore | None = None,
        derived: Derived | None = None,
    ) -> None:
        """With `near`, its linear graph is only adapted. `moments` replaces the pooled score."""
        self.pooled, self.study, self.rules = pooled, pooled.study, rules
        self.derived = derived or {}
        self.additive = pooled.blocks.additive
        self._near, self._moments = near, moments

    @property
    def is_thorough(self) -> bool:
        return self._near is None

    @cached_property
    def plain(self) -> np.ndarray:
        """Marks the numbers whose curves and noise may settle a direction."""
        plain = self.additive & (self.study.layout.design_effects.diagonal() < REPEATED)
        plain[list(self.derived)] = False
        return np.asarray(plain)

    @cached_property
    def given(self) -> GramScore:
        """The score of the moments, before any curve is ruled in or out."""
        return self._moments or self.pooled.score

    @cached_property
    def lines(self) -> GramScore:
        return self.given.linear()

    @cached_property
    def linear(self) -> Dag:
        required = from_matrix(self.rules.required)
        for family in enumerate(required):
            if len(family[1]) > MAX_PARENTS or (
                family[1] and np.isinf(self.lines.scores([family]))
            ):
                name = self.study.layout.names[family[0]]
                raise InputError(f"{name!r} has too many required causes")
        start, turns = (self._near.linear, QUICK_TURNS) if self._near else (required, MAX_TURNS)
        search = OrderSearch(self.lines, self.rules, self.study.spec.seed)
        hints = _blanket_hints(self.lines)
        dag = search.over_all(start, hints, turns)
        if (simpler := _with_single_terms(self.lines, self.rules, self.derived, dag)) != dag:
            dag = min(dag, search.over_all(simpler, hints, QUICK_TURNS), key=self.lines.total)
        return dag

    @cached_property
    def bends(self) -> Bends:
        flexible = self.pooled.blocks.flexible
        bends = find_bends(self.given, self.rules, self.linear, flexible, self.additive)
        return replace(bends, curved=flexible) if self.study.spec.form == "nonlinear" else bends

    @property
    def curved(self) -> np.ndarray:
        return self.bends.curved

    @cached_property
    def score(self) -> GramScore:
        """The additive score. Where no curve is allowed, the lines give the same sooner."""
        allowed = self.bends.pairs | np.outer(self.bends.curved, self.pooled.blocks.flexible)
        return self.given.with_curves(allowed) if allowed.any() else self.lines

    @cached_property
    def first(self) -> Dag:
        """The linear graph, mended by the few curves of its mostly linear parts."""
        pairs = self.bends.pairs & ~self.bends.curved[:, None]
        return (
            self._improved(self.given.with_curves(pairs), self.linear, QUICK_TURNS)
            if pairs.any()
            else self.linear
        )

    @cached_property
    def best(self) -> Dag:
        """With the mostly curved parts searched anew, which takes longer."""
        return self._improved(self.score, self.first) if self.bends.curved.any() else self.first

    def best_beside(self, apart: np.ndarray) -> Dag:
        """The best graph in which the children marked `apart` have only their required parents."""
        if not apart.any():
            return self.best
        rules = self.shortlist()
        rules = replace(rules, forbidden=rules.forbidden | (apart & ~rules.required))
        dag = from_matrix(to_matrix(self.first) & ~(apart & ~rules.required))
        if not (self.bends.curved & ~apart).any():
            return dag
        return OrderSearch(self.score, rules, self.study.spec.seed).over_all(dag, self.bends.linked)

    def _improved(self, score: GramScore, dag: Dag, turns: int = MAX_TURNS) -> Dag:
        search = OrderSearch(score, self.shortlist(), self.study.spec.seed)
        return search.over_all(dag, self.bends.linked, turns)

    def shortlist(self, further: np.ndarray | bool = False) -> Knowledge:
        """The rules, with edges only where the screen, or `further` evidence, has seen a link.

        Between other numbers than those with additive noise, what a richer model gains one way
        round is no ground for a direction, and so none for the edges that would make room for it.
        """
        curved = np.outer(self.bends.curved, self.pooled.blocks.flexible)
        seen = self.bends.linked | np.outer(self.additive, self.additive) | curved | further
        return replace(self.rules, forbidden=self.rules.forbidden | ~(seen | seen.T))


def _with_single_terms(lines: GramScore, rules: Knowledge, derived: Derived, dag: Dag) -> Dag:
    """Where a variable is linked to several terms of a formula, let the best one be its cause.

    The inputs together explain as much as the derived column, so no single step leads there.
    """
    for variable, inputs in derived.items():
        terms, edges = [variable, *inputs], to_matrix(dag)
        for other in np.flatnonzero((edges | edges.T)[terms].sum(axis=0) > 1).tolist():
            trial = to_matrix(dag)
            trial[terms, other] = trial[other, terms] = False
            rest = from_matrix(trial)[other]
            scores = lines.scores([(other, plus(rest, term)) for term in terms])
            best = terms[int(np.where(rules.forbidden[terms, other], np.inf, scores).argmin())]
            trial[best, other] = True
            obeys = not (trial & rules.forbidden).any() and not (rules.required & ~trial).any()
            if other not in terms and obeys and is_dag(trial):
                dag = from_matrix(trial)
    return dag


def _blanket_hints(lines: GramScore) -> np.ndarray:
    """Mark the pairs that stay most clearly related given all other variables."""
    precision, start = precision_of(lines.scorer.gram), lines.scorer.start
    evidence = lines.scorer.rows * precision**2 / np.outer(*[np.diag(precision)] * 2)
    evidence = np.maximum.reduceat(np.maximum.reduceat(evidence, start), start, axis=1)
    np.fill_diagonal(evidence, 0)
    return strongest(np.where(evidence > CHANCE**2, evidence, -np.inf), HINTS)
