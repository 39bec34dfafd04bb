"""Running experiments into a ledger, and resuming."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from feddag.errors import InputError
from feddag.folders import check_destination
from feddag.names import count
from feddag.spec.run import RunSpec
from feddag.workbench.ledger import FILES, BatchRecord, Record
from feddag.workbench.runner import RunOutcome, attempt, fingerprint
from feddag.workbench.sheet import Experiment
from feddag.workbench.workers import KILLED, in_parallel

MAX_RUNS = 20_000


@dataclass(frozen=True)
class PlannedRun:
    name: str
    exp_id: int
    spec: RunSpec


def plan(experiments: Sequence[Experiment]) -> list[PlannedRun]:
    if sum(experiment.repeats for experiment in experiments) > MAX_RUNS:
        raise InputError(f"a batch has at most {MAX_RUNS:,} runs; choose fewer with --ids")
    return [
        PlannedRun(f"{experiment.id:04}-seed{spec.seed}-{fingerprint(spec)}", experiment.id, spec)
        for experiment in experiments
        for spec in experiment.replicates()
    ]


def run_batch(
    runs: Sequence[PlannedRun],
    ledger: BatchRecord,
    workers: int | None,
    tell: Callable[[str], None],
) -> list[Record]:
    """Do the runs that have no result yet, and return a record for each of `runs`."""
    check_destination(ledger.folder, FILES)
    ledger.create()
    records = ledger.finished()
    due = [run for run in runs if run.name not in records]
    tell(f"{count(len(runs), 'run')}: {len(runs) - len(due)} done earlier, {len(due)} to do")
    answers = in_parallel(functools.partial(_run_once, ledger), due, workers)
    for done, (run, record) in enumerate(answers, start=1):
        if record is None:
            record = _record(run, RunOutcome(failure="crash", error=KILLED))
            ledger.add(record)
        records[run.name] = record
        what = f"id {run.exp_id} seed {run.spec.seed} {run.spec.strategy}"
        tell(f"[{done}/{len(due)}] {what}: {_verdict(record)}")
    return [records[run.name] for run in runs]


def _run_once(ledger: BatchRecord, run: PlannedRun) -> Record:
    """Another call may have chosen the same row, and then this one waits for its result."""
    with ledger.lock(run.name):
        if record := ledger.finished().get(run.name):
            return record
        folder = ledger.run_folder(run.name)
        record = _record(run, attempt(run.spec.updated(output_dir=str(folder))))
        ledger.add(record)
        return record


def _record(run: PlannedRun, outcome: RunOutcome) -> Record:
    summary = outcome.summary
    resolved = summary.spec if summary else {}
    return Record(
        run=run.name,
        exp_id=run.exp_id,
        status="ok" if summary else "failed",
        given=run.spec.given(),
        # A network declares every column's levels, which would dwarf the rest of the row.
        resolved={k: v for k, v in resolved.items() if k not in ("columns", "output-dir")},
        metrics=summary.metrics if summary else None,
        seconds=outcome.seconds,
        rounds=summary.rounds if summary else None,
        stop_reason=summary.stop_reason if summary else None,
        error=outcome.error,
    )


def _verdict(record: Record) -> str:
    if record.status == "failed":
        return f"failed. {record.error}"
    scores = f"SHD={record.metrics.shd} F1={record.metrics.f1:.2f}" if record.metrics else "done"
    return f"{scores} in {record.seconds:.1f} s"
