"""Running a study's trials, alone or beside other workers."""

import itertools
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import PartialFixedSampler, TPESampler
from optuna.trial import TrialState

from feddag.discovery import load_inputs
from feddag.errors import InputError, RunError
from feddag.lab.studies.advice import usual_names
from feddag.lab.studies.storage import Storage
from feddag.lab.studies.study import TrialSetup, TunedStudy, open_study
from feddag.names import listing
from feddag.spec.keys import LINEAR
from feddag.workbench.runner import attempt, files_digest, preset_values
from feddag.workbench.sheet import checked
from feddag.workbench.space import CollapseWatch, read_ranges, score, search_space
from feddag.workbench.workers import KILLED, in_parallel, usable_cores

MOST_STARTS = 3  # a trial that has outlived this many workers is taken to be what kills them
USUAL_WORKERS = 4  # trials that run side by side cannot learn from each other
RANDOM_TRIALS = 6  # Optuna's 10 would spend half of a short study before learning anything
EASIEST = {"num-nodes": 10, "num-clients": 2, "dirichletAlpha": 1.0}  # difficulty 0


def design_study(keys: dict[str, Any], stress: bool, ranges: Sequence[str] = ()) -> TrialSetup:
    """Check the keys and the data, and settle what is searched."""
    spec = checked(keys)
    if stress and spec.dataset != "simulation":
        raise InputError("--stress varies the data, so it needs dataset=simulation")
    if stress and spec.strategy not in LINEAR and "noniid" not in spec.model_fields_set:
        spec = spec.updated(noniid=True)
    inputs = load_inputs((), spec)
    if inputs.spec.true_edges is None and not spec.true_dag_path:
        raise InputError("tuning scores each trial against the true graph: set 'true-dag-path'")
    tables = inputs.tables
    size = max(len(table.columns) for table in tables), len(tables), sum(t.rows for t in tables)
    usual = spec.resolved() | preset_values(spec, *size) | (EASIEST if stress else {})
    space = {name: span.including(usual[name]) for name, span in search_space(spec, stress).items()}
    space |= read_ranges(spec, ranges)
    if not space:
        raise InputError("every key that would be searched is set; unset one, or add a --range")
    first = {k: usual[k] for k, span in space.items() if k in usual and span.holds(usual[k])}
    return TrialSetup(
        keys=spec.given(), files_digest=files_digest(spec), stress=stress, space=space, first=first
    )


def default_name(keys: dict[str, Any], stress: bool) -> str:
    """Return the name under which `feddag bench` looks for a study of these keys."""
    spec = checked(keys)
    if not spec.dataset:
        raise InputError("a study of your own data needs a --study-name")
    names = usual_names(spec.strategy, spec.dataset, spec.num_nodes, spec.noniid)
    return f"stress_{names[-1]}" if stress else names[0]


def check_resumable(
    study: TunedStudy, wanted: TrialSetup | None, ranges: Sequence[str] = ()
) -> None:
    """Refuse to add trials whose scores could not be compared with the earlier ones."""
    stored = study.design
    changed = []
    if wanted:
        names = sorted({*stored.keys, *wanted.keys})
        changed = [name for name in names if stored.keys.get(name) != wanted.keys.get(name)]
        changed += ["--stress"] * (stored.stress != wanted.stress)
        asked = read_ranges(study.spec({}), ranges) if not changed else {}
        changed += [name for name, span in asked.items() if stored.space.get(name) != span]
    if changed:
        raise InputError(
            f"study {study.name!r} differs in {listing(changed)}; it has "
            f"{json.dumps(stored.keys)}. Give another --study-name, or only the name to resume."
        )
    if files_digest(study.spec({})) != stored.files_digest:
        raise InputError(f"the data of study {study.name!r} has changed; give another name")


@dataclass(frozen=True)
class Shift:
    """One worker's task: take trials until the study has `trials` of them."""

    storage: Storage
    name: str
    trials: int
    tell: Callable[[str], None]


