"""Causes that act jointly: moments of products of each child's likeliest parents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, groupby
from typing import ClassVar

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Dag, Families, Family, Parents
from feddag.analyses.discover.search.kernel_scores import entry
from feddag.analyses.discover.search.modifiers import modifier_gains
from feddag.analyses.discover.search.moments import square, triangle
from feddag.analyses.discover.search.refinement import Evidence, pools
from feddag.analyses.discover.search.scoring import GramScore, in_parallel
from feddag.analyses.discover.search.site_queries import OverFamilies
from feddag.cohort.study import Study
from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, SiteData

POOL_SIZE = 8
CHUNK_ROWS = 1024  # one pool's columns then stay in the processor's cache
MOST_IN_PRODUCTS = 9
MOST_IN_TRIPLES = 6
# The harmonics that a pair or a triple multiplies. They follow the ranks, so only the product of
# the values themselves, harmonic 0, can follow long tails.
TERMS = {2: ((0, 0), (1, 1), (1, 2), (2, 1), (2, 2)), 3: ((1, 1, 1),)}
# Prior variances of the lowest product, in units of the noise variance: one for each curved basis.
PRODUCT_VARIANCES = (0.005, 0.03)
DECAY = 0.5  # of the prior variance, per further degree
PRODUCTS_PRICE = 2.0  # of using them at all
# Where products explain much, what they still miss is large too, and any relative of the parents
# can mimic a part of it. So each edge of that child must also beat this share of gain^2 / rows.
MISFIT_SHARE = 0.05


@dataclass(frozen=True)
class Products:
    """Product columns over a pool, in groups by the members that they multiply."""

    groups: tuple[tuple[int, ...], ...]
    sizes: np.ndarray
    factors: np.ndarray
    """[column, 3]: rows of a matrix that holds ones, then each member's harmonics 0, 1 and 2."""
    degrees: np.ndarray


@cache
def products(members: int) -> Products:
    pairs = combinations(range(min(members, MOST_IN_PRODUCTS)), 2)
    groups = (*pairs, *combinations(range(min(members, MOST_IN_TRIPLES)), 3))
    columns = [(group, term) for group in groups for term in TERMS[len(group)]]
    factors = [[*(1 + 3 * np.array(group) + term), 0][:3] for group, term in columns]
    return Products(
        groups,
        np.array([len(TERMS[len(group)]) for group in groups], np.int32),
        np.array(factors, np.int64).reshape(-1, 3),
        np.array([sum(max(harmonic, 1) for harmonic in term) for _, term in columns]),
    )


@entry
def _multiply(base: np.ndarray, factors: np.ndarray, into: np.ndarray) -> None:
    for column in range(len(factors)):
        first, second, third = factors[column, 0], factors[column, 1], factors[column, 2]
        for row in range(base.shape[1]):
            into[column, row] = base[first, row] * base[second, row] * base[third, row]


def smooth_members(design: Design, pool: Parents) -> list[int]:
    return [member for member in pool if design.smooth[member]]


def joint_size(design: Design, pool: Parents) -> int:
    crossed = products(len(smooth_members(design, pool)))
    return 1 + int(design.widths[list(pool)].sum() + crossed.sizes.sum())


