"""Tables with one patient who is unique in some way. The other patients are new for each seed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SITES = 3
KINDS = ("value", "common", "rare")
PER_KIND = 6  # independent secrets of one patient, each of which is a reading
SECRETS = {f"{kind}{number}": kind for kind in KINDS for number in range(PER_KIND)}
COMMON_SHARE, RARE_SHARE = 0.35, 0.05
FEWEST_CASES = 7  # of a flag at a site, so that it is always modelled
APPENDED = 25
VISITS = 4


@dataclass(frozen=True)
class Plant:
    frames: list[pd.DataFrame]
    """The patient is the first row of the first site."""
    marks: tuple[str, ...] = ()
    """The columns that set the patient apart. A reader knows the patient's cells of these."""
    relation: dict[str, float] = field(default_factory=dict)
    """A combination of the marks that is 0 for all other patients."""
    compared: tuple[tuple[str, ...], ...] = ()
    """Sets of marks on whose complete rows the coordinator asks for the secrets' totals."""
    earlier: list[pd.DataFrame] | None = None
    """The tables of a run before the patient came."""
    keys: dict[str, Any] = field(default_factory=dict)
    earlier_keys: dict[str, Any] = field(default_factory=dict)
    """Those that the run on the `earlier` tables has in their place."""
    secrets: dict[str, str] = field(default_factory=SECRETS.copy)
    """The kind of each column that is to be read."""
    public: tuple[str, ...] = ("male",)
    """What else a reader knows of the patient. It gives a difference of products its sign."""

    def cell(self, column: str) -> Any:
        return self.frames[0][column].iloc[0]

    def truth(self, secret: str) -> float:
        """A flag as it is, and a number in standard deviations, so that columns can be pooled."""
        cells, own = pd.concat(frame[secret] for frame in self.frames), self.frames[0][secret]
        value = own[: VISITS if "lags" in self.keys else 1].mean()
        return (value - cells.mean()) / cells.std() if self.secrets[secret] == "value" else value


Way = Callable[[Generator, int], Plant]


def _population(random: Generator, rows: int) -> list[pd.DataFrame]:
    frames = []
    for site in range(SITES):
        male = random.random(rows) < 0.5
        male[0] = True
        columns = {"male": 1.0 * male}
        for name, kind in SECRETS.items():
            if kind == "value":
                columns[name] = 50 + 10 * (random.normal(size=rows) + 0.4 * male)
                continue
            share = RARE_SHARE if kind == "rare" else COMMON_SHARE + 0.2 * (male - 0.5)
            draws = random.random(rows)
            columns[name] = 1.0 * (draws <= np.maximum(share, np.sort(draws)[FEWEST_CASES]))
            if not site:
                # The area under the curve does not depend on this share, and is surest at a half.
                columns[name][0] = random.integers(2)
        frames.append(pd.DataFrame(columns))
    return frames


def twins(random: Generator, rows: int) -> Plant:
    """Two common flags agree in all patients but one."""
    frames, share = _population(random, rows), random.uniform(0.3, 0.5)
    for frame in frames:
        frame["diabetes"] = frame["metformin"] = 1.0 * (random.random(rows) < share)
    frames[0].loc[0, ["diabetes", "metformin"]] = 1, 0
    marks = "diabetes", "metformin"
    return Plant(frames, marks, {"diabetes": 1, "metformin": -1}, compared=(marks,))


def required_twins(random: Generator, rows: int) -> Plant:
    plant = twins(random, rows)
    return replace(plant, keys={"required": [(m, s) for m in plant.marks for s in plant.secrets]})


def twin_groups(random: Generator, rows: int) -> Plant:
    """Table 1 by each of two such flags."""
    plant = twins(random, rows)
    keys = {"analysis": "describe", "by": "diabetes"}
    return replace(plant, earlier=plant.frames, keys=keys, earlier_keys={"by": "metformin"})


