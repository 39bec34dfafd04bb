"""Simulations, where the truth is known. Each function yields the lines of its tables."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import ndtri

import feddag
from benchmarks.arrows.markdown import header, row
from feddag.analyses.discover.search import strategy
from feddag.graph.dag import reachable
from feddag.graph.metrics import score_graph
from feddag.lab.datasets import generate
from feddag.lab.simulation import Simulation
from feddag.result import Result
from feddag.spec.run import parse_spec

CLINICAL: dict[str, dict[str, Any]] = {
    "No hidden": {},
    "3 hidden": {"hidden_nodes": 3},
    "6 hidden": {"hidden_nodes": 6},
    "All traits, 4 hidden": {"hidden_nodes": 4, "traits": ["all"]},
}
STANDARD = {"num_clients": 10, "num_samples": 600, "units": "rescaled"}
CURVED: dict[str, dict[str, Any]] = {
    **{form: {"sem_type": form} for form in ("gp", "gp-add", "mim", "mlp", "quadratic")},
    "non-IID": {"noniid": True},
}
RECORDED: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "Capped": lambda z, _: np.minimum(z, 0.5),
    "Floored": lambda z, _: np.maximum(z, -0.5),
    "Counted": lambda z, random: random.poisson(np.exp(0.5 + 0.6 * z)),
    "Zero-inflated": lambda z, random: np.exp(z / 2) * (random.logistic(size=len(z)) < z),
}
FCI_LEVEL = 0.01


def _run(seed: int, **keys: Any) -> tuple[Simulation, Result]:
    data = generate(parse_spec(keys | {"data_seed": seed, "graph_seed": seed}))
    columns = data.declare(parse_spec({})).given().get("columns", {})
    return data, feddag.discover(data.frames(), columns=columns)


def _claims(data: Simulation, result: Result) -> tuple[np.ndarray, np.ndarray]:
    """The oriented edges, and those called causes."""
    marks, at = np.zeros((2, *data.truth.shape), bool), data.variables.index
    for edge in result.edges:
        marks[:, at(edge.cause), at(edge.effect)] = edge.oriented, edge.relation == "causes"
    return marks[0], marks[1]


def _fci(data: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """causal-learn's FCI on the pooled normal scores within sites, with gaps at the median."""
    from causallearn.search.ConstraintBased.FCI import fci

    ranked = (pd.DataFrame(site).rank() / (pd.DataFrame(site).count() + 1) for site in data.sites)
    rows = np.nan_to_num(ndtri(pd.concat(ranked).to_numpy()))
    with patch("builtins.print"):
        ends = fci(rows, "fisherz", FCI_LEVEL, show_progress=False)[0].graph
    # ends[i, j] is the mark at i: -1 for a tail, 1 for a head, 2 for a circle.
    return (ends.T == 1) & (ends != 1), (ends.T == 1) & (ends == -1)


def _tally(oriented: np.ndarray, causes: np.ndarray, truth: np.ndarray) -> Counter[str]:
    paths = reachable(truth)
    marks = {
        "true": truth,
        "causes": causes,
        "wrong": causes & ~paths,
        "covered": causes & truth,
        "oriented": oriented,
        "reversed": oriented & paths.T,
        "rightly": oriented & truth,
    }
    return Counter({name: int(marked.sum()) for name, marked in marks.items()})


def _shares(tally: Counter[str]) -> str:
    parts = ("wrong", "causes"), ("covered", "true"), ("reversed", "oriented"), ("rightly", "true")
    return " | ".join(f"{tally[part] / max(tally[whole], 1):.1%}" for part, whole in parts)


def clinical(seeds: range) -> Iterator[str]:
    yield header("Case", "Method", "Wrong causes", "Covered", "Reversed", "Oriented")
    forecasts: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for name, keys in CLINICAL.items():
        ours: Counter[str] = Counter()
        peer: Counter[str] = Counter()
        for seed in seeds:
            data, result = _run(seed, dataset="clinical", **keys)
            ours += _tally(*_claims(data, result), data.truth)
            peer += _tally(*_fci(data), data.truth)
            for kind, chance, true in _forecasts(data, result):
                forecasts[kind].append((chance, true))
        yield f"| {name} | FedDAG | {_shares(ours)} |\n| | FCI | {_shares(peer)} |"
    yield "\n" + header("Probability of", "0 to 0.2", "to 0.4", "to 0.6", "to 0.8", "to 1")
    for kind, listed in forecasts.items():
        table = pd.DataFrame(listed, columns=["chance", "true"])
        fifths = table.groupby((5 * table.chance).astype(int).clip(upper=4))
        cells = (f"{f.chance.mean():.2f}: {f.true.mean():.2f} ({len(f)})" for _, f in fifths)
        yield f"| {kind} | {' | '.join(cells)} |"


