"""Keys that choose the analysis."""

from feddag.spec.keys import AnalysisName, Keys, key


class AnalysisKeys(Keys):
    analysis: AnalysisName = key("discover", "What the run does. Each has a command of its name.")
    by: str | None = key(
        None,
        "A discrete column: results are also given for each of its levels.",
        analyses=("describe", "effect"),
        min_length=1,
    )