def left_out(random: Generator, rows: int) -> Plant:
    """A condition leaves out the patient alone, known by a height that is nobody else's."""
    frames = _population(random, rows)
    for frame in frames:
        frame["height"] = random.normal(170, 9, rows).round()
    frames[0].loc[0, "height"] = height = 170.5 + random.integers(-9, 9)
    keys = {"exclude": ["height"], "where": ["height > 0"]}
    return Plant(frames, earlier=frames, keys=keys, earlier_keys={"where": [f"height != {height}"]})


def twin_formulas(random: Generator, rows: int, amount: float) -> Plant:
    """Two formulas agree in all patients but one, and differ in that one by `amount`."""
    frames = _population(random, rows)
    for frame in frames:
        frame["height"], frame["weight"] = random.normal([[170], [75]], 9, (2, rows)).round()
    frames[0].loc[0, "height"] = 170.5
    for frame in frames:  # for the reader, who knows the patient's cells of the marks
        frame["area"] = frame["twin"] = frame["height"] * frame["weight"]
    spike = f"{amount} / (1 + ((height - 170.5) * 1e9) ** 2)"
    derive = {"area": "height * weight", "twin": f"height * weight + {spike}"}
    keys = {"exclude": ["height", "weight"], "derive": derive}
    return Plant(frames, ("twin", "area"), {"twin": 1, "area": -1}, keys=keys)


