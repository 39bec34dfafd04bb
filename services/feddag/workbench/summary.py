"""Mean and spread over seeds, as a table, a plot and a workbook."""

import io
import json
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from feddag.errors import InputError
from feddag.folders import publish
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec
from feddag.workbench.grids import csv_bytes, markdown, shown, xlsx_bytes
from feddag.workbench.ledger import BatchRecord, Record
from feddag.workbench.runner import SEED_KEYS

FILES = ("summary.md", "summary.png", "summary.xlsx", "summary.csv")
FIGURES = ("shd", "class_shd", "f1", "tpr", "fdr", "g_score", "seconds")
HEADLINES = {"shd": ("SHD", ".1f"), "f1": ("F1", ".2f"), "tpr": ("TPR", ".2f")}
SIZE = "num-nodes"
MOST_PLOTTED = 120  # one line each; more make a picture that nobody can read
_DEFAULTS = {kebab(name): field.default for name, field in RunSpec.model_fields.items()}


@dataclass(frozen=True)
class Replicates:
    """The runs that differ only in their seeds."""

    keys: dict[str, Any]
    """The strategy, and the keys that tell this group from the others."""
    records: list[Record]

    @property
    def failed(self) -> int:
        return sum(record.status == "failed" for record in self.records)

    def spread(self, figure: str) -> tuple[float | None, float | None]:
        """Return the mean and the sample SD over the runs that succeeded."""
        done = [record for record in self.records if record.status == "ok"]
        holders = done if figure == "seconds" else [r.metrics for r in done if r.metrics]
        values = [float(getattr(holder, figure)) for holder in holders]
        mean = statistics.fmean(values) if values else None
        return mean, statistics.stdev(values) if len(values) > 1 else None

    def row(self) -> dict[str, Any]:
        ids = sorted({record.exp_id for record in self.records})
        row = {"exp_ids": " ".join(map(str, ids)), **self.keys}
        row |= {"runs": len(self.records), "failed": self.failed}
        for figure in FIGURES:
            row[f"{figure}_mean"], row[f"{figure}_sd"] = self.spread(figure)
        return row

    def headline(self) -> str:
        parts = []
        for figure, (title, digits) in HEADLINES.items():
            mean, sd = self.spread(figure)
            if mean is not None:
                parts.append(f"{title} {mean:{digits}}{'' if sd is None else f' ± {sd:{digits}}'}")
        failures = f", {self.failed} failed" if self.failed else ""
        return f"{' / '.join(parts)} (n={len(self.records) - self.failed}{failures})".strip()


def grouped(records: Iterable[Record]) -> list[Replicates]:
    by_keys: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        keys = {
            name: value
            for name, value in record.given.items()
            if name not in SEED_KEYS and value != _DEFAULTS.get(name)
        }
        by_keys[json.dumps(keys, sort_keys=True)].append(record)
    configurations = [json.loads(text) for text in by_keys]
    names = [
        name
        for name in dict.fromkeys([*_DEFAULTS, *(name for one in configurations for name in one)])
        if name == "strategy" or len({json.dumps(one.get(name)) for one in configurations}) > 1
    ]
    return [
        Replicates({name: _value(name, keys) for name in names}, members)
        for keys, members in zip(configurations, by_keys.values(), strict=True)
    ]


def _value(name: str, keys: dict[str, Any]) -> Any:
    """Spell out the two defaults that head the table. Any other stays an empty cell."""
    spelt = name == "strategy" or (name == SIZE and keys.get("dataset") == "simulation")
    return keys.get(name, _DEFAULTS[name] if spelt else None)


def table(groups: Sequence[Replicates]) -> str:
    """Return a line per configuration, and where sizes differ, a column per size."""
    lines: dict[str, dict[str, Any]] = {}
    sizes = sorted({group.keys.get(SIZE) or 0 for group in groups})
    titles = {size: f"d={size}" if size else "result" for size in sizes}
    for group in groups:
        keys = {name: value for name, value in group.keys.items() if name != SIZE}
        line = lines.setdefault(json.dumps(keys), keys | dict.fromkeys(titles.values()))
        line[titles[group.keys.get(SIZE) or 0]] = group.headline()
    return markdown(lines.values())


def plot(groups: Sequence[Replicates]) -> bytes:
    """Draw each group's mean and SD on a line of its own."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    drawn = groups[:MOST_PLOTTED]
    strategies = list(dict.fromkeys(group.keys["strategy"] for group in drawn))
    file = io.BytesIO()
    # A name with two dollar signs is no formula, and one in a script that the font lacks no fault.
    with rc_context({"text.parse_math": False, "font.size": 8}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(8, 0.6 + 0.24 * len(drawn)))
        panels = figure.subplots(1, 3, sharey=True)
        titles = {"shd": "SHD", "f1": "F1", "seconds": "Seconds"}
        for panel, (name, title) in zip(panels, titles.items(), strict=True):
            for line, group in enumerate(drawn):
                mean, sd = group.spread(name)
                colour = f"C{strategies.index(group.keys['strategy'])}"
                if mean is not None:
                    dot = panel.errorbar(mean, line, xerr=sd, fmt="o", color=colour).lines[0]
                    dot.set_clip_on(False)
            panel.set_title(f"{title}: mean and SD")
            panel.set_xlim(0, 1 if name == "f1" else None)
            panel.grid(alpha=0.3)
        panels[0].set_yticks(range(len(drawn)), [_label(group) for group in drawn])
        panels[0].set_ylim(len(drawn) - 0.5, -0.5)
        if len(drawn) < len(groups):
            panels[1].set_xlabel(f"The first {len(drawn)} of {len(groups)} configurations")
        figure.savefig(file, format="png", dpi=130, bbox_inches="tight")
    return file.getvalue()


def _label(group: Replicates) -> str:
    words = [
        shown(value) if name in ("name", "strategy") else f"{name}={shown(value)}"
        for name, value in group.keys.items()
        if value is not None
    ]
    return ", ".join(words)[:120] + f" ({group.failed} failed)" * bool(group.failed)


def write_summary(ledger: BatchRecord) -> list[Replicates]:
    """Write the summary files of all of a folder's runs beside its results.csv."""
    if not ledger.records():
        raise InputError(f"{ledger.folder} holds no runs of `feddag experiments run`")
    with ledger.lock("summary"):  # so that the last call to write has also seen the most
        records = ledger.records().values()
        groups = grouped(records)
        rows = [group.row() for group in groups]
        files = {
            "summary.md": f"{table(groups)}\n".encode(),
            "summary.png": plot(groups),
            "summary.xlsx": xlsx_bytes({"summary": rows, "results": map(ledger.row, records)}),
            "summary.csv": csv_bytes(rows),
        }
        publish(ledger.folder, files, FILES)
    return groups
