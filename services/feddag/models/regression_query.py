"""The one generalised-linear query: a child on some parents, over the rows that hold them all.

Each site keeps its own intercept, and gives a quadratic expansion of its log likelihood. Their sum
is a Newton step for the whole model and for any part of it.
"""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from feddag.cohort.fields import counts, votes
from feddag.disclosure.labels import numbered
from feddag.disclosure.noise import COUNT
from feddag.disclosure.terms import Computed, Sums, Tally, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models.blocks import Blocks, Indices
from feddag.models.contributions import Contributions
from feddag.models.moments import gram_field
from feddag.models.regression_design import Regression
from feddag.models.regression_rows import RegressionRows
from feddag.models.site_columns import SiteColumns
from feddag.tables.table import scrambled


class OverRegressions(Query):
    blocks: Blocks
    regressions: tuple[Regression, ...]

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        for each in self.regressions:
            each.check(self.blocks)
        return self


class Regressions(OverRegressions):
    phase: ClassVar[str] = "regressions"

    holders: Indices = ()
    """Per regression, the sites that have all its columns. With 0 or none, all share the noise."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        """Per regression a Gram matrix, and: its rows, its sites, squared scores and weights."""
        grams = {
            str(at): gram_field(each.size(self.blocks), consortium, 32 if each.crossed else 64)
            for at, each in enumerate(self.regressions)
        }
        return grams | {"totals": Field((len(grams), 4), 1e6 * consortium.rows)}

    def answer(self, site: SiteData) -> Terms:
        blocks, columns = self.blocks, SiteColumns.of(self.blocks, site)
        reply: Terms = {}
        totals, contributions = (
            np.zeros((len(self.regressions), 4)),
            Contributions(blocks, site.consortium),
        )
        for at, regression in enumerate(self.regressions):
            holders = self.holders[at] if self.holders else 0
            described = regression.described(blocks, contributions)
            reply[str(at)], totals[at] = RegressionRows(regression, columns).summed(
                described, holders
            )
        conditions = np.array([each.condition(blocks) for each in self.regressions])
        children = blocks.layout.labels[[each.child for each in self.regressions]]
        labels, repeats = numbered(children + conditions, 3), site.protection.repeats
        usual = (totals[:, 3] / totals[:, 0].clip(1))[:, None]
        # A patient with a rare outcome adds about 1 to both, whatever the usual weight.
        case = Sums(np.zeros((len(totals), 1)), labels[:, 2:], repeats, COUNT)
        parts = (
            Tally(totals[:, 0], conditions),
            Votes(totals[:, 1]),
            Computed(np.add, Sums(totals[:, 2:], labels[:, :2], usual * repeats, form="fit"), case),
        )
        return reply | {"totals": Computed(lambda *noisy: np.column_stack(noisy), *parts)}


class Holdings(OverRegressions):
    """What stands behind each regression, which decides whether its sums may be asked for."""

    phase: ClassVar[str] = "holdings"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.regressions)
        return {
            "rows": counts(consortium, size),
            "patients": counts(consortium, size if consortium.subjects else 0),
            "holders": votes(size),
            "sites": votes(size),
            "informing": votes(size),
        }

    def answer(self, site: SiteData) -> Terms:
        columns = SiteColumns.of(self.blocks, site)
        found = [RegressionRows(regression, columns) for regression in self.regressions]
        conditions = np.array([each.condition(self.blocks) for each in self.regressions])
        held = self.blocks.layout.held(site)
        wanted = slice(None if site.consortium.subjects else 0)
        patients = [int(site.patients.count(rows.marks)) for rows in found[wanted]]
        labels = scrambled(conditions[wanted])
        return {
            "rows": Tally([rows.count for rows in found], conditions),
            "patients": Sums(patients, labels, 1.0 * (conditions[wanted] != 0), COUNT),
            "holders": Votes([held[each.needed].all() for each in self.regressions]),
            "sites": Votes([rows.count for rows in found]),
            "informing": Votes([rows.informs for rows in found]),
        }
