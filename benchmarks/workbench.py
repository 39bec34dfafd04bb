"""The cost of a study, and the measurements behind `feddag bench resources`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import meter
from feddag.lab.datasets import generate
from feddag.lab.site_files import write_sites
from feddag.lab.studies.storage import Storage
from feddag.lab.studies.study import open_study
from feddag.spec.data import DataKeys
from feddag.spec.run import parse_spec
from feddag.workbench.grids import markdown
from feddag.workbench.resources import Size, estimate

# One round of the paper's 125, with a threshold so low that it leaves a graph.
PAPER = {"strategy": "GS_FedDAG", "preset": "paper", "num-rounds": 1, "graph-thres": 1e-30}
# Run keys, variables, sites, and rows per site.
CASES = [
    ({"strategy": "search"}, 10, 10, 600),
    ({"strategy": "search"}, 40, 10, 600),
    ({"strategy": "search"}, 20, 2, 50_000),
    ({"strategy": "AS_FedDAG_linear"}, 10, 10, 600),
    ({"strategy": "AS_FedDAG_linear"}, 40, 10, 600),
    ({"strategy": "AS_FedDAG"}, 10, 10, 600),
    ({"strategy": "GS_FedDAG"}, 40, 10, 600),
    (PAPER, 10, 10, 600),
]


def measure(folder: str, *arguments: str) -> dict[str, float]:
    cost = meter.feddag(*arguments, folder=folder)
    return {
        "CPU s": round(cost.cpu_seconds, 1),
        "wall s": round(cost.seconds, 1),
        "peak MB": round(cost.megabytes),
    }


def tuning(workers: int) -> list[dict[str, object]]:
    keys = {"strategy": "GS_FedDAG", "sem-type": "gp", "num-nodes": 10, "num-clients": 10}
    keys |= {"num-samples": 600, "seed": 1000, "graph-seed": 1000, "data-seed": 1000}
    line = f"tune --study-name timed --storage . --trials 20 --workers {workers}".split()
    with tempfile.TemporaryDirectory() as folder:
        cost = measure(folder, *line, *(f"--set={name}={value}" for name, value in keys.items()))
        with open_study(Storage(Path(folder)), "timed") as study:
            rows = study.rows()
    scores = {row["trial"]: row["score"] for row in rows}
    pruned = sum(row["state"] == "pruned" for row in rows)
    found = {"pruned": pruned, "preset's score": scores[0], "best score": rows[0]["score"]}
    return [{"trials": len(rows), "workers": workers} | cost | found]


def resources(numbers: list[int]) -> list[dict[str, object]]:
    rows = []
    for keys, variables, sites, samples in (CASES[number] for number in numbers):
        data = DataKeys(
            sem_type="gp", num_nodes=variables, num_clients=sites, num_samples=samples, graph_seed=1
        )
        with tempfile.TemporaryDirectory() as folder:
            write_sites(generate(data), data, Path(folder, "data"), npy=True)
            Path(folder, "spec.json").write_text(json.dumps(keys | {"use-study": False}))
            options = ("--exp-json=spec.json", "--data-dir=data", "--output-dir=out")
            cost = measure(folder, "bench", "run", *options)
        expected = estimate(parse_spec(keys), Size(variables, sites, sites * samples))
        rows.append(
            {"run": keys["strategy"] + ", one paper round" * (keys is PAPER), "d": variables}
            | {"sites x rows": f"{sites} x {samples}"}
            | cost
            | {"estimated s": round(expected.seconds), "estimated MB": round(expected.megabytes)}
        )
        print(rows[-1], file=sys.stderr)
    return rows


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks workbench", description=__doc__)
    parser.add_argument("what", choices=["tune", "resources"])
    parser.add_argument("--workers", type=int, default=2, help="for `tune`")
    parser.add_argument("--cases", type=int, nargs="+", default=list(range(len(CASES))))
    given = parser.parse_args(argv)
    print(markdown(tuning(given.workers) if given.what == "tune" else resources(given.cases)))
