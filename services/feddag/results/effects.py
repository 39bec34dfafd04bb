"""The result of `effect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from feddag.analyses.effect.output import ALL, Covariate, Effect, EffectRow, Estimated
from feddag.report.answers import effect_answer
from feddag.report.effect_methods import effect_methods
from feddag.results.tabular import TableResult, rows_csv

if TYPE_CHECKING:
    from feddag.report.plots import Plot


class Effects(TableResult[Estimated]):
    output_type = Estimated
    template = "effect.html"

    @property
    def effects(self) -> list[Effect]:
        return list(self.output.effects)

    @property
    def covariates(self) -> list[Covariate]:
        return list(self.output.covariates)

    @property
    def verdict(self) -> str:
        return self.output.verdict

    def tables(self) -> dict[str, bytes]:
        return {"effects.csv": rows_csv(EffectRow, self.effects)}

    def plots(self) -> dict[str, "Plot"]:
        from feddag.report.effect_plots import effect_plots

        return effect_plots(self.output)

    def lines(self) -> Iterator[str]:
        output = self.output
        yield f"Adjusted for: {', '.join(['site', *output.adjusted])}"
        if output.event:
            yield f"The event: {output.event}"
        cells = [
            (
                *[f"{output.by} = {e.group}" if e.group != ALL else ALL] * bool(output.by),
                e.method,
                e.measure,
                e.contrast,
                e.interval,
                "" if e.p is None else f"p = {e.p:.2g}",
                f"n = {e.patients:,}",
            )
            for e in self.effects
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        for between, tests in (("groups", output.subgroups), ("sites", output.heterogeneity)):
            for test in tests:
                about = f"{test.method} {test.measure}, {test.contrast}"
                yield f"Difference between {between} ({about}): p = {test.p:.2g}"
        for own in output.e_values:
            yield (
                f"E-value ({own.contrast}): {own.estimate:.3g}; for the confidence limit nearest "
                f"no effect, {own.limit:.3g}"
            )
        if output.noise_share:
            yield (
                f"Privacy noise makes up at most {output.noise_share:.1%} of an estimate's "
                "variance. The intervals include it."
            )
        yield self.verdict

    def answer(self) -> list[str]:
        return list(effect_answer(self.summary, self.output))

    def methods(self) -> str:
        return effect_methods(self.summary, self.output)
