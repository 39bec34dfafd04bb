"""The sites' own scores of families, for a child whose mechanism differs from site to site."""

from typing import ClassVar

import numpy as np

from feddag.cohort.fields import room_for
from feddag.disclosure.terms import Computed, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models.blocks import Blocks, OverFamilies
from feddag.models.families import Families, Family, plus
from feddag.models.family_terms import scores_of
from feddag.models.own_model import own_model

BLANKET_STEPS = 8
SCORE_LIMIT = 1e3  # per row; a family that cannot be scored costs this much


def score_field(consortium: Consortium, *shape: int) -> Field:
    return Field(shape, SCORE_LIMIT * room_for(consortium))


def bounded(scores: np.ndarray, site: SiteData) -> np.ndarray:
    return scores.clip(-SCORE_LIMIT * site.table.rows, SCORE_LIMIT * site.table.rows)


def _holds_all(site: SiteData, blocks: Blocks) -> bool:
    return bool(blocks.layout.cleaned(site).observed.all())


class BlanketVotes(Query):
    """Each site picks each number's best predictors, one by one, and votes for them.

    Votes are exact, so levels get none: what a near copy leaves of a flag can be a single patient.
    """

    phase: ClassVar[str] = "votes"

    blocks: Blocks

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"votes": Field((len(self.blocks.widths),) * 2, 1, 16)}

    def answer(self, site: SiteData) -> Terms:
        score = own_model(site, self.blocks).score
        votes = np.zeros((score.size, score.size))
        numbers = np.flatnonzero(self.blocks.layout.levels == 0).tolist()
        growing: list[Family] = [(child, ()) for child in numbers]
        for _ in range(BLANKET_STEPS if _holds_all(site, self.blocks) else 0):
            picks = zip(growing, score.gains(growing), strict=True)
            growing = []
            for (child, parents), gains in picks:
                if gains[best := int(gains.argmax())] > 0:
                    votes[child, best] = 1
                    growing.append((child, plus(parents, best)))
        return {"votes": Votes(votes)}


class SiteScores(OverFamilies):
    """The families' scores under each site's own mechanisms."""

    phase: ClassVar[str] = "site scores"

    scanned: int = 0
    """For this many leading families, also the gain of every possible further parent."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            "scores": score_field(consortium, len(self.families)),
            "gains": score_field(consortium, self.scanned, len(self.blocks.widths)),
        }

    def answer(self, site: SiteData) -> Terms:
        score = own_model(site, self.blocks).score
        scores = score.packed(self.families.children, self.families.rows)[0]
        gains = score.gains(self.families.listed(self.scanned))
        counted = _holds_all(site, self.blocks)
        layout, form, size = self.blocks.layout, self.blocks.form + "own", score.size
        # A gain is the difference of two scores, and gets their noise.
        children, rows = self.families.children[: self.scanned], self.families.rows[: self.scanned]
        grown = np.insert(np.repeat(rows, size, axis=0), 1, np.tile(np.arange(size), len(rows)), 1)
        grown[:, 0] += 1
        larger = Families(children=np.repeat(children, size), rows=grown)
        before = scores_of(
            np.zeros(len(rows)), layout, Families(children=children, rows=rows), form
        )
        after = scores_of(-(counted * bounded(gains, site)).ravel(), layout, larger, form)
        return {
            "scores": scores_of(counted * bounded(scores, site), layout, self.families, form),
            "gains": Computed(lambda a, b: a[:, None] - b.reshape(-1, size), before, after),
        }
