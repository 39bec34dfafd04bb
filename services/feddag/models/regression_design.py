"""What a regression is about: a child, its parents and their columns, and its rows."""

from typing import Self

import numpy as np

from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.labels import label, level_labels, numbered
from feddag.federation.interface import Value
from feddag.models.blocks import Blocks, Indices
from feddag.models.child import Start
from feddag.models.contributions import Contributions
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.products import products_of


class Regression(Value):
    child: int
    parents: Indices
    likelihood: str = "gaussian"
    curved: Indices = ()
    """The parents that get curves."""
    crossed: Indices = ()
    """The parents that enter products."""
    measured: Indices = ()
    """Leave out the rows in which one of these parents is at a limit."""
    start: Start | None = None
    """A fit of the first parents, at which the likelihood is expanded. The products' coefficients
    may follow theirs."""
    rough: bool = True
    """The start gives only a direction, which each site scales to its rows."""
    within: tuple[tuple[int, int], ...] = ()
    """Only the rows in which each of these variables is at this level."""
    among: Indices = ()
    """Only the rows that hold these variables too."""
    filled: Indices = ()
    """The parents whose gaps count as the site's mean, and cost no row."""
    gapped: Indices = ()
    """In the child's place stands whether a row holds all of these. The child is one of them."""
    weighting: tuple["Regression", ...] = ()
    """Logistic fits on these rows or more. A row counts by the inverse of its chance in each."""

    @property
    def needed(self) -> list[int]:
        """The variables that its rows must hold."""
        own = {self.child, *self.parents} - {*self.filled, *self.gapped}
        return sorted(own.union(self.among))

    @property
    def balances(self) -> bool:
        """Whether its weights come from a fit of its own child, and so undo that fit's scores."""
        return any(each.child == self.child and not each.gapped for each in self.weighting)

    def check(self, blocks: Blocks) -> None:
        levels, variables = blocks.layout.levels, set(range(len(blocks.widths)))
        named = {*self.curved, *self.crossed, *self.measured, *self.filled}
        if not named <= set(self.parents) <= variables - {self.child}:
            raise ValueError("not a regression among the variables")
        if not {self.child, *self.among, *self.gapped} <= variables:
            raise ValueError("not a variable")
        if self.likelihood not in LIKELIHOODS:
            raise ValueError("not a known likelihood")
        if not all(v in variables and 0 <= level < levels[v] for v, level in self.within):
            raise ValueError("not a level of a variable")
        for each in self.weighting:
            each.check(blocks)
            if each.likelihood != "logistic":
                raise ValueError("only a logistic fit gives weights")

    def changed(self, **fields: object) -> Self:
        """Not validated afresh, because a fit makes such copies in every round."""
        return self.model_copy(update=fields)

    def widths(self, blocks: Blocks) -> np.ndarray:
        """The columns of the child, then of each parent. Products follow them."""
        members = [self.child, *self.parents]
        curved = [member in self.curved for member in members]
        widths = np.where(curved, blocks.widths[members], blocks.lead_widths[members])
        widths[0] = 1 if self.gapped else widths[0]
        return widths

    def size(self, blocks: Blocks) -> int:
        return int(self.widths(blocks).sum() + products_of(blocks, self.crossed).sizes.sum())

    def span(self, blocks: Blocks, parent: int) -> slice:
        """Where a parent's columns are, counted from the first parent's."""
        widths = self.widths(blocks)[1 : self.parents.index(parent) + 2]
        return slice(int(widths[:-1].sum()), int(widths.sum()))

    def coefficients(self, blocks: Blocks) -> np.ndarray:
        """The start's coefficient of every column."""
        coefficients = np.zeros(self.size(blocks))
        if (start := self.start) and len(start.widths):
            firsts = np.cumsum(self.widths(blocks))[:-1]
            places = [np.arange(at, at + w) for at, w in zip(firsts, start.widths, strict=False)]
            products = np.arange(start.widths.sum() - len(start.coefficients), 0)
            coefficients[np.concatenate([*places, products])] = start.coefficients
        return coefficients

    def described(self, blocks: Blocks, contributions: Contributions) -> list[Block]:
        plain = contributions.of([self.child, *self.parents], self.widths(blocks))
        if self.gapped:
            held = numbered(blocks.layout.labels[list(self.gapped)].sum(keepdims=True)[0], 1)
            plain[0] = Block(Kind.LEVEL, held, np.ones((1, 1)))
        return plain + contributions.of_products(self.crossed)

    def condition(self, blocks: Blocks) -> np.uint64:
        """The label of its rows."""
        layout = blocks.layout
        limits = numbered(layout.labels[list(self.measured)], 1)
        levels = [level_labels(layout.variables[v])[level] for v, level in self.within]
        weighted = [label("balanced")] * self.balances
        others = numbered(np.array([*levels, *weighted], np.uint64), 1)
        return np.uint64(np.concatenate([layout.gap_labels[self.needed], *limits, *others]).sum())
