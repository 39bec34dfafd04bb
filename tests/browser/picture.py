"""`python -m tests.browser.picture` makes the README's picture of a run's page."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from scipy.special import expit

import feddag
from tests.api.hub import Hub
from tests.browser.screens import chromium, sign_in, watched_tab

PICTURE = Path(__file__).resolve().parents[2] / "docs/images/run-page.png"
TIERS = [["age", "smoker", "bmi"], ["hba1c", "systolic_bp"], ["egfr", "statin"], ["stroke"]]


def patients(seed, rows=1500):
    """An invented cohort, whose effects are not estimates of anything."""
    rng = np.random.default_rng(seed)
    age, bmi = rng.normal(64, 10, rows), rng.normal(28, 4, rows)
    smoker = rng.random(rows) < 0.25
    hba1c = 42 + 1.1 * (bmi - 28) + rng.normal(0, 7, rows)
    pressure = 135 + 0.6 * (age - 64) + 1.2 * (bmi - 28) + rng.normal(0, 13, rows)
    egfr = 78 - 0.7 * (age - 64) - 0.5 * (hba1c - 42) + rng.normal(0, 12, rows)
    statin = rng.random(rows) < expit(0.09 * (hba1c - 42) - 0.4)
    stroke = rng.random(rows) < expit(0.04 * (pressure - 135) + smoker - 0.8 * statin - 1.8)
    columns = [age, smoker, bmi, hba1c, pressure, egfr, statin, stroke]
    names = [name for tier in TIERS for name in tier]
    return pd.DataFrame(dict(zip(names, columns, strict=True))).round(1)


def main():
    result = feddag.discover([patients(seed) for seed in range(4)], tiers=TIERS)
    with tempfile.TemporaryDirectory() as folder, Hub(f"sqlite:///{folder}/hub.db") as hub:
        run = hub.populated().complete(result.files(), name="Stroke risk (simulated)", tiers=TIERS)
        with chromium() as browser, watched_tab(browser, hub.url) as page:
            page.set_viewport_size({"width": 920, "height": 800})
            sign_in(page, hub.url, hub.tokens["researcher"], f"#/runs/{run}")
            expect(page.get_by_text("What was asked")).to_be_visible()
            graph = page.locator("section", has=page.locator("h2:text-is('Graph')")).bounding_box()
            clip = {"x": 0, "y": 0, "width": 920, "height": graph["y"] + graph["height"] + 14}
            page.screenshot(path=PICTURE, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
