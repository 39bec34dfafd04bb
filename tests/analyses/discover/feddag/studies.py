"""Small studies with a known graph, and a link that lets a test watch the sites."""

from dataclasses import replace

import numpy as np
import pandas as pd

from feddag.cohort.preparation import prepare
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import RunLog
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites

LINEAR, GS, AS = STRATEGIES = ("AS_FedDAG_linear", "GS_FedDAG", "AS_FedDAG")
COLLIDER = {("a", "c"), ("b", "c"), ("c", "d")}
BRIEF = {"warm_start": False, "num_rounds": 8, "it_fl": 12}


def collider(seed, rows=400, curved=False):
    """a -> c <- b and c -> d; e stands alone."""
    a, b, c, d, e = np.random.default_rng(seed).normal(size=(5, rows))
    c += 1.5 * np.abs(a) - 2 * np.cos(2 * b) if curved else 1.5 * a - b
    d += 2 * np.sin(c) if curved else 0.8 * c
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e})


def colliders(strategy, sites=2, rows=400):
    return [collider(seed, rows, curved=strategy != LINEAR) for seed in range(sites)]


def pairs(result):
    return {(edge.cause, edge.effect) for edge in result.edges}


class WatchedLink(LocalLink):
    """Keeps every training query, with each site's reply and its state afterwards."""

    def __init__(self, frames, spec):
        super().__init__(read_sites(frames), spec)
        self.queries, self.replies, self.states = [], [], []

    def collect(self, number, query, consortium):
        self.consortium = consortium
        replies = super().collect(number, query, consortium)
        if query.questions[0].phase == "train":
            self.queries.append(query)
            self.replies.append([query.codec(consortium).decode(reply) for reply in replies])
            self.states.append([dict(site.state) for site in self.sites])
        return replies


def watched_study(frames, link_type=WatchedLink, **keys):
    spec, log = parse_spec(keys), RunLog()
    coordinator = Coordinator(link := link_type(frames, spec), log)
    # Else the comparison of the sites would share a message with the first training query.
    return replace(prepare(spec, coordinator, log), federation=coordinator), link
