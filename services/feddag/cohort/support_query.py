"""The site half of the first round of sums: what has enough patients behind it."""

from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean
from feddag.cohort.fields import OverVariables, counts, votes
from feddag.cohort.presence import Presence
from feddag.disclosure.labels import level_labels
from feddag.disclosure.noise import COUNT
from feddag.disclosure.terms import Sums, Tally, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.tables.encode import encode
from feddag.tables.table import scrambled


class Support(OverVariables):
    """Which sites hold each variable and each level, and how many rows and patients do."""

    phase: ClassVar[str] = "support"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, levels = len(self.variables), self.level_total
        return {
            "variables": votes(size),
            "gaps": votes(size),
            "recorded": counts(consortium, size),
            "recording": votes(size),
            "blanks": votes(size),
            "levels": votes(levels),
            "rows": counts(consortium, levels),
            "patients": counts(consortium, levels if consortium.subjects else 0),
        }

    def answer(self, site: SiteData) -> Terms:
        cleaned = clean(site, self.variables)
        held, recorded = cleaned.observed > 0, cleaned.observed.copy()
        presence = Presence(site, self.variables, cleaned.values)
        held |= presence.held & ~self.continuous
        rows, patients, named, backed = [], [], [], []
        for index, (variable, values) in enumerate(
            zip(self.variables, cleaned.values, strict=True)
        ):
            if not recorded[index]:  # it may have been set aside
                stored = encode(site.table, [variable], site.spec.columns)
                recorded[index] = np.count_nonzero(~np.isnan(stored))
            if variable.event:
                held[index] &= presence.has_event(index)
            if variable.levels:
                marks = values == np.arange(len(variable.levels))[:, None]
                rows += marks.sum(axis=1).tolist()
                patients += (own := site.patients.count(marks)).tolist()
                backed += presence.levels(index, own).tolist()
                named += level_labels(variable)
        labels, wanted = np.array(named, np.uint64), slice(None if site.consortium.subjects else 0)
        editions = np.repeat(self.editions, [len(each.levels) for each in self.variables])
        return {
            "variables": Votes(held),
            "gaps": Votes((cleaned.observed < site.table.rows) | presence.gaps),
            "recorded": Tally(recorded, self.labels, editions=self.editions),
            "recording": Votes((recorded > 0) | presence.held),
            "blanks": Votes((recorded < site.table.rows) | presence.gaps),
            "levels": Votes(backed),
            "rows": Tally(rows, labels, editions=editions),
            "patients": Sums(patients[wanted], scrambled(labels[wanted]), 1, COUNT),
        }
