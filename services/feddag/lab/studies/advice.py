"""Applying a study's values below the keys that the user set."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from feddag.errors import InputError
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec, parse_spec
from feddag.spec.training import TrainingKeys

if TYPE_CHECKING:
    from feddag.lab.studies.study import TunedStudy

PREFIXES = {"AS_FedDAG_linear": "asl", "GS_FedDAG": "gs", "AS_FedDAG": "as"}
# The values were tuned together with the study's fixed training keys, so those come along.
# Its data, seeds, hardware and share of sites do not.
CARRIED = frozenset(
    map(kebab, {*TrainingKeys.model_fields, "strategy", "form", "mechanisms", "equal_variance"})
) - {"device", "model-seed", "fraction-train"}


@dataclass(frozen=True)
class Advice:
    spec: RunSpec
    """The user's spec with the values filled in, and the trial's number."""
    trial: int
    score: float
    trials: int
    applied: dict[str, Any]


def advice_for(spec: RunSpec) -> Advice | None:
    """Look up the study that `spec` names. A missing one is an error, never a quiet default."""
    if not (spec.study_name and spec.use_study):
        return None
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import open_study

    with open_study(Storage.of(), spec.study_name) as study:
        trial, trials = study.trial(spec.study_trial), len(study.optuna.trials)
    tuned, given = study.spec(trial.params), spec.given()
    if given.get("strategy", tuned.strategy) != tuned.strategy:
        raise InputError(
            f"key 'study-name': {study.name!r} tuned {tuned.strategy}, not {spec.strategy}"
        )
    applied = {k: v for k, v in tuned.given().items() if k in CARRIED and k not in given}
    advised = parse_spec(applied | given | {"study-trial": trial.number})
    return Advice(advised, trial.number, trial.values[0], trials, applied)


def as_toml(study: "TunedStudy", number: int | None, with_data: bool) -> str:
    """Return a trial's keys as a run.toml: those that `study-name` would apply, or all."""
    trial = study.trial(number)
    keys = study.spec(trial.params).model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude_none=True
    )
    kept = {name: value for name, value in keys.items() if with_data or name in CARRIED}
    title = f"# Trial {trial.number} of study {study.name}: score {trial.values[0]:.3f}"
    return f"{title}\n{tomli_w.dumps(kept)}"


def usual_names(strategy: str, dataset: str | None, nodes: int | None, noniid: bool) -> list[str]:
    """Return the names that a study of this setting goes by, the most specific first."""
    simulated = dataset in (None, "simulation")
    data = "sim" if simulated else Path(str(dataset)).name.partition(".")[0].lower()
    letters = "".join(c for c in data if c.isascii() and c.isalnum())[:60]
    general = f"{PREFIXES.get(strategy, strategy)}_{letters}"
    size = nodes if simulated and nodes else ""
    return list(dict.fromkeys([f"{general}{size}{'_noniid' * noniid}", general]))