class JointMoments(OverFamilies):
    """Per continuous child, the Gram matrix of itself, its pool's blocks and their products."""

    phase: ClassVar[str] = "interactions"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        sizes = (joint_size(self.design, pool) for _, pool in self.families.listed())
        return {
            str(index): Field((size * (size + 1) // 2,), 64 * consortium.rows, 32)
            for index, size in enumerate(sizes)
        }

    def answer(self, site: SiteData) -> Arrays:
        design, families, rows = self.design, self.families.listed(), site.consortium.rows
        sizes = [joint_size(design, pool) for _, pool in families]
        if max(sizes) > site.consortium.max_columns:
            raise Refusal("rows-per-column", f"{max(sizes)} columns over {rows} rows")
        grams = [np.zeros(size * (size + 1) // 2) for size in sizes]
        totals = [np.zeros(size) for size in sizes]
        room = np.empty(max(sizes) * CHUNK_ROWS, np.float32)
        for start in range(0, site.table.rows, CHUNK_ROWS):
            values = design.values(site, slice(start, start + CHUNK_ROWS))
            blocks = np.split(design.columns(values, rows).astype(np.float32), design.start[1:])
            harmonics = design.harmonics(values, rows)
            ones = np.ones((1, values.shape[1]), np.float32)
            for (child, pool), gram, total in zip(families, grams, totals, strict=True):
                smooth = smooth_members(design, pool)
                factors = products(len(smooth)).factors
                columns = room[: len(total) * values.shape[1]].reshape(len(total), -1)
                plain, crossed = np.split(columns, [len(total) - len(factors)])
                np.concatenate([blocks[child][:1], *(blocks[member] for member in pool)], out=plain)
                _multiply(np.concatenate([ones, *harmonics[smooth]]), factors, crossed)
                gram += triangle(columns @ columns.T)
                total += columns @ ones[0]
        return {
            str(index): gram - triangle(np.outer(total, total / site.table.rows))
            for index, (gram, total) in enumerate(zip(grams, totals, strict=True))
        }


class JointScore:
    """Scores the subsets of one pool, with each group of products as one more variable."""

    def __init__(self, design: Design, pooled: GramScore, pool: Parents, gram: np.ndarray) -> None:
        self.pool = pool
        smooth = smooth_members(design, pool)
        crossed = products(len(smooth))
        self._groups = [{smooth[member] for member in group} for group in crossed.groups]
        widths = np.concatenate([[1], design.widths[list(pool)], crossed.sizes])
        discrete = np.zeros(len(widths), bool)
        discrete[1 : 1 + len(pool)] = design.layout.levels[list(pool)] > 0
        scorer = GramScore.of(gram, pooled.scorer.rows, widths, discrete).scorer
        for basis, variance in enumerate(PRODUCT_VARIANCES, start=1):
            prior = variance * DECAY ** (crossed.degrees - 2)
            scorer.ridge[basis, len(gram) - len(prior) :] = 1 / prior
        self._score = GramScore(scorer._replace(edge_price=0.0))

    def scores(self, subsets: Sequence[Parents]) -> np.ndarray:
        families = []
        for parents in subsets:
            held = set(parents)
            members = [1 + slot for slot, member in enumerate(self.pool) if member in held]
            first = 1 + len(self.pool)
            groups = [first + at for at, group in enumerate(self._groups) if group <= held]
            families.append((0, (*members, *groups)))
        return self._score.scores(families)


class Joint(Evidence):
    """The better of a family's additive score and its score with products."""

    core_size = 4
    pool_size = POOL_SIZE

    def __init__(self, study: Study, pooled: GramScore, design: Design) -> None:
        super().__init__(study, pooled)
        self.design = design
        self._joint: list[list[JointScore]] = [[] for _ in range(pooled.size)]
        self._parents: Dag = [(-1,)] * pooled.size
        self._modifying: np.ndarray | None = None
        self.misfit = np.zeros(pooled.size)

    def promise(self, dag: Dag) -> np.ndarray:
        if self._modifying is None:
            self._modifying = modifier_gains(self.study, self.design, self.pooled, dag)
        promise = super().promise(dag) + self._modifying
        wanted = []
        for child, pool in enumerate(
            map(tuple, pools(dag, promise, self.study.knowledge, POOL_SIZE))
        ):
            while joint_size(self.design, pool) > min(self.study.consortium.max_columns, 400):
                pool = pool[:-1]
            if (
                dag[child] != self._parents[child]
                and not self.design.layout.levels[child]
                and len(smooth_members(self.design, pool)) > 1
                and not any(set(pool) <= set(joint.pool) for joint in self._joint[child])
            ):
                wanted.append((child, pool))
        self._parents = dag
        if wanted:
            query = JointMoments(design=self.design, families=Families.of(wanted))
            sums = self.study.federation.sum(query)
            for (child, pool), entries in zip(wanted, sums.values(), strict=True):
                self._joint[child].append(
                    JointScore(self.design, self.pooled, pool, square(entries))
                )
            changed = {child for child, _ in wanted}
            self.known = {f: s for f, s in self.known.items() if f[0] not in changed}
        if not self.misfit.any():
            families = list(enumerate(dag))
            self.misfit = self.pooled.scores(families) - self.fetch(families)
        return promise

    def curved(self, families: Sequence[Family]) -> np.ndarray:
        return super().curved(families) | (self.fetch(families) < self.pooled.scores(families))

    def fetch(self, families: Sequence[Family]) -> np.ndarray:
        def of_child(group: list[Family]) -> np.ndarray:
            child, scores = group[0][0], self.pooled.scores(group)
            sizes = np.array([len(parents) for _, parents in group])
            open_ = {index for index, size in enumerate(sizes) if size > 1}
            for joint in self._joint[child]:
                inside = [at for at in sorted(open_) if set(group[at][1]) <= set(joint.pool)]
                joined = joint.scores([group[at][1] for at in inside])
                joined += PRODUCTS_PRICE + self.pooled.scorer.edge_price * sizes[inside]
                scores[inside] = np.minimum(scores[inside], joined)
                open_ -= set(inside)
            return scores + sizes * MISFIT_SHARE * self.misfit[child] ** 2 / self.pooled.scorer.rows

        groups = [list(group) for _, group in groupby(families, key=lambda family: family[0])]
        return np.concatenate(in_parallel(of_child, groups))