def _forecasts(data: Any, result: Result) -> Iterator[tuple[str, float, bool]]:
    truth, paths, at = data.truth, reachable(data.truth), data.variables.index
    acts = data.model.hidden_effects != 0
    shared = (acts.T @ acts) & ~truth & ~truth.T
    for pair in result.pairs:
        a, b = at(pair.a), at(pair.b)
        yield "A direct effect", pair.a_causes_b, truth[a, b]
        yield "A direct effect", pair.b_causes_a, truth[b, a]
        yield "Only a hidden cause", pair.hidden_cause, shared[a, b]
        yield "A link", 1 - pair.no_link, truth[a, b] | truth[b, a] | shared[a, b]
    for edge in result.edges:
        yield (
            "An effect (`confidence`)",
            edge.confidence or 0,
            paths[at(edge.cause), at(edge.effect)],
        )


def curves(seeds: range) -> Iterator[str]:
    yield header("40 variables", "Oriented", "Reversed", "SHD", "SHD before weighing")
    for name, keys in CURVED.items():
        tally: Counter[str] = Counter()
        for seed in seeds:
            with patch.object(strategy, "judge", wraps=strategy.judge) as judge:
                data, result = _run(seed, num_nodes=40, **STANDARD, **keys)
            proposal = judge.call_args.args[0]
            order = np.argsort(proposal.graphs.study.layout.source)
            tally += _tally(*_claims(data, result), data.truth)
            tally["after"] += score_graph(result.weights, data.truth).shd
            tally["before"] += score_graph(proposal.dag[np.ix_(order, order)], data.truth).shd
        distances = (f"{tally[when] / len(seeds):.1f}" for when in ("after", "before"))
        yield row(name, f"{tally['rightly'] / tally['true']:.0%}", tally["reversed"], *distances)


def pairs(seeds: range) -> Iterator[str]:
    yield header("The effect of a lone pair is", "Oriented", "The wrong way")
    for name, record in RECORDED.items():
        arrows = []
        for seed in seeds:
            random = np.random.default_rng(seed)
            causes = random.normal(size=(3, 600))
            latent = random.uniform(0.4, 0.9) * causes + 0.7 * random.normal(size=causes.shape)
            sites = [
                pd.DataFrame({"p": x, "q": record(z, random)})
                for x, z in zip(causes, latent, strict=True)
            ]
            arrows += [edge.cause for edge in feddag.discover(sites).edges if edge.oriented]
        yield f"| {name} | {len(arrows)} of {len(seeds)} | {arrows.count('q')} |"


def cost(seeds: range) -> Iterator[str]:
    """Weighing is timed inside the run, so that both see the same load."""
    yield header("Case", "CPU seconds without weighing", "Weighing adds")
    cases = {name: {"dataset": "clinical", **keys} for name, keys in CLINICAL.items()}
    cases["gp, 40 variables"] = {"num_nodes": 40, "sem_type": "gp", **STANDARD}
    cases |= {
        f"Linear, {size} variables": {"num_nodes": size, **STANDARD} for size in (40, 100, 1000)
    }
    judge, spent = strategy.judge, [0.0]

    def timed(proposal: Any) -> Any:
        started = time.process_time()
        verdict = judge(proposal)
        spent[0] += time.process_time() - started
        return verdict

    _run(seeds[0], dataset="clinical", traits=["all"])  # so that compiling is not counted
    for name, keys in cases.items():
        spent[0] = total = 0.0
        for seed in seeds:
            frames = generate(parse_spec(keys | {"data_seed": seed, "graph_seed": seed})).frames()
            started = time.process_time()
            with patch.object(strategy, "judge", timed):
                feddag.discover(frames)
            total += time.process_time() - started
        rest = total - spent[0]
        yield f"| {name} | {rest / len(seeds):.2f} | {spent[0] / rest:.0%} |"
