import numpy as np
import pytest

from feddag.analyses.catalogue import QUERIES
from feddag.errors import Refusal, RunError
from feddag.federation import wire
from feddag.federation.interface import Floors
from feddag.federation.rounds import RunLog
from feddag.models.blocks import Blocks
from feddag.models.families import Families
from feddag.models.moments import Moments
from feddag.models.site_scores import SiteScores
from feddag.pipeline import run
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites
from tests.studies import simulated, study_of


class Journal(dict):
    read = dict.get

    def write(self, number, digest, total):
        self[number] = digest, total


class Forgetful(LocalLink):
    """Sites that get each query as bytes, and restart before it."""

    def __init__(self, frames, spec):
        self.arguments, self.asked = (read_sites(frames), spec), []
        super().__init__(*self.arguments)

    def collect(self, number, query, consortium):
        self.asked.append(number)
        query = wire.unpack(wire.pack(query), QUERIES)
        (restarted := LocalLink(*self.arguments)).describe()  # which gives the sites their keys
        return restarted.collect(number, query, consortium)


@pytest.mark.parametrize(
    "keys",
    [{"sem_type": "gp"}, {"noniid": True}, {"discrete_share": 0.5, "missing_share": 0.1}],
)
def test_a_run_survives_the_wire_and_resumes_from_its_journal(keys):
    frames, spec, journal = simulated(**keys)[0], parse_spec({"stability": 3}), Journal()
    direct = run(spec, LocalLink(read_sites(frames), spec), RunLog(), journal)
    last = len(journal)
    link = Forgetful(frames, spec)
    resumed = run(spec, link, RunLog(), Journal({1: journal[1], 2: journal[2]}))
    np.testing.assert_array_equal(resumed.weights, direct.weights)
    assert resumed.edges == direct.edges
    assert link.asked == list(range(3, last + 1))
    assert direct.summary.rounds == last + 1


def test_a_journal_of_another_run_is_not_replayed():
    spec = parse_spec({})
    with pytest.raises(RunError, match="cannot resume"):
        run(spec, Forgetful(simulated()[0], spec), RunLog(), Journal({1: ("other", b"")}))


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\x02\0\0\0[]",
        b'\x1d\0\0\0[{"type":"eval","value":{}}] ',
        b'\x1d\0\0\0[{"type":"Batch","value":{}}]',
    ],
)
def test_only_known_queries_are_read(payload):
    with pytest.raises(ValueError, match=r"known query|Expecting"):
        wire.unpack(payload, QUERIES)


def test_a_site_checks_indices_floors_and_sizes_itself():
    study = study_of(simulated(num_samples=30)[0])
    site, blocks = study.federation.link.sites[0], Blocks(layout=study.layout, width=9)
    with pytest.raises(ValueError, match="not a list of families"):
        SiteScores(blocks=blocks, families=Families.of([(0, (8,))]))
    with pytest.raises(Refusal, match="rows-per-column"):
        site.answer(1, Moments(blocks=blocks), study.consortium)
    lax = study.consortium.model_copy(update={"floors": Floors(min_partners=1)})
    with pytest.raises(Refusal, match="min-partners"):
        site.answer(1, Moments(blocks=Blocks(layout=study.layout, width=1)), lax)
