"""Keys that choose the analysis."""

from feddag.spec.keys import AnalysisName, Keys, key


class AnalysisKeys(Keys):
    analysis: AnalysisName = key("discover", "What the run does. Each has a command of its name.")
    by: str | None = key(
        None,
        "A discrete column whose levels divide the result.",
        analyses=("describe", "effect"),
        min_length=1,
    )

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns that the analysis needs, which `include` need not list."""
        return (self.by,) if self.by and self.analysis != "discover" else ()
