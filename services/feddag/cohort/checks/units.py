"""The factor that a site's other unit most likely needs."""

import math
import re

from feddag.names import name_key

# Conventional against SI units, by words in a column's name. Each follows from a molar mass.
BY_NAME = {
    r"weight|mass|\bwt|wgt": 2.20462,  # pounds
    r"height|length|waist|\bht": 2.54,  # inches
    r"gluc|sugar|fbg|fpg": 18.016,
    r"chol|ldl|hdl": 38.67,
    r"trig|\btg": 88.57,
    r"crea": 88.42,
    r"bili": 17.1,
    r"urate|uric": 59.48,
    r"calcium": 4.008,
    r"ha?emoglobin|\bhb|\bhgb": 1.611,
    r"pa?c?o2|pressure": 7.5006,  # kPa
}
ANY_COLUMN = (7, 10, 12, 18.016, 24, 30.4375, 38.67, 60, 88.42, 100, 365.25, 1000)
NAMED_TOLERANCE = math.log(1.35)  # sites' patients differ too
ANY_TOLERANCE = math.log(1.12)
ROUNDING = 1e-3  # of a product of two factors of four figures each
FAHRENHEIT = 98.2 / 36.8  # of a body's temperature


def likely_factor(column: str, ratio: float) -> float | None:
    """For a site whose values are about `ratio` times the others'. None if no known one fits."""
    size, words = abs(math.log(ratio)), name_key(column).replace("_", " ")
    named = [factor for pattern, factor in BY_NAME.items() if re.search(pattern, words)]
    for factors, tolerance in ((named, NAMED_TOLERANCE), (ANY_COLUMN, ANY_TOLERANCE)):
        misses = {abs(math.log(factor) - size): factor for factor in factors}
        if misses and min(misses) < tolerance:
            factor = misses[min(misses)]
            return float(f"{1 / factor if ratio > 1 else factor:.4g}")
    return None


def combined(factor: float, given: float | None) -> float:
    """The factor to write in place of one that the spec gives: 1 if that is simply undone."""
    product = factor * (given or 1)
    return 1.0 if math.isclose(product, 1, rel_tol=ROUNDING) else product


def is_fahrenheit(column: str, ratio: float) -> bool:
    return "temp" in name_key(column) and abs(math.log(ratio / FAHRENHEIT)) < ANY_TOLERANCE
