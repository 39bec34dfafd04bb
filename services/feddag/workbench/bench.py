"""The benchmark suite's contract: a JSON spec and a data folder in, bench_result.json out."""

import json
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from feddag.errors import InputError, RunError
from feddag.folders import replace_file
from feddag.lab.studies.advice import advice_for, usual_names
from feddag.names import listing
from feddag.spec.data import DataKeys
from feddag.spec.keys import STRATEGIES, kebab
from feddag.spec.run import RunSpec, parse_spec
from feddag.workbench.runner import RunOutcome, attempt, check_analysis, is_used

RESULT = "bench_result.json"
MAX_SPEC_BYTES = 1 << 20
TYPO_LIKENESS = 0.85  # `num_round` is a slip; `exp_id` is the suite's own business
NAMES = {kebab(name): name for name in RunSpec.model_fields}
# `tune-trials` sized the study that FedDAG-Flower offered to start. Nothing is asked here.
OWN_KEYS = ("heterogeneity", "tune-trials")
DESCRIBING = ("dataset", "num-nodes", "num-clients", "num-samples", "noniid")


class Unsupported(InputError):
    """A request for something that FedDAG does not do."""


class BenchResult(BaseModel):
    format_version: int = 1
    status: Literal["ok", "skipped", "error"]
    shd: int | None = None
    tpr: float | None = None
    fdr: float | None = None
    fpr: float | None = None
    f1: float | None = None
    is_dag: bool | None = None
    runtime_s: float = 0.0
    error: str | None = None
    extra: dict[str, Any] = {}


@dataclass(frozen=True)
class Request:
    spec: RunSpec
    """The keys of the run, without those that describe the data: the suite has made it."""
    scenario: DataKeys
    ignored: list[str]
    study: dict[str, Any]
    """What was made of the study, as `extra.study` reports it."""


def read_request(path: Path) -> Request:
    """Read the suite's spec, and apply the study that goes with it."""
    general = _read_json(path)
    extra = general.pop("extra", None) or {}
    if not isinstance(extra, dict):
        raise InputError(f"{path}: 'extra' must be a table of keys")
    general, extra = _spelled(general), _spelled(extra)
    strategy = (general | extra).get("strategy", "search")
    if strategy not in STRATEGIES:
        raise Unsupported(f"there is no strategy {strategy!r}, only {listing(STRATEGIES)}")
    ignored = [name for name in general if _is_foreign(name, strategy)]
    keys = {name: value for name, value in general.items() if name not in ignored} | extra
    described = {name: keys[name] for name in DESCRIBING if name in keys}
    if "heterogeneity" in keys and "noniid" not in extra:
        kind = str(keys["heterogeneity"]).lower().replace("-", "").replace("_", "")
        if kind not in ("iid", "noniid"):
            raise InputError("key 'heterogeneity' must be iid or noniid")
        described["noniid"] = kind == "noniid"
    # The suite may split a network's rows unevenly, which our generator does not do.
    dataset = described.pop("dataset", None)
    scenario = parse_spec(described).model_copy(update={"dataset": dataset and str(dataset)})
    ignored += ["tune-trials"] * ("tune-trials" in keys)
    run_keys = {
        name: value
        for name, value in keys.items()
        if name not in OWN_KEYS and NAMES.get(name) not in DataKeys.model_fields
    }
    spec, study = _with_study(parse_spec(run_keys | {"strategy": strategy}), scenario)
    check_analysis(spec)
    return Request(spec, scenario, ignored, study)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
        keys = json.loads(content) if len(content) <= MAX_SPEC_BYTES else None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(keys, dict):
        raise InputError(f"{path} must hold one JSON object, of at most 1 MiB")
    return keys


def _spelled(keys: dict[str, Any]) -> dict[str, Any]:
    return {kebab(k): v for k, v in keys.items() if v is not None}


def _is_foreign(name: str, strategy: str) -> bool:
    """The suite's spec serves many algorithms, so not every key outside `extra` is for this one."""
    if name in NAMES:
        return not is_used(NAMES[name], strategy)
    return name not in OWN_KEYS and not get_close_matches(name, NAMES, 1, TYPO_LIKENESS)


def _with_study(spec: RunSpec, scenario: DataKeys) -> tuple[RunSpec, dict[str, Any]]:
    """A batch job goes on without a study that it cannot have, and records why."""
    usual = usual_names(spec.strategy, scenario.dataset, scenario.num_nodes, scenario.noniid)
    names = [spec.study_name] if spec.study_name else usual
    reasons = []
    for name in names if spec.use_study else ():
        try:
            advice = advice_for(spec.updated(study_name=name))
        except (InputError, RunError) as error:
            reasons.append(str(error).removeprefix("key 'study-name': "))
            continue
        assert advice is not None
        return spec.updated(study_name=name, study_trial=advice.trial), {
            "study_name": name,
            "used": True,
            "score": advice.score,
            "trial_number": advice.trial,
            "n_trials_in_study": advice.trials,
            "knobs_applied": advice.applied,
        }
    reason = "; ".join(reasons) or "use-study is false"
    unused = {"study_name": names[-1], "used": False, "reason": reason}
    return spec.updated(study_name=None, study_trial=None), unused


def run_bench(exp_json: Path, data_dir: Path, output_dir: Path) -> BenchResult:
    """Run, and write bench_result.json whatever happens. An error is then raised as well."""

    def write(result: BenchResult) -> BenchResult:
        replace_file(output_dir / RESULT, result.model_dump_json(indent=1).encode())
        return result

    # If this job is killed, an earlier job's numbers must not pass for its own.
    write(BenchResult(status="error", error="the run has not finished"))
    try:
        request = read_request(exp_json)
        spec = _on_files(request, data_dir).updated(output_dir=str(output_dir))
    except Unsupported as error:
        return write(BenchResult(status="skipped", error=str(error)))
    except InputError as error:
        write(BenchResult(status="error", error=str(error)))
        raise
    outcome = attempt(spec)
    result = write(_result(request, outcome))
    if outcome.failure:
        raise (InputError if outcome.failure == "input" else RunError)(outcome.error)
    return result


def _on_files(request: Request, folder: Path) -> RunSpec:
    spec = request.spec.updated(data_dir=str(folder), centralized_data_path=None)
    if "num_clients" in request.scenario.model_fields_set:
        spec = spec.updated(num_clients=request.scenario.num_clients)
    if spec.true_edges is None and not spec.true_dag_path:
        spec = spec.updated(true_dag_path=str(folder / "true_dag.npy"))
    return spec


def _result(request: Request, outcome: RunOutcome) -> BenchResult:
    extra: dict[str, Any] = {"strategy": request.spec.strategy, "study": request.study}
    extra |= {"ignored_keys": request.ignored}
    summary = outcome.summary
    if summary is None or summary.metrics is None:
        return BenchResult(
            status="error",
            is_dag=False if outcome.failure == "cyclic" else None,
            runtime_s=outcome.seconds,
            error=outcome.error,
            extra=extra,
        )
    metrics = summary.metrics.model_dump()
    headline = {name: metrics.pop(name) for name in BenchResult.model_fields if name in metrics}
    extra |= metrics | summary.model_dump(include={"rounds", "stop_reason", "notices", "spec"})
    return BenchResult(status="ok", runtime_s=outcome.seconds, extra=extra, **headline)
