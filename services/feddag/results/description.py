"""The result of `describe`."""

from collections.abc import Iterator

from feddag.analyses.describe.output import ColumnFacts, Described, Flow, TableRow
from feddag.cohort.differences import Difference
from feddag.disclosure.cohorts import MOST_THINNED
from feddag.names import count, listing, name_key
from feddag.report import table1
from feddag.report.answers import cohort_answer
from feddag.report.methods import cohort_sentences, noise_sentence, who_took_part
from feddag.results.tabular import TableResult, rows_csv

MOST_LINES_SHOWN = 120


class Description(TableResult[Described]):
    output_type = Described
    template = "describe.html"

    @property
    def table(self) -> list[TableRow]:
        return list(self.output.table)

    @property
    def flow(self) -> Flow:
        return self.output.flow

    @property
    def columns(self) -> list[ColumnFacts]:
        return list(self.output.columns)

    @property
    def differences(self) -> list[Difference]:
        return list(self.output.differences)

    @property
    def proposals(self) -> list[str]:
        """Lines of TOML that would mend the differences, if these are mistakes."""
        return list(dict.fromkeys(line for each in self.differences for line in each.lines))

    @property
    def printed(self) -> tuple[list[str], list[table1.PrintedRow]]:
        """Table 1's headings and lines."""
        return table1.headings(self.output), list(table1.lines(self.output))

    @property
    def footnotes(self) -> list[str]:
        notes = table1.footnotes(self.output)
        scopes = self.summary.scopes if self.summary.has_noise else ()
        derived = {name_key(name) for keys in scopes for name in keys.get("derive", {})}
        gappy = (row for row in self.table if row.missing and name_key(row.variable) in derived)
        if names := dict.fromkeys(row.variable for row in gappy):
            notes.append(
                f"The missing share of {listing(names)} is never 0, even if no value is missing. "
                f"It has privacy noise, and up to {MOST_THINNED} values a site are dropped at "
                f"random, to "
                "hide any for which a formula is undefined."
            )
        return notes

    def tables(self) -> dict[str, bytes]:
        return {"table1.csv": rows_csv(TableRow, self.table)}

    def lines(self) -> Iterator[str]:
        flow, (headings, lines) = self.flow, self.printed
        about = "about " * bool(flow.error)
        yield (
            f"{flow.recorded:,} recorded, {about}{flow.eligible:,} eligible, "
            f"{about}{flow.analysed:,} analysed"
            + (f", of {about}{count(flow.subjects, 'subject')}" if flow.subjects else "")
        )
        shown = [("", *headings)]
        shown += [("  " * x.indented + x.heading, *x.cells) for x in lines[:MOST_LINES_SHOWN]]
        widths = [max(len(row[at]) for row in shown if len(row) > 1) for at in range(len(shown[0]))]
        for heading, *cells in shown:
            aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=False))
            yield "  ".join([heading.ljust(widths[0]), *aligned]).rstrip()
        if len(lines) > MOST_LINES_SHOWN:
            yield f"... and {len(lines) - MOST_LINES_SHOWN} more lines in report.html"
        yield from self.footnotes
        if self.proposals:
            yield "If the sites confirm what the notices suspect, put these at the top of the spec:"
            yield from self.proposals

    def answer(self) -> list[str]:
        return list(cohort_answer(self.summary, self.output))

    def methods(self) -> str:
        summary, by = self.summary, self.output.by
        variables = count(len({row.variable for row in self.table}), "variable")
        sentences = [
            f"The table describes {variables} in {who_took_part(summary)} "
            f"(feddag {summary.versions.get('feddag')}).",
            *cohort_sentences(summary),
            "No missing value was filled in. Quartiles were read from summed histograms.",
        ]
        if by:
            sentences.append(
                f"Groups are the levels of {by}. A standardised difference is that from the first "
                "group, over the root of the two groups' mean variance."
            )
        return " ".join([*sentences, noise_sentence(summary)])
