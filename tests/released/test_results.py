import csv
import json
import shutil

import numpy as np
import pytest

from feddag.result import Result
from tests.released.stores import RELEASE, known_then, recorded

pytestmark = pytest.mark.parametrize("name", ["search", "stability", "training"])


@pytest.fixture
def folder(name, tmp_path):
    return shutil.copytree(RELEASE / "results" / name, tmp_path / name)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_every_item_is_read(name, folder):
    result, stored = Result.load(folder), recorded(f"results/{name}/result.json")
    summary = result.summary.model_dump(mode="json")
    assert [edge[:7] for edge in result.edges] == [tuple(edge) for edge in stored.pop("edges")]
    assert {field for edge in result.edges for field in edge[7:]} == {None}
    assert known_then(summary, stored) == stored
    assert np.array_equal(result.weights, np.load(folder / "W_final.npy"))
    if name == "training":
        assert np.array_equal(result.raw_weights, np.load(folder / "W_raw.npy"))


def test_saving_again_loses_nothing(folder, tmp_path):
    result = Result.load(folder)
    copy = result.save(tmp_path / "copy")
    assert Result.load(copy).summary == result.summary
    for table in ("edges.csv", "rounds.csv"):
        then = rows(folder / table)
        assert known_then(rows(copy / table), then) == then
    for matrix in folder.glob("*.npy"):
        assert (copy / matrix.name).read_bytes() == matrix.read_bytes()


def test_the_exports_are_as_they_were(name, folder, command):
    for format, text in recorded("results/exports.json")[name].items():
        assert command("export", folder, "--format", format) == (0, text, "")


def test_a_column_with_no_rows_was_not_examined(name, folder):
    assert Result.load(folder).unexamined == []
    stored = recorded(f"results/{name}/result.json")
    stored["columns"][0] |= {"rows": 0, "sites": 0, "mean": None, "sd": None}
    (folder / "result.json").write_text(json.dumps(stored))
    result = Result.load(folder)
    assert result.unexamined == ["age"]
    row = '<td class="word">continuous</td><td></td><td></td><td class="number"></td>'
    assert f"{row}<td>Not examined</td>" in result.files()["report.html"].decode()


def test_the_report_is_drawn_again(name, folder, command, monkeypatch):
    monkeypatch.setattr("feddag.report.pictures.PRINT_DPI", 20)  # print quality takes seconds
    (folder / "report.html").unlink()
    assert command("report", folder)[0] == 0
    page = (folder / "report.html").read_text()
    for edge in rows(folder / "edges.csv"):
        assert f"{edge['cause']} → {edge['effect']}: weight" in page
    assert "No noise was added to the sums." in page
    assert ("Stability" in page) == (name == "stability")
    assert (folder / "figures" / "panels.png").exists() == (name == "search")
