"""What the FedDAG strategies ask of the sites. Importing this does not import torch."""

from typing import ClassVar

import numpy as np

from feddag.analyses.discover.feddag.requests import Appraisal, Steps, selection_size
from feddag.analyses.discover.feddag.rows import column_contributions, site_rows
from feddag.cohort.coding import column_owners
from feddag.cohort.fields import room_for
from feddag.cohort.layout import Layout
from feddag.disclosure.products import Products
from feddag.disclosure.terms import Computed, Terms
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData


class LocalSteps(Steps):
    def answer(self, site: SiteData) -> Terms:
        from feddag.analyses.discover.feddag.local_training import train_round

        # A sum over fewer sites than the run's spec promised says more about each of them.
        selected = set(self.selected) & set(site.consortium.sites)
        if len(selected) < selection_size(site.spec.fraction_train, site.consortium):
            raise Refusal("fraction-train", "fewer sites are selected than the spec says")
        return train_round(self, site)


class EdgeGains(Appraisal):
    def answer(self, site: SiteData) -> Terms:
        from feddag.analyses.discover.feddag.local_training import appraise_edges

        return appraise_edges(self, site)


class Covariances(Query):
    """The model columns' Gram matrix about each site's own means. A gap counts as the mean."""

    phase: ClassVar[str] = "collapse-check"

    layout: Layout

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(column_owners(self.layout.levels))
        return {"gram": Field((size, size), 4 * room_for(consortium))}

    def answer(self, site: SiteData) -> Terms:
        rows = site_rows(site, self.layout)
        centred = rows.centred()
        summable = rows.patients.together(rows.observed, rows.observed) >= rows.least
        first, second = self.layout.withheld.T
        summable[first, second] = summable[second, first] = False
        products = Products(
            centred * rows.weights @ centred.T, column_contributions(self.layout, site), ""
        )
        kept = summable[np.ix_(rows.owners, rows.owners)]
        return {"gram": Computed(lambda noisy: noisy * kept, products)}