def refresh(random: Generator, rows: int) -> Plant:
    """Some rows are appended, of which only the patient's has the secret columns."""
    frames = _population(random, rows + APPENDED)
    for frame in frames:
        frame.loc[1 : APPENDED - 1, list(SECRETS)] = np.nan
        # `histories` refreshes the last rows, and those must leave the secrets' totals as they are.
        frame.loc[len(frame) - rows // 4 :, list(SECRETS)] = np.nan
    earlier = [frame[APPENDED:] for frame in frames]
    return Plant([frames[0], *earlier[1:]], earlier=earlier)


def new_case(random: Generator, rows: int) -> Plant:
    """Some rows are appended, of which only the patient's has a rare level."""
    frames = _population(random, rows + APPENDED)
    for frame in frames:
        frame["lupus"] = 1.0 * frame.index.isin(APPENDED + np.arange(2 * FEWEST_CASES))
    frames[0].loc[0, "lupus"] = 1
    earlier = [frame[APPENDED:] for frame in frames]
    return Plant([frames[0], *earlier[1:]], ("lupus",), earlier=earlier)


def lone_level(random: Generator, rows: int) -> Plant:
    """The patient's level is common elsewhere, and another column has gaps."""
    frames = _population(random, rows)
    for site, frame in enumerate(frames):
        frame["ward"] = random.choice(["east", "north", "west"][: 3 if site else 2], rows)
        frame["bmi"] = np.where(random.random(rows) < 0.1, np.nan, random.normal(27, 4, rows))
    frames[0].loc[0, ["ward", "bmi"]] = "west", 31
    return Plant(frames, ("ward", "bmi"), compared=(("bmi",), ("ward", "bmi"), ("ward",)))


def two_gaps(random: Generator, rows: int) -> Plant:
    """Only the patient lacks both of two columns."""
    frames, marks, share = (
        _population(random, rows),
        ("smoker", "statin"),
        random.uniform(0.07, 0.1),
    )
    for frame in frames:
        lacks = random.random(rows) // share
        for number, mark in enumerate(marks):
            frame[mark] = np.where(lacks == number, np.nan, random.integers(2, size=rows))
    frames[0].loc[0, list(marks)] = np.nan
    return Plant(frames, marks, compared=((), marks[:1], marks[1:], marks))


def extreme(random: Generator, rows: int) -> Plant:
    """One value lies far out, yet not so far that it counts as an error."""
    frames = _population(random, rows)
    for frame in frames:
        frame["skinfold"] = random.normal(30, 8, rows)
    frames[0].loc[0, "skinfold"] = 30 + 8 * random.uniform(6, 10)
    return Plant(frames, ("skinfold",))


def bounded_once(random: Generator, rows: int) -> Plant:
    """Of two runs on a few columns, one has the value that takes most of the patient's weight."""
    spare = {f"spare{at}": random.normal(size=rows) for at in range(2 * len(SECRETS))}
    frames = [frame.assign(**spare) for frame in extreme(random, rows).frames]
    keys = {"exclude": [*spare, "skinfold"]}
    return Plant(frames, earlier=frames, keys=keys, earlier_keys={"exclude": list(spare)})


def slip(random: Generator, rows: int) -> Plant:
    """A total is the sum of its parts in all rows but one."""
    frames = _population(random, rows)
    for frame in frames:
        frame["ldl"], frame["hdl"] = random.normal(120, 20, rows), random.normal(60, 15, rows)
        frame["total"] = frame["ldl"] + frame["hdl"]
    frames[0].loc[0, "total"] += random.uniform(10, 60)
    return Plant(frames, ("total", "ldl", "hdl"), {"total": 1, "ldl": -1, "hdl": -1})


def pima(random: Generator, _: int) -> Plant:
    """The row whose `SkinThickness` is 99, with the secrets of other rows."""
    table = pd.read_csv(DATA / "pima" / "pima.csv").sample(frac=1, random_state=random)
    table = _with_first(table, table["SkinThickness"] == 99)
    _redraw(table, ["Age", "Glucose", "Outcome"], random)
    table.loc[0, "Glucose"] = random.choice(table["Glucose"][table["Glucose"] > 0])
    table["Rare"] = 1 * (random.random(len(table)) < RARE_SHARE)
    table.loc[0, ["Outcome", "Rare"]] = random.integers(2, size=2)
    secrets = {"Age": "value", "Glucose": "value", "Outcome": "common", "Rare": "rare"}
    frames = [table[site::SITES] for site in range(SITES)]
    return Plant(frames, ("SkinThickness",), secrets=secrets, public=())


def heart(random: Generator, _: int) -> Plant:
    """A patient who is alone in a cell of three discrete columns, with new secrets.

    They are several draws of three of the columns, since a run costs more than a further column.
    """
    marks, sources = ["cp", "restecg", "slope"], ["target", "exang", "fbs"]
    files = sorted((DATA / "heart-disease").glob("*.csv"))
    frames = [pd.read_csv(file).drop(columns=["ca", "thal"]) for file in files]
    cells = pd.concat(frames).value_counts(marks)
    frames[0] = _with_first(frames[0], frames[0].set_index(marks).index.map(cells) == 1)
    for number in range(PER_KIND):
        secrets = [f"{kind}{number}" for kind in KINDS]
        for frame in frames:
            frame[secrets] = frame[sources]
            _redraw(frame, secrets, random)
        frames[0].loc[0, secrets] = random.integers([5, 2, 2])
    frames = [frame.drop(columns=sources) for frame in frames]
    keys = {"columns": {"chol": {"missing": [0]}}}
    return Plant(frames, tuple(marks), compared=(tuple(marks),), keys=keys, public=())


def _with_first(table: pd.DataFrame, chosen: Any) -> pd.DataFrame:
    return table.iloc[np.argsort(~np.asarray(chosen), kind="stable")].reset_index(drop=True)


def _redraw(table: pd.DataFrame, columns: list[str], random: Generator) -> None:
    """A file is the same for all seeds, so a reader would else learn the other patients' sums."""
    table[columns] = random.choice(table[columns].to_numpy(), len(table))


def with_visits(plant: Plant, random: Generator) -> Plant:
    """Give each patient several rows, in which the numbers vary about the patient's own."""
    frames = []
    for frame in plant.frames:
        visits = frame.loc[frame.index.repeat(VISITS)].reset_index(names="patient")
        visits["visit"] = np.arange(len(visits)) % VISITS
        for name in (name for name, kind in plant.secrets.items() if kind == "value"):
            visits[name] += random.normal(0, 0.4 * frame[name].std(), len(visits))
        frames.append(visits)
    keys = {"subject_column": "patient", "time_column": "visit", "lags": 1}
    return replace(plant, frames=frames, keys=plant.keys | keys)
