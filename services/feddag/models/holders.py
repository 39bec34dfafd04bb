"""Which families enough sites hold without a gap. Only those may be summed on complete rows."""

import math
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import events_seen
from feddag.cohort.fields import counts, votes
from feddag.cohort.layout import Layout
from feddag.cohort.study import Study
from feddag.disclosure.terms import Tally, Terms, Votes
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import Blocks, OverFamilies
from feddag.models.families import Families, Family
from feddag.models.family_terms import conditions

LOOSEST_BOUND = 0.1  # of all rows: a lower bound below this is worth an exact count


def stood_behind(query: OverFamilies, site: SiteData, rows: np.ndarray) -> np.ndarray:
    """Per family, whether the site stands behind a total over its complete `rows`."""
    if site.patients.subjects is None or site.protection.least == 1:
        return np.asarray(rows >= site.protection.least)
    present = ~np.isnan(query.blocks.layout.values(site))
    whole = [present[[child, *parents]].all(axis=0) for child, parents in query.families.listed()]
    return site.holds(np.array(whole))


def noise_share(site: SiteData, layout: Layout, members: Sequence[int], holders: int) -> float:
    """A factor on the site's noise, if only the `holders` that have all `members` are to add it.

    The others know neither the members' covariance nor a fit's weights, which shape the noise.
    """
    if not holders:
        return 1.0
    held = layout.held(site)[list(members)].all()
    return float(held * math.sqrt(max(site.protection.sites / holders, 1)))


class CompleteRows(OverFamilies):
    """How many rows hold all of each family, and how many sites have such rows and events.

    Each site also marks, in slots of its own, the variables that it has at all.
    """

    phase: ClassVar[str] = "complete rows"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, variables = len(self.families), len(self.blocks.widths)
        return {
            "rows": counts(consortium, size),
            "sites": votes(size),
            "held": votes(len(consortium.sites), variables),
        }

    def answer(self, site: SiteData) -> Terms:
        held = [np.packbits(~np.isnan(column)) for column in self.blocks.layout.each_column(site)]
        rows = np.array(
            [
                np.bitwise_count(np.bitwise_and.reduce([held[v] for v in (child, *parents)])).sum()
                for child, parents in self.families.listed()
            ]
        )
        enough = stood_behind(self, site, rows)
        variables = self.blocks.layout.variables
        for at, (child, parents) in enumerate(self.families.listed()):
            for time in (variables[v] for v in (child, *parents) if variables[v].event):
                whole = np.bitwise_and.reduce([held[v] for v in (child, *parents)])
                seen = events_seen(site, time) & (np.unpackbits(whole, count=site.table.rows) > 0)
                enough[at] &= site.holds(seen)
        counted = Tally(
            rows * (enough | (site.protection.least == 1)),
            conditions(self.blocks.layout, self.families),
        )
        own = np.zeros(self.fields(site.consortium)["held"].shape, bool)
        own[site.index] = self.blocks.layout.held(site) > 0
        return {"rows": counted, "sites": Votes(enough), "held": Votes(own)}


class Holders:
    """Rows that hold some variables also hold any subset of them, which saves most questions."""

    def __init__(self, study: Study) -> None:
        self._consortium, self._blocks = study.consortium, Blocks(layout=study.layout, width=1)
        self._gappy = frozenset(np.flatnonzero(study.layout.observed < 1).tolist())
        self._times = frozenset(v for v, each in enumerate(study.layout.variables) if each.event)
        self._counted: dict[frozenset[int], float] = {frozenset(): study.consortium.rows}
        self._held = np.zeros((0, len(study.layout.names)), bool)
        self.may_ask = True
        """Whether `rows` may spend a round on what it does not know."""

    def _key(self, family: Family) -> frozenset[int]:
        members = (family[0], *family[1])
        gappy = self._gappy.intersection(members)
        return gappy and gappy | self._times.intersection(members)

    def _at_least(self, key: frozenset[int]) -> float:
        if key in self._counted:
            return self._counted[key]
        return max((rows for other, rows in self._counted.items() if key <= other), default=0)

    def count(self, families: Iterable[Family]) -> Asking[None]:
        """Find out about these now, so that later questions need no round of their own."""
        if keys := sorted(map(sorted, set(map(self._key, families)) - self._counted.keys())):
            listed = Families.of([(first, tuple(rest)) for first, *rest in keys])
            sums = yield from summed(CompleteRows(blocks=self._blocks, families=listed))
            rows = np.rint(sums["rows"]).clip(0, self._consortium.rows)
            rows *= sums["sites"] >= self._consortium.floors.min_partners
            self._counted.update(zip(map(frozenset, keys), rows.tolist(), strict=True))
            self._held = sums["held"] > 0

    def sites(self, family: Family) -> int:
        """Those that have each of its members; 0 if it has no gaps. Ask for its `rows` first.

        No bound will do: the same noise at two sizes could be subtracted.
        """
        gappy = sorted(self._key(family))
        return int(self._held[:, gappy].all(axis=1).sum()) if gappy else 0

    def rows(self, families: Sequence[Family]) -> Asking[np.ndarray]:
        """A lower bound of each family's complete rows; 0 where too few sites have any."""
        keys = list(map(self._key, families))
        bounds = {key: self._at_least(key) for key in set(keys)}
        least = self._consortium.rows * LOOSEST_BOUND * self.may_ask
        yield from self.count(
            f for f, key in zip(families, keys, strict=True) if bounds[key] < least
        )
        return np.array([self._counted.get(key, bounds[key]) for key in keys])
