"""The result of `describe`."""

from collections.abc import Iterator

from feddag.analyses.describe.output import Described, TableRow
from feddag.names import count
from feddag.report.methods import cohort_sentences, noise_sentence, who_took_part
from feddag.results.tabular import TableResult, rows_csv


class Description(TableResult[Described]):
    output_type = Described
    template = "describe.html"

    @property
    def table(self) -> list[TableRow]:
        return list(self.output.table)

    def tables(self) -> dict[str, bytes]:
        return {"table1.csv": rows_csv(TableRow, self.table)}

    def lines(self) -> Iterator[str]:
        for row in self.table:
            if row.level is None:
                yield f"{row.variable}  {row.mean:.4g} ({row.sd:.3g})"
            else:
                yield f"{row.variable} = {row.level}  {row.count} ({row.share:.1%})"

    def methods(self) -> str:
        summary = self.summary
        variables = count(len({row.variable for row in self.table}), "variable")
        first = f"The table describes {variables} in {who_took_part(summary)}."
        return " ".join([first, *cohort_sentences(summary), noise_sentence(summary)])
