"""Small tables with the traits of clinical records. Each function draws one site's columns."""

import numpy as np
import pandas as pd
from scipy.special import expit


def sites(draw, seed=0, rows=600, count=3):
    random = np.random.default_rng(seed)
    return [pd.DataFrame(draw(random, rows)) for _ in range(count)]


def faults(result, truth):
    """Missing and false edges, and settled ones that point backwards. `truth` is "a>b b>c"."""
    true = {tuple(edge.split(">")) for edge in truth.split()}
    found = {edge[:2]: edge.oriented for edge in result.edges}
    return [
        *(f"missing {a}>{b}" for a, b in true if (a, b) not in found and (b, a) not in found),
        *(f"false {a}-{b}" for a, b in found if (a, b) not in true and (b, a) not in true),
        *(f"reversed {b}>{a}" for (a, b), settled in found.items() if settled and (b, a) in true),
    ]


def flips(random, chance):
    return (random.random(len(chance)) < chance).astype(int)


def recorded_as(record, passes_on=True):
    """a -> m <- b and m -> y, where m is recorded by `record`. y feels the record, or the value."""

    def draw(random, rows):
        a, b, e, f = random.normal(size=(4, rows))
        value = 0.55 * a + 0.5 * b + 0.65 * e
        m = record(random, value, 0.55 * a + 0.5 * b)
        acting = (m - m.mean()) / m.std() if passes_on else value
        return {"a": 60 + 10 * a, "b": b, "m": m, "y": 0.7 * acting + 0.7 * f}

    return draw


RECORDS = {
    "cap": lambda random, value, mean: np.minimum(80 + 15 * value, 85).round(),
    "detection limit": lambda random, value, mean: np.exp(value).clip(0.7).round(2),
    "half the limit": lambda random, value, mean: np.where(value < -0.4, 0.3, np.exp(value)),
    "both limits": lambda random, value, mean: value.clip(-0.8, 1),
    "mass at zero": lambda random, value, mean: (
        flips(random, expit(1.5 * mean)) * np.exp(0.6 * value)
    ),
    "count": lambda random, value, mean: random.poisson(np.exp(0.3 + 0.8 * mean)),
    "rare count": lambda random, value, mean: random.poisson(np.exp(-1 + 0.8 * mean)),
    "count without zeros": lambda random, value, mean: random.poisson(np.exp(2.5 + 0.5 * mean)),
    "overdispersed count": lambda random, value, mean: random.poisson(np.exp(1 + 0.8 * value)),
    "rating to 5": lambda random, value, mean: (3 + 1.2 * value).round().clip(1, 5),
    "rating to 10": lambda random, value, mean: (5 + 2.3 * value).round().clip(0, 10),
    "rare flag": lambda random, value, mean: flips(random, expit(2 * mean - 2.5)),
}
THROUGH_M = "a>m b>m m>y"


def ratings(random, rows):
    def rated(mean, spread):
        return (mean + random.normal(0, spread, rows)).round().clip(1, 9)

    a, b = rated(5, 2), rated(5, 2)
    c = rated((a + b) / 2, 1.5)
    return {"a": a, "b": b, "c": c, "d": rated(1 + 0.7 * c, 1.5)}


def censored_time(random, rows):
    """Follow-up ends sooner where `c` is high, though `c` does nothing to the hazard."""
    a, c = random.normal(size=(2, rows))
    b = flips(random, np.full(rows, 0.4))
    time = random.weibull(1.5, rows) * np.exp(-(0.5 * a - 0.7 * b) / 1.5)
    end = random.uniform(0, 2.5, rows) * np.exp(-0.5 * c)
    return {"a": a, "b": b, "c": c, "time": np.minimum(time, end), "seen": (time <= end) * 1}


TIMED = {"time": {"kind": "time-to-event", "event": "seen"}}


def selective_gaps(driver):
    def draw(random, rows):
        a, e, f, other = random.normal(size=(4, rows))
        table = {"a": a, "m": 0.7 * a + 0.7 * e, "other": other}
        table["y"] = 0.7 * table["m"] + 0.7 * f
        seen = flips(random, expit(2 * table[driver]))
        return table | {"m": np.where(seen, table["m"], np.nan)}

    return draw


def curved_risk(random, rows):
    a, b = random.normal(size=(2, rows))
    return {"a": a, "b": b, "y": flips(random, expit(0.6 * a**2 + 0.5 * b - 2))}


def curved_marker(random, rows):
    a, e = random.normal(size=(2, rows))
    return {"a": a, "m": a**2 + e, "y": flips(random, expit(a**2 + e - 1))}


def bent_mediator(random, rows):
    """Lines leave a part of both thresholds, which then seems to link the two flags."""
    m = random.normal(size=rows)
    a, b = (flips(random, expit(2.5 * np.maximum(m, 0) - 1.5)) for _ in range(2))
    return {"m": m, "a": a, "b": b}


def modified(main, levels=2):
    def draw(random, rows):
        x, e, other = random.normal(size=(3, rows))
        arm = random.integers(0, levels, rows)
        return {"x": x, "arm": arm, "other": other, "y": main * arm + (2 * (arm == 1) - 1) * x + e}

    return draw


def modified_risk(random, rows):
    x, arm = random.normal(size=rows), random.integers(0, 2, rows)
    return {"x": x, "arm": arm, "y": flips(random, expit(1.6 * arm * x + 0.3 * x))}


def either_but_not_both(gaps):
    def draw(random, rows):
        a, b = random.integers(0, 2, (2, rows))
        c = a ^ flips(random, np.where(b, 0.85, 0.1))
        return {"a": np.where(random.random(rows) < gaps, np.nan, a), "b": b, "c": c}

    return draw


def uneven_noise(random, rows):
    """Seen from `y`, the flag's risk is a U. That must not turn the edge and link `x` to it."""
    x, e = random.normal(size=(2, rows))
    flag = random.integers(0, 2, rows)
    return {"x": x, "flag": flag, "y": np.exp(0.4 * (x + flag + e * (0.4 + 1.2 * flag)))}


def plain(random, rows):
    a, b, e, f, g = random.normal(size=(5, rows))
    flag = flips(random, np.full(rows, 0.3))
    m = 0.5 * a + 0.5 * b + 0.7 * e
    y = 0.6 * m - 0.8 * flag + 0.7 * f
    return {"a": a, "b": b, "flag": flag, "m": m, "y": y, "z": np.sin(2 * y) + y * a / 2 + g}


PLAIN = "a>m b>m m>y flag>y y>z a>z"
