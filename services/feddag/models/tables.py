"""Families of discrete variables, scored from count tables.

With such parents D and others C, a child's score is that of the table of D, plus what C adds to D
in the moments. This is the conditional Gaussian likelihood, so the members of an equivalence class
still score alike.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from feddag.disclosure.noise import ALONE, CELL, FIGURE
from feddag.federation.asking import Asking, summed
from feddag.models.families import Families, Family
from feddag.models.holders import Holders
from feddag.models.pooled import Pooled
from feddag.models.priors import (
    CHANCE,
    DECISIVE,
    LEAST_TABLE_PRICE,
    NEARLY_COMPLETE,
    OWN_TABLES_CAUTION,
    TABLE_EDGE_SHARE,
    TRIPLE_CAUTION,
    noise_price,
)
from feddag.models.sparse_tables import SPARSE, TableFits, cell_noise, linearised
from feddag.models.table_queries import (
    ENTROPY_TERM,
    MOST_CELLS,
    Counts,
    Entropies,
    entropy,
    lone_terms,
    table_figures,
    table_sizes,
)

UNCOUNTABLE = 1e6  # per parent: only required edges lead to a table that cannot be had
# What a table must average in a cell. With fewer patients, the noise hides the cells of one or two,
# whose cost keeps a large table from winning. The factor is tuned.
NOISY_CELL_PATIENTS = 6.0 * CELL.variance**0.5
NARROW = 3.0  # standard deviations of the noise, below which a count may be a single patient


class Tables:
    def __init__(self, pooled: Pooled, holders: Holders, mechanisms: str) -> None:
        self._pooled, self._holders, self._mechanisms = pooled, holders, mechanisms
        self._layout = layout = pooled.blocks.layout
        self.members = pooled.blocks.nominal & (layout.observed >= NEARLY_COMPLETE)
        """The variables that tables are made of."""
        self._members = frozenset(np.flatnonzero(self.members).tolist())
        columns = {column.name: column for column in pooled.study.columns}
        self._summaries = [columns[name] for name in layout.names]
        self._entropy = np.array([entropy(np.array([*c.levels.values()])) for c in self._summaries])
        self._uneven = np.zeros(len(self.members), bool)
        self._sparse, self._narrow = False, np.ones((len(self.members),) * 2, bool)
        rows = [np.array([*c.levels.values()] or [1]).clip(1) for c in self._summaries]
        self._surprises = np.array([2 * np.log(each.max() / each.min()) for each in rows])
        self.scores: dict[Family, float] = {}
        self.per_site: set[Family] = set()
        """The families that are best served by a table per site."""

    @cached_property
    def _associated(self) -> np.ndarray:
        """Marks the pairs that the moments leave no doubt about, with nothing held fixed."""
        score = self._pooled.score.with_curves(False)
        gains = score.gains([(child, ()) for child in range(score.size)])
        return np.asarray(np.minimum(gains, gains.T) > DECISIVE)

    def core(self, family: Family) -> Family:
        """The part of a family that a table holds."""
        child, parents = family
        if child not in self._members:
            return child, ()
        return child, tuple(parent for parent in parents if parent in self._members)

    def compare_sites(self) -> Asking[None]:
        """A likelihood-ratio test of whether each variable's shares differ by site."""
        if len(self._members) > 1:
            rows = [np.array([*c.levels.values()]) + 0.5 for c in self._summaries]
            shares = np.concatenate([each / each.sum() for each in rows])
            sums = yield from summed(Entropies(layout=self._layout, shares=shares))
            degrees = np.array([(c.sites - 1) * max(len(c.levels) - 1, 0) for c in self._summaries])
            excess = 2 * sums["entropies"] / self._layout.design_effects.diagonal() - degrees
            noise = (2 * ENTROPY_TERM) ** 2 * FIGURE.variance * (self._layout.blur > 0)
            self._uneven = (degrees > 0) & (excess > CHANCE * np.sqrt(2 * degrees + noise))

    def count(self, cores: Iterable[Family]) -> Asking[None]:
        wanted = {core for core in cores if core[1]} - self.scores.keys()
        if self._layout.blur:  # to know which pairs of them have a nearly empty cell
            sets = {(child, *parents) for child, parents in wanted if len(parents) > 1}
            wanted |= {(max(two), (min(two),)) for each in sets for two in combinations(each, 2)}
        if not (fresh := sorted(wanted - self.scores.keys())):
            return
        self.scores.update((family, UNCOUNTABLE * len(family[1])) for family in fresh)
        layout, consortium = self._layout, self._pooled.study.consortium
        sizes = table_sizes(layout.levels, Families.of(fresh))
        rows = yield from self._holders.rows(fresh)
        feasible = (sizes <= MOST_CELLS) & (rows > 0)
        if not (listed := [family for family, ok in zip(fresh, feasible, strict=True) if ok]):
            return
        families, sizes = Families.of(listed), sizes[feasible]
        patients = rows[feasible] * consortium.patients // consortium.rows
        least = max(consortium.floors.min_count, NOISY_CELL_PATIENTS * (layout.blur > 0))
        tabled = (sizes * least <= patients) & (self._mechanisms != "per-site")
        scored = self._uneven[families.children] | ~tabled
        query = Counts(
            blocks=self._pooled.blocks,
            families=families,
            tabled=tabled,
            scored=scored,
            surprises=self._surprises,
        )
        sums = yield from summed(query)

        shared, own = np.full((2, 3, len(listed)), np.nan)
        if tabled.any():
            chosen = [family for family, ok in zip(listed, tabled, strict=True) if ok]
            cells = query.interactions.tables(sums["interactions"])
            shared[:, tabled] = yield from self._figures(chosen, cells)
        own[:, scored] = sums["figures"]
        share = np.maximum(sums["rows"], 1) / consortium.rows
        options = self._options(listed, shared, own, share, tabled, self._doubt(families))
        best = np.fmin(np.fmin.reduce(options), UNCOUNTABLE * families.rows[:, 0])
        self.scores.update(zip(listed, best.tolist(), strict=True))
        self.per_site.update(listed[at] for at in np.flatnonzero(options[1] == best))

    def _doubt(self, families: Families) -> np.ndarray:
        """By how much the noise may flatter the sites' own scores: each edge pays for its own."""
        sizes, slots = lone_terms(self._surprises, "evidence"), families.slots()
        edges = np.maximum(sizes[families.children, None], sizes[slots]) * (slots >= 0)
        consortium = self._pooled.study.consortium
        variance = FIGURE.variance * consortium.rows / consortium.patients * (self._layout.blur > 0)
        return np.asarray(OWN_TABLES_CAUTION * np.sqrt(variance) * edges.sum(axis=1))

    def _figures(self, listed: list[Family], cells: np.ndarray) -> Asking[np.ndarray]:
        layout, families = self._layout, Families.of(listed)
        sizes, widths = table_sizes(layout.levels, families), layout.levels[families.children]
        noise = cell_noise(self._pooled.study.consortium) * (layout.blur > 0)
        figures = table_figures(np.rint(cells) * (cells > NARROW * noise), sizes, widths)
        # A table's score is compared with those of its margins, so then all are put to the sites.
        self._sparse |= bool(noise and cells.min() < SPARSE * noise)
        pairs = families.rows[:, 0] == 1
        first, second = families.children[pairs], families.rows[pairs, 1]
        least = np.minimum.reduceat(cells, np.cumsum(sizes) - sizes)[pairs]
        self._narrow[first, second] = self._narrow[second, first] = least < NARROW * noise
        if self._sparse:
            constants, slopes = linearised(cells, sizes, widths, noise)
            query = TableFits(
                blocks=self._pooled.blocks,
                families=families,
                slopes=slopes.astype(np.float32),
                narrow=self._narrow.copy(),
                surprises=self._surprises,
            )
            # Each triple pays for its own noise, so that no further parent is drawn by it.
            trios, variances = query.trios(), ALONE.variance * query.triples()[1] ** 2
            joined = self._associated[trios, np.roll(trios, 1, axis=0)].sum(axis=0) > 1
            doubt = noise_price(variances, np.where(joined, *TRIPLE_CAUTION)).sum(axis=1)
            doubt += noise_price(FIGURE.variance, CHANCE) * families.rows[:, 0]
            evidence = constants + doubt + (yield from summed(query))["fits"]
            figures[:2] += evidence - figures[0]
        return figures

    def _options(
        self,
        listed: Sequence[Family],
        shared: np.ndarray,
        own: np.ndarray,
        share: np.ndarray,
        tabled: np.ndarray,
        doubt: np.ndarray,
    ) -> np.ndarray:
        """Scores by one table, by a table per site, and by additive effects; NaN where barred."""
        score, children = self._pooled.score.with_curves(False), [child for child, _ in listed]
        repeats = np.ones(len(listed))
        if self._layout.persistence.any():
            repeats[:] = [self._layout.design_effects[c, list(p)].mean() for c, p in listed]
        # A pooled table also shows what the sites confound. So where the child differs by site,
        # it is credited with no more than the sites' own tables show beyond chance.
        most = (len(self._pooled.study.consortium.sites) - 1) * shared[2]
        spare = np.clip(
            own[2] - shared[2] + CHANCE * FIGURE.variance**0.5 * (doubt > 0), 0, most.clip(0)
        )
        within = own[1] + doubt + repeats * (spare + CHANCE * np.sqrt(2 * spare))
        edges = TABLE_EDGE_SHARE * score.scorer.edge_price * np.array([len(p) for _, p in listed])
        one, each = (
            (f[1] + repeats * (np.maximum(f[0] - f[1], LEAST_TABLE_PRICE * f[2]) + edges)) / share
            for f in (shared, own)
        )
        one += np.fmax(within - shared[1], 0) / share
        # Additive effects with an intercept per site need far fewer rows than a table. Their
        # normal likelihood overstates a strong effect, so it is bent to stay below the entropy.
        # The noise must not draw a further parent through that bound, nor take the first away.
        beyond_first = doubt * (1 - 2 / np.array([len(parents) for _, parents in listed]))
        fit, whole = score.unpriced().scores(listed), 2 * self._entropy[children]
        bent = np.maximum(whole * np.expm1(fit / whole), (own[1] + own[2] + beyond_first) / share)
        usable = self._uneven[children] & (tabled | (-fit < self._pooled.study.consortium.rows))
        additive = np.where(usable, score.scores(listed) - fit + bent, np.nan)
        return np.array(
            [one, each + doubt / share + (np.nan if self._mechanisms == "shared" else 0), additive]
        )
