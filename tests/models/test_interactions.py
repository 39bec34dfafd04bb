"""Count tables that are sent as their distinct interactions, against counting the pooled rows."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from feddag.models.blocks import Blocks
from feddag.models.families import Families
from feddag.models.table_queries import Counts
from tests.studies import study_of

LEVELS = {"a": 2, "b": 3, "c": 4, "d": 3}
FAMILIES = sorted(
    {(order[0], tuple(sorted(order[1:n]))) for order in permutations(range(4)) for n in (2, 3, 4)}
)


def frames(gaps):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({n: random.choice(list("wxyz")[:k], 3000) for n, k in LEVELS.items()})
    for name in gaps:  # equally many, so that neither column is the rarer
        rows.loc[random.choice(3000, 150, replace=False), name] = None
    return [rows[at::3] for at in range(3)]


def summed(study, families):
    """The cells of these families' tables, and how many entries a site sent for them."""
    every = np.ones(len(families), bool)
    query = Counts(
        blocks=Blocks(layout=study.layout, width=1),
        families=Families.of(families),
        tabled=every,
        scored=~every,
        surprises=np.zeros(4),
    )
    entries = study.federation.sum(query)["interactions"]
    return query.interactions.tables(entries), len(entries)


@pytest.mark.parametrize("gaps", ["", "bd"])
def test_every_table_counts_its_complete_rows(gaps):
    study, pooled, expected = study_of(frames(gaps), exact=True), pd.concat(frames(gaps)), []
    for child, parents in FAMILIES:
        members = [study.layout.variables[v] for v in (*parents[::-1], child)]
        cells = pd.MultiIndex.from_product([member.levels for member in members])
        counts = pooled.value_counts([member.name for member in members])
        expected += counts.reindex(cells, fill_value=0).tolist()
    np.testing.assert_allclose(summed(study, FAMILIES)[0], expected, atol=1e-9)


@pytest.mark.parametrize("gaps", ["", "bd"])
def test_a_table_has_the_same_noise_alone_and_among_others(gaps):
    study = study_of(frames(gaps))
    alone = np.concatenate([summed(study, [family])[0] for family in FAMILIES])
    assert np.abs(alone - alone.round()).mean() > 0.2
    np.testing.assert_allclose(summed(study, FAMILIES)[0], alone, atol=1e-3)


def test_all_tables_of_some_variables_cost_no_more_than_the_largest():
    assert summed(study_of(frames("")), FAMILIES)[1] == 2 * 3 * 4 * 3
