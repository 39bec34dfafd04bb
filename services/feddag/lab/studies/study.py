"""A stored study: Optuna's trials, and what this project needs to repeat them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState
from pydantic import BaseModel, ConfigDict

from feddag.errors import InputError, RunError
from feddag.lab.studies.ranges import Range
from feddag.lab.studies.storage import Storage
from feddag.spec.run import RunSpec, parse_spec

FORMAT_VERSION = 1
ATTRIBUTE = "feddag"
EMPTY_SCORE = -0.5  # of a trial that gave no edge, or was pruned on its way there
TRIAL_FIGURES = ("f1", "shd", "tpr", "fdr", "edges", "seconds", "error")


class NoStudy(InputError):
    """There is no study of that name, or it has nothing to offer."""


class TrialSetup(BaseModel):
    """What every trial of a study shares. It is stored with the study, and never changes."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    keys: dict[str, Any]
    files_digest: str
    stress: bool
    space: dict[str, Range]
    first: dict[str, Any]
    """The values of trial 0: the preset's, so that the best trial is no worse than no tuning."""


@dataclass(frozen=True)
class TunedStudy:
    name: str
    design: TrialSetup
    database: RDBStorage
    optuna: optuna.Study

    def spec(self, values: dict[str, Any]) -> RunSpec:
        return parse_spec(self.design.keys | values)

    def ranked(self) -> list[FrozenTrial]:
        """Return the trials that gave a graph with edges, best first; on a tie the earlier."""
        trials = self.optuna.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        good = [trial for trial in trials if trial.user_attrs.get("outcome", {}).get("edges")]
        return sorted(good, key=lambda trial: (-trial.values[0], trial.number))

    def trial(self, number: int | None = None) -> FrozenTrial:
        """Return the trial of this number, or else the best."""
        for trial in self.ranked():
            if number in (None, trial.number):
                return trial
        if number is None:
            raise NoStudy(f"key 'study-name': no trial of {self.name!r} has given a graph yet")
        raise InputError(f"key 'study-trial': {self.name!r} has no trial {number} with a graph")

    def rows(self) -> list[dict[str, Any]]:
        """Return a row per trial: the ranked ones first."""
        rank = {trial.number: place for place, trial in enumerate(self.ranked(), start=1)}
        trials = self.optuna.get_trials(deepcopy=False)
        return [
            {
                "rank": rank.get(trial.number),
                "trial": trial.number,
                "state": trial.state.name.lower(),
                "score": EMPTY_SCORE if trial.state == TrialState.PRUNED else trial.value,
                **{name: trial.user_attrs.get("outcome", {}).get(name) for name in TRIAL_FIGURES},
                **{name: trial.params.get(name) for name in self.design.space},
            }
            for trial in sorted(trials, key=lambda trial: rank.get(trial.number, len(rank) + 1))
        ]


@contextmanager
def _database(storage: Storage, name: str, create: bool) -> Iterator[RDBStorage]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with storage.reporting_faults():
        url, options = storage.address(name)
        if create or storage.postgres:
            # Optuna makes its tables on first use, and two workers would both try.
            with storage.lock("tables"):
                database = _connect(url, options, storage)
        else:
            database = _connect(url, options, storage)
        try:
            yield database
        finally:
            database.remove_session()
            database.engine.dispose()


def _connect(url: str, options: dict[str, object], storage: Storage) -> RDBStorage:
    database = RDBStorage(url, options, skip_compatibility_check=True)
    if (version := database.get_current_version()) not in database.get_all_versions():
        raise InputError(f"the studies in {storage} need a newer Optuna (schema {version})")
    if version != database.get_head_version():
        database.upgrade()
    return database


@contextmanager
def open_study(
    storage: Storage, name: str, design: TrialSetup | None = None
) -> Iterator[TunedStudy]:
    """Open a study. With a `design`, create it if there is none of that name."""
    absent = NoStudy(f"key 'study-name': there is no study {name!r} in {storage}")
    if not (storage.file(name).is_file() or storage.postgres or design):
        raise absent
    with _database(storage, name, create=design is not None) as database:
        if design:
            with storage.lock(f"{name}@study"):
                made = optuna.create_study(
                    storage=database, study_name=name, direction="maximize", load_if_exists=True
                )
                if ATTRIBUTE not in made.user_attrs and not made.trials:
                    made.set_user_attr(ATTRIBUTE, design.model_dump(mode="json"))
        try:
            study = optuna.load_study(study_name=name, storage=database)
        except KeyError:
            raise absent from None
        if (stored := study.user_attrs.get(ATTRIBUTE)) is None:
            raise NoStudy(f"key 'study-name': {name!r} was not made by `feddag tune`")
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"study {name!r} has format {stored['format_version']}: use a newer feddag"
            )
        yield TunedStudy(name, TrialSetup.model_validate(stored), database, study)


def overview(storage: Storage) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return a row per study, and a row per trial of them all."""
    names = [path.stem for path in storage.folder.glob("*.db")]
    if storage.postgres:
        with _database(storage, "", create=False) as database:
            names = optuna.get_all_study_names(database)
    if not names:
        raise NoStudy(f"there is no study in {storage}")
    studies: list[dict[str, Any]] = []
    trials = []
    for name in sorted(names):
        try:
            with open_study(storage, name) as study:
                rows = study.rows()
        except (InputError, RunError) as error:
            studies.append({"study": name, "problem": str(error)})
            continue
        strategy = study.design.keys.get("strategy", "search")
        best = {key: row[key] for row in rows[:1] for key in ("trial", "score", "f1", "shd")}
        studies.append({"study": name, "strategy": strategy, "trials": len(rows), **best})
        trials += [{"study": name, **row} for row in rows]
    return studies, trials
