"""Small simulated studies, and a federation that remembers every sum."""

from dataclasses import replace

from feddag.cohort.preparation import prepare
from feddag.federation.asking import ask
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import RunLog
from feddag.graph.lookup import named_edges
from feddag.lab.datasets import generate
from feddag.models.blocks import Blocks
from feddag.models.pooled import gather
from feddag.site.local import LocalLink
from feddag.spec.data import DataKeys
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites


def simulated(seed=1000, **keys):
    """Return frames and true edges."""
    defaults = {"num_clients": 3, "num_samples": 500, "num_nodes": 8, "graph_degree": 1.5}
    data = generate(DataKeys(graph_seed=seed, data_seed=seed, **defaults | keys))
    return data.frames(), named_edges(data.truth, data.variables)


def arrows(result):
    return {(edge.cause, edge.effect, edge.oriented) for edge in result.edges}


def skeleton(result):
    return {frozenset(edge[:2]) for edge in result.edges}


class Watched(Coordinator):
    def __init__(self, link, log):
        super().__init__(link, log)
        self.link, self.seen = link, []

    def sum(self, query):
        self.seen.append((query, super().sum(query)))
        return self.seen[-1][1]


def moments_of(study, width=10, **fields):
    return ask(study.federation, gather(study, Blocks(layout=study.layout, width=width, **fields)))[
        0
    ]


def asked(study):
    """Every single query of a watched study so far."""
    return [part for query, _ in study.federation.seen for part in query.questions]


def study_of(frames, floors=None, **keys):
    """A watched study, without the comparison of the sites that would join its next round."""
    spec, log = parse_spec(keys), RunLog()
    watched = Watched(LocalLink(read_sites(frames), spec, floors), log)
    return replace(prepare(spec, watched, log), federation=watched)
