"""`feddag tune`."""

from typing import Annotated

import typer

from feddag.cli.options import Config, Settings
from feddag.cli.study import StorageOption, show
from feddag.terminal import tell


def tune(
    study_name: Annotated[
        str | None,
        typer.Option(
            help="The study's name. By default one that `feddag bench` finds, such as gs_sim10."
        ),
    ] = None,
    trials: Annotated[
        int,
        typer.Option(
            "--trials", "--n-trials", min=1, max=100_000, help="Trials in all, earlier calls' too."
        ),
    ] = 30,
    config: Config = None,
    settings: Settings = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="KEY=LOW:HIGH",
            help="Also tune this key. For choices, write KEY=A,B,C.",
        ),
    ] = None,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also search size, sites and heterogeneity.")
    ] = False,
    storage: StorageOption = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="Processes. One per core by default, up to 4."),
    ] = None,
) -> None:
    """Tune a strategy's hyperparameters against a true graph."""
    from feddag.folders import replace_file
    from feddag.lab.studies.storage import Storage
    from feddag.lab.studies.study import open_study
    from feddag.spec.load import collect_keys
    from feddag.workbench import tuning
    from feddag.workbench.grids import csv_bytes

    place = Storage.of(storage)
    keys = collect_keys(config, settings or ())
    named = keys.pop("study-name", None)
    name = study_name or (named and str(named))
    resuming = name and not (keys or ranges or stress)
    design = None if resuming else tuning.design_study(keys, stress, ranges or ())
    name = name or tuning.default_name(keys, stress)
    with open_study(place, name, design) as study:
        tuning.check_resumable(study, design, ranges or ())
        tell(f"Study {name} in {place} searches {', '.join(study.design.space)}")
    tuning.tune(tuning.Shift(place, name, trials, tell), workers)
    with open_study(place, name) as study, place.lock(f"{name}@study"):
        replace_file(place.file(name, "_trials.csv"), csv_bytes(study.rows()))
        tuning.check_fruitful(study)
    show(name, storage=storage)
