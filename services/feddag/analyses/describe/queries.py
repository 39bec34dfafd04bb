"""The site half of Table 1. The figures for all patients come from preparing the study."""

from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean
from feddag.cohort.fields import OverVariables, counts, room_for, votes
from feddag.cohort.presence import Presence
from feddag.disclosure.labels import label, level_labels, numbered
from feddag.disclosure.terms import Sums, Tally, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.tables.table import scrambled

GRAINS = 10.0 ** np.arange(0, -5, -1)  # to which values may have been rounded
ON_GRAIN = 0.9  # of a site's values
# What a patient adds to a group's sum and squares, where values reach this many SDs.
ORDINARY_REACH = 4.0
MOMENT_TERMS = np.array([1.5, 3.2])


def moment_terms(reach: np.ndarray) -> np.ndarray:
    """[power, variable]. A long tail needs more noise, to hide its last patient's group."""
    return np.asarray(MOMENT_TERMS[:, None] * (reach / ORDINARY_REACH) ** np.array([[1], [2]]))


class Grouped(OverVariables):
    by: int | None = None
    """The variable whose levels are the groups. Without one, all rows are one group."""

    @property
    def group_labels(self) -> np.ndarray:
        levels = [0] if self.by is None else level_labels(self.variables[self.by])
        return np.array(levels, np.uint64)

    def groups(self, site: SiteData) -> list[np.ndarray]:
        """Marks each group's rows."""
        if self.by is None:
            return [np.ones(site.table.rows, bool)]
        codes = clean(site, self.variables).values[self.by]
        marks = codes == np.arange(len(self.group_labels))[:, None]
        return list(marks & site.holds(marks)[:, None])

    def named(self, what: str, own: np.ndarray) -> np.ndarray:
        """[group, ...]: a label for each group's figure about each of these labels."""
        return scrambled(np.add.outer(self.group_labels, own + label("table", what)))


class Coverage(Grouped):
    """Votes: the site has both a group and a variable, and rounds a number to some decimals."""

    phase: ClassVar[str] = "table"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.variables)
        return {"both": votes(len(self.group_labels), size), "grains": votes(size, len(GRAINS) + 1)}

    def answer(self, site: SiteData) -> Terms:
        cleaned, groups = clean(site, self.variables), np.ones(1, bool)
        presence = Presence(site, self.variables, cleaned.values)
        held = (cleaned.observed > 0) | (presence.held & ~self.continuous)
        if self.by is not None:
            marks = cleaned.values[self.by] == np.arange(len(self.group_labels))[:, None]
            groups = presence.levels(self.by, site.patients.count(marks))
        steps = cleaned.marginals.sample[:, :, None] / GRAINS
        # Single precision holds seven digits.
        whole = np.abs(steps - np.rint(steps)) <= np.minimum(2e-7 * np.abs(steps) + 1e-9, 0.02)
        grains = np.column_stack([whole.mean(axis=1) >= ON_GRAIN, np.ones(len(held), bool)])
        return {"both": Votes(np.outer(groups, held)), "grains": Votes(grains & held[:, None])}


class Bins(Grouped):
    """Each group's rows between a number's edges, from which its quartiles follow."""

    phase: ClassVar[str] = "table"

    edges: np.ndarray
    """[group, variable, edge], rising, and infinite where there are no more."""
    pass_number: int

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        groups, size, edges = self.edges.shape
        return {"rows": counts(consortium, groups, size, edges + 1)}

    def answer(self, site: SiteData) -> Terms:
        values, bins = clean(site, self.variables).values, self.edges.shape[2] + 1
        used = np.isfinite(self.edges).sum(axis=2)
        rows = np.zeros((*used.shape, bins))
        for group, marks in enumerate(self.groups(site)):
            for at in np.flatnonzero(used[group]).tolist():
                own = values[at, marks]
                places = np.searchsorted(self.edges[group, at], own[~np.isnan(own)])
                rows[group, at] = np.bincount(places, minlength=bins)
        labels = numbered(self.named(f"bins {self.pass_number}", self.labels), bins)
        asked = (np.arange(bins) <= used[:, :, None]) & (used[:, :, None] > 0)
        return {"rows": Tally(rows, labels, asked, self.editions[:, None])}


class GroupTotals(Grouped):
    """Each group's rows with a value and at each level, and its sums of standardised numbers."""

    phase: ClassVar[str] = "table"

    shown: np.ndarray
    """[group, variable]: marks those that enough sites hold together."""
    centre: np.ndarray
    scale: np.ndarray
    reach: np.ndarray
    """In SDs. A value farther from the mean counts as this far."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        shape, room = self.shown.shape, room_for(consortium)
        return {
            "held": counts(consortium, *shape),
            "levels": counts(consortium, shape[0], self.level_total),
            "moments": Field((2, *shape), 1024 * room),
        }

    def answer(self, site: SiteData) -> Terms:
        values, widths = clean(site, self.variables).values, [len(v.levels) for v in self.variables]
        numbers, owners = self.shown & self.continuous, np.repeat(range(len(widths)), widths)
        totals, levels = np.zeros((3, *self.shown.shape)), np.zeros((len(self.shown), len(owners)))
        for group, marks in enumerate(self.groups(site)):
            for at in np.flatnonzero(self.shown[group]).tolist():
                own = values[at, marks]
                own = own[~np.isnan(own)]
                if widths[at]:
                    levels[group, owners == at] = np.bincount(own.astype(int), minlength=widths[at])
                else:
                    scores = ((own - self.centre[at]) / self.scale[at]).clip(
                        -self.reach[at], self.reach[at]
                    )
                    totals[:, group, at] = len(own), scores.sum(), scores @ scores
        named = np.array([own for v in self.variables for own in level_labels(v)], np.uint64)
        powers = np.array([self.named(power, self.labels) for power in ("sum", "squares")])
        terms = moment_terms(self.reach)[:, None] * numbers * site.protection.repeats
        return {
            "held": Tally(totals[0], self.named("held", self.labels), numbers, self.editions),
            "levels": Tally(
                levels, self.named("level", named), self.shown[:, owners], self.editions[owners]
            ),
            "moments": Sums(totals[1:], powers, terms, editions=self.editions),
        }
