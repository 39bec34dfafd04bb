"""`feddag bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from feddag.terminal import tell

app = typer.Typer(help="Commands for an external benchmark suite.", no_args_is_help=True)

ExpJson = Annotated[Path, typer.Option(help="Run-spec keys, `heterogeneity` and `extra`, as JSON.")]
DATA_HELP = "A folder of client_<id>.npy and true_dag.npy."


@app.command()
def run(
    exp_json: ExpJson,
    data_dir: Annotated[Path, typer.Option(help=DATA_HELP)],
    output_dir: Annotated[Path, typer.Option(help="For bench_result.json and the result.")],
) -> None:
    """Run one experiment on the suite's data, and write bench_result.json."""
    from feddag.workbench.bench import RESULT, run_bench

    result = run_bench(exp_json, data_dir, output_dir)
    if ignored := result.extra.get("ignored_keys"):
        tell(f"notice: these keys do not bear on this run: {', '.join(ignored)}")
    found = result.error or f"SHD={result.shd} F1={result.f1:.2f}"
    tell(f"{result.status}: {found}. See {output_dir / RESULT}")


@app.command()
def resources(
    exp_json: ExpJson, data_dir: Annotated[Path | None, typer.Option(help=DATA_HELP)] = None
) -> None:
    """Print the cores, memory and time to ask SLURM for, as JSON."""
    from feddag.workbench.resources import job_resources

    print(json.dumps(job_resources(exp_json, data_dir)))
