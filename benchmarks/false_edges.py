"""Whether `search` stays silent where there is nothing, and whether stability can be trusted."""

import argparse
import time

import numpy as np

import feddag

FIRST_SEED = 2000  # nothing was tuned on these
SITES, ROWS, COLUMNS = 10, 600, 20
RESAMPLED = (
    {"num_nodes": 20, "num_samples": 60},
    {"num_nodes": 20, "sem_type": "gp"},
    {"num_nodes": 30, "discrete_share": 0.5},
)


def shifted(random: np.random.Generator) -> np.ndarray:
    return random.normal(size=(ROWS, COLUMNS)) + random.normal(scale=2, size=COLUMNS)


def uneven(random: np.random.Generator) -> np.ndarray:
    return (random.random((ROWS, COLUMNS)) < random.uniform(0.1, 0.9, COLUMNS)).astype(float)


def main(argv: list[str]) -> None:
    argparse.ArgumentParser("python -m benchmarks false_edges", description=__doc__).parse_args(
        argv
    )
    print("| Check | Result |\n|---|---|")
    for label, draw in (("means", shifted), ("prevalences", uneven)):
        randoms = [np.random.default_rng(FIRST_SEED + seed) for seed in range(10)]
        empty = sum(not feddag.discover([draw(r) for _ in range(SITES)]).edges for r in randoms)
        print(
            f"| Unrelated columns whose {label} differ by site | no edge in {empty} of 10 seeds |"
        )
    stable, ratios = [], []
    for data in RESAMPLED:
        for seed in (FIRST_SEED, FIRST_SEED + 1):
            keys = {"num_clients": SITES, "num_samples": ROWS, "units": "rescaled"} | data
            seconds = []
            for resamples in (0, 100):
                started = time.process_time()
                result = feddag.discover(
                    stability=resamples, graph_seed=seed, data_seed=seed, **keys
                )
                seconds.append(time.process_time() - started)
            truth = set(map(frozenset, result.summary.true_edges or ()))
            stable += [frozenset(e[:2]) in truth for e in result.edges if (e.stability or 0) >= 0.9]
            ratios.append(seconds[1] / seconds[0])
    print(f"| Edges with stability of 0.9 or more that are true | {sum(stable)} of {len(stable)} |")
    print(f"| CPU time of 100 resamples | at most {max(ratios):.1f} times one run |")
