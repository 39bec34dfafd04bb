"""The result of `check`."""

from collections.abc import Iterator

from feddag.analyses.check.output import LEVEL, AdjustmentSets, Checked, Mend, TestedIndependence
from feddag.names import count
from feddag.report.answers import check_answer
from feddag.report.methods import cohort_sentences, noise_sentence, who_took_part
from feddag.results.folder import csv_bytes
from feddag.results.tabular import TableResult

MOST_SHOWN = 10


class Checks(TableResult[Checked]):
    output_type = Checked
    template = "check.html"

    @property
    def tests(self) -> list[TestedIndependence]:
        return list(self.output.tests)

    @property
    def mends(self) -> list[Mend]:
        return list(self.output.mends)

    @property
    def adjustment_sets(self) -> list[AdjustmentSets]:
        return list(self.output.adjustment_sets)

    @property
    def verdict(self) -> str:
        return self.output.verdict

    def tables(self) -> dict[str, bytes]:
        rows = (dict(test) | {"given": ";".join(test.given)} for test in self.tests)
        header = list(TestedIndependence.model_fields)
        return {"tests.csv": csv_bytes(header, (list(row.values()) for row in rows))}

    def lines(self) -> Iterator[str]:
        for test in (test for test in self.tests[:MOST_SHOWN] if test.holds is not None):
            given = f" given {', '.join(test.given)}" if test.given else ""
            yield (
                f"{'holds' if test.holds else 'FAILS'}  {test.a} and {test.b}{given}  "
                f"strength {test.strength:.2f}  adjusted p = {test.p_adjusted:.2g}"
            )
        if len(self.tests) > MOST_SHOWN:
            yield f"... and {len(self.tests) - MOST_SHOWN} more in tests.csv"
        for mend in self.mends:
            yield (
                f"To resolve {mend.mends} of the failed tests, add {mend}"
                f"{' or its reverse' * mend.reversible}"
            )
        for own in self.adjustment_sets[:MOST_SHOWN]:
            yield f"For {own.exposure} on {own.outcome}, {own.advice}"
        yield self.verdict

    def answer(self) -> list[str]:
        return list(check_answer(self.output))

    def methods(self) -> str:
        summary, output = self.summary, self.output
        tested = sum(test.holds is not None for test in self.tests)
        hidden = f" and {len(output.latent):,} unrecorded" * bool(output.latent)
        sentences = [
            f"A causal diagram of {count(len(output.variables), 'recorded variable')}{hidden} was "
            f"compared with {who_took_part(summary)} (feddag {summary.versions.get('feddag')}).",
            *cohort_sentences(summary),
            f"It implies that {count(len(self.tests), 'pair')} of variables are conditionally "
            f"independent, of which {tested:,} could be tested.",
        ]
        if tested:
            clustered = ", clustered by patient" * bool(summary.spec.get("subject-column"))
            sentences += [
                "Each was tested on its complete rows by a score test in a generalised linear or "
                "Cox model, with an intercept or a stratum per site. Continuous variables entered "
                "through smooth nonlinear terms as far as the sample size allowed, and skewed ones "
                "as ranks. The variance was the larger of the model-based and the robust "
                f"one{clustered}.",
                f"P values were adjusted by Holm's method, at a level of {LEVEL}.",
            ]
        return " ".join([*sentences, noise_sentence(summary)])
