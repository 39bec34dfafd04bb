"""What to ask SLURM for. `python -m benchmarks workbench resources` repeats the measurements."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from feddag.errors import InputError
from feddag.lab.network_files import load_network
from feddag.lab.studies.advice import advice_for
from feddag.spec.keys import LINEAR
from feddag.spec.run import RunSpec
from feddag.workbench.bench import Request, Unsupported, read_request
from feddag.workbench.runner import preset_values

# Fitted to the table in docs/workbench.md.
START_SECONDS, TORCH_SECONDS = 2.0, 2.5
SEARCH_SECONDS = (3e-6, 1e-3)  # per cell, and per squared variable
LINEAR_STEP = (2.2e-4, 2e-8)  # seconds per local step: fixed, and per squared variable
NETWORK_STEP = (4.5e-4, 2.1e-10)  # the same: fixed, and per multiplication of the forward pass
BATCH_ROWS, PAPER_BATCH_ROWS = 64, 4096  # as in training, which would cost torch's import to ask
BASE_MEGABYTES = 600.0
CELL_BYTES = 100.0
NETWORK_BYTES = 40.0  # per weight that a site holds, and per activation of one pass

# A job that is cut off loses its run, so it asks for room for a slower node, harder data, and
# the first use on a machine, which compiles the search.
TIME_MARGIN, SPARE_SECONDS, MEMORY_MARGIN = 4.0, 300.0, 1.5


@dataclass(frozen=True)
class Size:
    variables: int
    sites: int
    rows: int
    """At all sites together."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def slurm(self) -> dict[str, int | str]:
        """A run in one process takes its sites in turn, so it has no use for a second core."""
        minutes = math.ceil((TIME_MARGIN * self.seconds + SPARE_SECONDS) / 60)
        return {
            "cpus_per_task": 1,
            "mem_per_cpu": f"{math.ceil(MEMORY_MARGIN * self.megabytes / 1024)}G",
            "time_limit": f"{minutes // 60:02}:{minutes % 60:02}:00",
        }


def estimate(spec: RunSpec, size: Size) -> Cost:
    """Return the CPU time and the peak memory of a run that uses all its rounds."""
    recipe = preset_values(spec, size.variables, size.sites, size.rows)
    squared = size.variables**2
    seconds = START_SECONDS + TORCH_SECONDS * bool(recipe)
    megabytes = BASE_MEGABYTES + CELL_BYTES * size.rows * size.variables / 2**20
    if recipe.get("warm-start", True):
        seconds += SEARCH_SECONDS[0] * size.rows * size.variables + SEARCH_SECONDS[1] * squared
    if recipe:
        local = min(recipe["it-fl"], recipe["it-fl-cap"] or math.inf)
        steps = recipe["num-rounds"] * local * size.sites
        if spec.strategy in LINEAR:
            seconds += steps * (LINEAR_STEP[0] + LINEAR_STEP[1] * squared)
        else:
            width, layers = recipe["hidden-size"], recipe["num-hidden-layers"]
            weights = size.variables * width * (size.variables + (layers - 1) * width)
            most = PAPER_BATCH_ROWS if spec.preset == "paper" else BATCH_ROWS
            batch = min(size.rows / size.sites, most)
            seconds += steps * (NETWORK_STEP[0] + NETWORK_STEP[1] * weights * batch)
            held = weights * size.sites + batch * size.variables * width * layers
            megabytes += NETWORK_BYTES * held / 2**20
    return Cost(seconds * (1 + spec.stability), megabytes)


def job_resources(exp_json: Path, data_dir: Path | None) -> dict[str, int | str]:
    """Size the job by its files, or where they are not made yet, by the spec."""
    try:
        request = read_request(exp_json)
    except Unsupported:  # the job is still submitted, and writes `skipped`
        return Cost(START_SECONDS, BASE_MEGABYTES).slurm()
    advice = advice_for(request.spec)
    size = (data_dir and _size_on_disk(data_dir)) or _size_in_spec(request)
    return estimate(advice.spec if advice else request.spec, size).slurm()


def _size_on_disk(folder: Path) -> Size | None:
    shapes = []
    for path in folder.glob("client_*.npy"):
        try:
            rows, columns = np.load(path, mmap_mode="r").shape
        except (OSError, ValueError, EOFError):
            raise InputError(f"{path} is not a .npy array of rows by columns") from None
        shapes.append((rows, columns))
    if not shapes:
        return None
    return Size(max(c for _, c in shapes), len(shapes), max(sum(r for r, _ in shapes), 1))


def _size_in_spec(request: Request) -> Size:
    scenario = request.scenario
    variables = scenario.num_nodes
    if scenario.is_network and "num_nodes" not in scenario.model_fields_set:
        variables = len(load_network(str(scenario.dataset)))
    return Size(variables, scenario.num_clients, scenario.num_clients * scenario.num_samples)
