"""Averaging over graphs: chains from the best DAG, and how often each pair had each state."""

import numpy as np

from feddag.analyses.discover.confidence.kernel_chain import Rivals, Tally, walk
from feddag.analyses.discover.confidence.kernel_graph import BACKWARD, FORWARD, HIDDEN, Mixed, Work
from feddag.analyses.discover.confidence.kernel_hidden import new_sweep
from feddag.models.families import MAX_PARENTS, from_matrix, pack
from feddag.models.gram_score import GramScore, in_parallel

# A chain starts warm, to leave the DAG for graphs that explain it by hidden causes.
COOLING = np.append(np.linspace(3, 1, 85), np.ones(15))
# So many graphs of a chain are counted, or with few pairs as many as so many moves give.
GRAPHS, MOVES = 100, 10_000
MANY_PAIRS = 3000  # beyond which a third of the steps are left out, to keep pace with the search
MOST_SPOUSES = 12
CACHE_SLOTS_PER_PAIR = 256


def sample(
    score: GramScore, rivals: Rivals, dag: np.ndarray, chains: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of graphs with each kind of link, and with each kind of path.

    The first is [pair]: a -> b, b -> a, and a hidden cause alone. The second is [edge of `dag`]:
    a path from a to b, and one from b to a.
    """
    families = pack(list(enumerate(from_matrix(dag))), 2 + min(len(dag), MAX_PARENTS))[1]
    graphs = max(GRAPHS, MOVES // max(len(rivals.ends), 4))
    fevers = np.append(COOLING, np.zeros(graphs))
    if len(rivals.ends) > MANY_PAIRS:
        fevers = fevers[np.arange(len(fevers)) % 3 > 0]
    tallies = in_parallel(
        lambda each: _walked(score, rivals, families, dag.sum(), fevers, each),
        np.random.SeedSequence(seed).spawn(chains),
    )
    states, paths = (np.mean(each, 0) / (fevers == 0).sum() for each in zip(*tallies, strict=True))
    state = np.arange(states.shape[1])[:, None]
    return states @ np.hstack([state & [FORWARD, BACKWARD] > 0, state == HIDDEN]), paths


def _walked(
    score: GramScore,
    rivals: Rivals,
    families: np.ndarray,
    edges: int,
    fevers: np.ndarray,
    seed: np.random.SeedSequence,
) -> Tally:
    random = np.random.default_rng(seed)
    size, (causes, effects) = score.size, rivals.ends[:edges].T
    salt = random.integers(-(2**63), 2**63 - 1, (2, size))
    graph = Mixed(
        states=np.zeros((size, size), np.int8),
        hidden=np.zeros((size, size), bool),
        families=families.copy(),
        spouses=np.zeros((size, 1 + MOST_SPOUSES), np.int32),
        scores=np.zeros(size),
        bases=np.zeros(size, np.int8),
        keys=salt[0].copy(),
    )
    graph.states[causes, effects], graph.states[effects, causes] = FORWARD, BACKWARD
    np.bitwise_xor.at(graph.keys, effects, salt[1, causes])
    slots = min(1 << 19, 1 << (len(rivals.ends) * CACHE_SLOTS_PER_PAIR).bit_length())
    work = Work(
        score.factor,
        new_sweep(),
        salt,
        cached_keys=np.zeros(slots, np.int64),
        cached_scores=np.zeros(slots),
        cached_bases=np.zeros(slots, np.int8),
        visit=np.zeros(size + 1, np.int64),
        stack=np.zeros((size + 1, 2), np.int32),
        inside=np.zeros(size, bool),
        near=np.zeros(size + 3, np.int64),
        ordered=np.zeros(size + 3, np.int64),
    )
    tally = Tally(
        np.zeros((len(rivals.ends), 2 * HIDDEN), np.int32), np.zeros((edges, 2), np.int32)
    )
    walk(score.scorer, rivals, graph, work, random.integers(2**63 - 1, size=1), fevers, tally)
    return tally
