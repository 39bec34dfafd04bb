"""A site's model columns, by rows for the moments or by variable for many small families."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from feddag.federation.interface import SiteData
from feddag.models.blocks import Blocks
from feddag.models.curves import tails
from feddag.models.products import factors

SMALL_CELLS = 1 << 19  # 4 MB: so many columns are made at once, and kept from round to round
KEPT_CELLS = 1 << 23  # of a larger table, the blocks that were made last are kept for one answer


class SiteColumns:
    def __init__(self, blocks: Blocks, site: SiteData, rows: int) -> None:
        """The columns are those for a sum over `rows` rows."""
        self.blocks, self.site, self._rows = blocks, site, rows
        self.is_small = blocks.size * site.table.rows <= SMALL_CELLS
        self._kept: dict[Hashable, np.ndarray] = {}

    @classmethod
    def of(cls, blocks: Blocks, site: SiteData) -> "SiteColumns":
        """For a sum over the consortium."""
        made = cls(blocks, site, site.consortium.rows)
        return site.remember("columns", blocks.key, lambda: made) if made.is_small else made

    def again(self) -> "SiteColumns":
        """The same columns for another answer, which leaves no large blocks behind."""
        return self if self.is_small else SiteColumns(self.blocks, self.site, self._rows)

    @cached_property
    def _tails(self) -> np.ndarray | None:
        """Only for a sum over the consortium: a site's own moments do not leave it."""
        blocks, site = self.blocks, self.site
        if self._rows != site.consortium.rows or (blocks.widths == blocks.lead_widths).all():
            return None
        held = blocks.layout.held(site)
        return site.remember(
            "tails", blocks.key, lambda: tails(blocks.knots, blocks.sample(site), held, self._rows)
        )

    def _columns(
        self, values: np.ndarray, variables: Sequence[int] | None = None, curves: bool = True
    ) -> np.ndarray:
        return self.blocks.columns(values, self._rows, variables, curves, self._tails)

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._columns(self.blocks.values(self.site))

    def of_rows(self, rows: slice | np.ndarray) -> np.ndarray:
        """A fresh array of all columns."""
        if self.is_small:
            return self._whole[:, rows].copy()
        return self._columns(self.blocks.values(self.site, rows))

    def _keep(self, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._kept:
            while sum(map(np.size, self._kept.values())) > KEPT_CELLS:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = make()
        return self._kept[key]

    def block(self, variable: int, curves: bool) -> np.ndarray:
        blocks = self.blocks
        if self.is_small:
            start, widths = blocks.start[variable], blocks.widths if curves else blocks.lead_widths
            return self._whole[start : start + widths[variable]]
        if not curves and not blocks.layout.levels[variable]:
            return blocks.column(self.site, variable)[None]
        return self._keep(
            (variable, curves),
            lambda: self._columns(blocks.column(self.site, variable)[None], [variable], curves),
        )

    def factors(self, variable: int) -> np.ndarray:
        return self._keep(
            variable,
            lambda: factors(self.blocks, variable, self.block(variable, False), self._rows),
        )

    def prediction(
        self, parents: Sequence[int], widths: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        """The sum of the parents' leading columns, `widths` of each, times their coefficients."""
        total, at = np.zeros(self.site.table.rows), 0
        for parent, width in zip(parents, widths.tolist(), strict=True):
            block = self.block(parent, width > 1)
            total += coefficients[at : at + width] @ block[:width]
            at += width
        return total
