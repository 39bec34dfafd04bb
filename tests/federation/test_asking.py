from feddag.federation.asking import ask, summed, together
from feddag.models.blocks import Blocks
from feddag.models.moments import Moments
from tests.studies import simulated, study_of


def test_independent_steps_share_their_rounds_and_get_their_own_sums():
    study = study_of(simulated()[0])
    queries = [Moments(blocks=Blocks(layout=study.layout, width=width)) for width in (1, 2, 3)]
    alone = [study.federation.sum(query)["gram"].tolist() for query in queries]

    def in_turn(*chosen):
        found = []
        for at in chosen:
            found.append((yield from summed(queries[at]))["gram"].tolist())
        return found

    before = len(study.federation.seen)
    results = ask(
        study.federation, in_turn(0, 1), in_turn(), together(in_turn(2), in_turn(1, 0, 2))
    )
    assert results == [alone[:2], [], [[alone[2]], [alone[1], alone[0], alone[2]]]]
    assert len(study.federation.seen) == before + 3
