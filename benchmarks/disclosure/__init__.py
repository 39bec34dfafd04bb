"""Can one patient be read from what runs release, and what does hiding them cost?"""

import argparse
from dataclasses import replace

from benchmarks.disclosure import plants, questions
from benchmarks.disclosure.cost import costs
from benchmarks.disclosure.readers import Reading
from benchmarks.disclosure.trials import (
    BOUNDS,
    CHANGES,
    Cases,
    Scenario,
    excluding,
    only,
    read,
    refreshed,
)

LEAKS = {
    "twins": ("Two flags agree in all patients but one", Scenario(plants.twins)),
    "weight": ("The same, both required: the result alone", Scenario(plants.required_twins)),
    "refresh": ("25 rows are appended, one with a value", Scenario(plants.refresh)),
    "level": ("One patient at a site's level, with gaps", Scenario(plants.lone_level)),
    "gaps": ("One patient lacks both of two columns", Scenario(plants.two_gaps)),
    "pima": ("Pima: `SkinThickness` 99", Scenario(plants.pima)),
    "heart": ("Heart: alone in a cell", Scenario(plants.heart)),
    "extreme": ("A value 6 to 10 SD out", Scenario(plants.extreme)),
    "bounded": ("The same, in one of two runs on a few columns", Scenario(plants.bounded_once)),
    "case": ("25 rows are appended, one with a rare level", Scenario(plants.new_case)),
    "slip": ("A slip in a total", Scenario(plants.slip)),
    "effects": (
        "Two runs of `effect`, whose exposures differ in one patient",
        Scenario(plants.twins, questions=questions.effects),
    ),
}
HISTORIES = {"refreshes": refreshed, "excludes": excluding}
PARTS = ("once", *HISTORIES, "cost")
REHEARSAL_READINGS = 120


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks disclosure", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--leaks", nargs="+", choices=LEAKS, default=list(LEAKS))
    add("--readings", type=int, default=600, help="of each kind of secret, from one run each")
    add("--history-readings", type=int, default=120, help=f"from {CHANGES + 1} runs each")
    add("--whole-histories", action="store_true", help="else they stop after the first moments")
    add("--cost-seeds", type=int, default=200)
    add("--first-seed", type=int, default=1000)
    add("--clues", action="store_true", help="name the entries that tell most")
    options = parser.parse_args(argv)
    rehearsals: dict[str, Cases] = {}
    for part in options.parts:
        if part == "cost":
            _print_costs(range(options.first_seed, options.first_seed + options.cost_seeds))
        else:
            _print_readings(part, options, rehearsals)


def _print_readings(part: str, options: argparse.Namespace, rehearsals: dict[str, Cases]) -> None:
    """A score is followed by that with `exact = true`, or over a history, of one such run."""
    title = "One run" if part == "once" else f"{CHANGES} {part}"
    heads = [title, "Seeds", "r (exact)", "Common flag: AUC (exact)", "Rare flag: AUC (exact)"]
    _print_head(*heads, *["A repeat is identical"] * (part == "once"), *["Clues"] * options.clues)
    for name in options.leaks:
        label, scenario = LEAKS[name]
        sources = "result" if name == "weight" else ""
        plant = scenario.plant(options.first_seed)
        per_seed = list(plant.secrets.values()).count("common")
        own = range(options.first_seed, options.first_seed + REHEARSAL_READINGS // per_seed)
        if name not in rehearsals:
            rehearsals[name] = only(scenario.cases(own, exact=True), sources)
        wanted, more = options.readings, []
        if part == "once":
            first, again = (scenario.record(plant, exact=False).received for _ in range(2))
            more.append("yes" if first == again else "**no**")
        else:
            whole = options.whole_histories or bool(sources)
            scenario = replace(scenario, history=HISTORIES[part], whole=whole)
            wanted = options.history_readings
        seeds = range(own.stop, own.stop + wanted // per_seed)
        noised = read(only(scenario.cases(seeds, exact=False), sources), rehearsals[name])
        exact = read(rehearsals[name])
        if options.clues:
            more.append("; ".join(str(x) for each in noised.values() for x in each.telling))
        scores = [_scores(noised[kind], exact[kind], bound) for kind, bound in BOUNDS.items()]
        _print_row(label, f"{seeds[0]}-{seeds[-1]}", *scores, *more)


def _scores(noised: Reading, exact: Reading, bound: float) -> str:
    mark = "**" * (noised.score > bound)
    return f"{mark}{noised.score:.2f}{mark} ({exact.score:.2f})"


def _print_costs(seeds: range) -> None:
    _print_head("Shift in standard errors", "Patients", "Seeds", "Root mean square", "Mean")
    for patients in (600, 6000):
        for name, cost in costs(patients, seeds).items():
            figures = f"{cost.root_mean_square:.2f}", f"{cost.bias:+.3f} ± {cost.bias_error:.3f}"
            _print_row(name, f"{patients:,}", str(cost.seeds), *figures)


def _print_head(*heads: str) -> None:
    print()
    _print_row(*heads)
    print("|---" * len(heads) + "|")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