def tune(shift: Shift, workers: int | None) -> None:
    """Bring the study up to its number of trials. Other calls may work on it meanwhile."""
    for _ in range(MOST_STARTS + 1):
        with open_study(shift.storage, shift.name) as study:
            done = sum(trial.state.is_finished() for trial in study.optuna.trials)
            due = max(shift.trials, len(study.optuna.trials)) - done
        shifts = [shift] * min(workers or min(usable_cores(), USUAL_WORKERS), due)
        if None not in [answer for _, answer in in_parallel(_work, shifts, len(shifts))]:
            return
        shift.tell(f"{KILLED} Its trial is run again.")
    raise RunError(f"{KILLED} The finished trials are kept; try fewer --workers.")


def check_fruitful(study: TunedStudy) -> None:
    """Fail if every trial has ended, and none with a graph."""
    rows = study.rows()
    if not study.ranked() and all(row["state"] != "running" for row in rows):
        raise RunError(f"no trial gave a graph. Trial 0: {rows[0]['error'] or 'it has no edge.'}")


def _work(shift: Shift) -> bool:
    with open_study(shift.storage, shift.name) as study:
        while True:
            with _next_trial(shift, study) as trial:
                if trial is None:
                    return True
                shift.tell(f"[trial {trial.number}] {_run(study, trial)}")


@contextmanager
def _next_trial(shift: Shift, study: TunedStudy) -> Iterator[optuna.Trial | None]:
    """Hold the lock of a trial: one whose worker has died, or else a new one.

    A running trial that nobody holds is run again under its own number, with its own values.
    """
    with ExitStack() as held:
        with shift.storage.lock(f"{study.name}@study"):
            trials = study.optuna.get_trials(deepcopy=False)
            running = [trial.number for trial in trials if trial.state == TrialState.RUNNING]
            taken = None
            for number in itertools.chain(running, range(len(trials), shift.trials)[:1]):
                if held.enter_context(shift.storage.lock(f"{study.name}@{number}", wait=False)):
                    taken = _take(study, number, new=number == len(trials))
                if taken:
                    break
                held.close()
        yield taken


def _take(study: TunedStudy, number: int, new: bool) -> optuna.Trial | None:
    """Draw the trial's values while the study is locked, so that other workers avoid them."""
    # A seed per trial makes a resumed study draw what an unbroken one would have.
    seed = (study.design.keys.get("seed", 0) * 1_000_003 + number) % 2**32
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        sampler = TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS, constant_liar=True)
        first = PartialFixedSampler(study.design.first, sampler)
    study.optuna.sampler = sampler if number else first
    if new:
        trial = study.optuna.ask()
    else:
        study_id = study.database.get_study_id_from_name(study.name)
        trial_id = study.database.get_trial_id_from_study_id_trial_number(study_id, number)
        if study.database.get_trial(trial_id).state.is_finished():  # just before it was locked
            return None
        trial = optuna.Trial(study.optuna, trial_id)
    for name, span in study.design.space.items():
        span.suggest(trial, name)
    return trial


def _run(study: TunedStudy, trial: optuna.Trial) -> str:
    """Run and record a trial, and return a line about it."""
    starts = trial.user_attrs.get("starts", 0) + 1
    trial.set_user_attr("starts", starts)
    try:
        if starts > MOST_STARTS:
            raise RunError(f"Its worker died {MOST_STARTS} times.")
        spec = study.spec(trial.params)
    except (InputError, RunError) as error:
        trial.set_user_attr("outcome", {"error": str(error)})
        study.optuna.tell(trial, state=TrialState.FAIL)
        return f"failed. {error}"
    outcome = attempt(spec, CollapseWatch())
    value = score(outcome, spec, study.design.stress)
    metrics = outcome.summary.metrics if outcome.summary else None
    figures = metrics.model_dump() if metrics else {"error": outcome.error}
    trial.set_user_attr("outcome", figures | {"seconds": round(outcome.seconds, 2)})
    if value is None:
        study.optuna.tell(trial, state=TrialState.FAIL)
        return f"failed. {outcome.error}"
    if outcome.failure == "pruned":
        study.optuna.tell(trial, state=TrialState.PRUNED)
        return f"pruned. {outcome.error}"
    study.optuna.tell(trial, value)
    found = f"SHD={metrics.shd} F1={metrics.f1:.2f}" if metrics else f"({outcome.failure})"
    return f"score={value:.3f} {found} in {outcome.seconds:.1f} s"
