"""The study of `feddag demo`: does a drug lower blood pressure, at three simulated hospitals?

Patients with a high pressure or with diabetes are treated more often (confounding by indication),
so the crude comparison hides the drug's effect.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from scipy.special import expit

from feddag.folders import replace_file

PATIENTS = {"site_1": 1500, "site_2": 1000, "site_3": 500}
TRUE_EFFECT = -8.0  # mmHg, in every patient
TRUE_EDGES = (
    ("age", "diabetes"),
    ("bmi", "diabetes"),
    ("age", "sbp_before"),
    ("bmi", "sbp_before"),
    ("diabetes", "treated"),
    ("sbp_before", "treated"),
    ("diabetes", "sbp_after"),
    ("sbp_before", "sbp_after"),
    ("treated", "sbp_after"),
)
SPEC = {
    "tiers": [["age", "bmi"], ["diabetes", "sbp_before"], ["treated"], ["sbp_after"]],
    "exposure": "treated",
    "outcome": "sbp_after",
}
FIRST_TIER = [["age", "bmi"], ["*"]]  # the whole order would allow no cycle, and h would stay 0
SPEC_FILE = "study.toml"


def hospital(patients: int, random: np.random.Generator) -> pd.DataFrame:
    """One hospital's table. Each has its own case mix, and its own readiness to treat."""
    age = random.normal(random.normal(60, 2), 10, patients)
    bmi = random.normal(28, 4, patients)
    diabetes = random.random(patients) < expit(-1.2 + 0.05 * (age - 60) + 0.18 * (bmi - 28))
    before = random.normal(145 + 0.6 * (age - 60) + 1.2 * (bmi - 28), 12)
    odds = random.normal(-0.5, 0.2) + 0.07 * (before - 145) + diabetes
    treated = random.random(patients) < expit(odds)
    after = random.normal(143 + 0.7 * (before - 145) + 5 * diabetes + TRUE_EFFECT * treated, 9)
    return pd.DataFrame(
        {
            "age": age.round().astype(int),
            "bmi": bmi.round(1),
            "diabetes": diabetes.astype(int),
            "sbp_before": before.round().astype(int),
            "treated": treated.astype(int),
            "sbp_after": after.round().astype(int),
        }
    )


def write_study(folder: Path, seed: int = 0) -> list[Path]:
    """Write the spec and a table per hospital, and return the tables' paths."""
    random = np.random.default_rng(seed)
    tables = {folder / f"{name}.csv": hospital(rows, random) for name, rows in PATIENTS.items()}
    for path, table in tables.items():
        replace_file(path, table.to_csv(index=False).encode())
    replace_file(folder / SPEC_FILE, tomli_w.dumps(SPEC).encode())
    return list(tables)
