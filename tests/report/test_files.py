import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image, ImageFilter
from typer.testing import CliRunner

from feddag.cli.main import app
from feddag.errors import InputError
from feddag.report import files, pictures
from feddag.server.store import FolderStore
from tests.report.results import make_result

CHAIN = np.eye(3, k=1)


def feddag(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_report_writes_each_figure_twice_and_drops_stale_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "PRINT_DPI", 96)
    figures = tmp_path / "figures"
    make_result(list("abc"), CHAIN, CHAIN).save(tmp_path)
    assert feddag("report", tmp_path).exit_code == 0
    assert "Against the true graph" in (tmp_path / "report.html").read_text()
    assert len(list(figures.glob("*.png"))) == len(list(figures.glob("*.svg"))) == 12
    # This panel's only dark marks are letters, so a font was found.
    assert (np.array(Image.open(figures / "metrics.png").convert("L")) < 100).sum() > 200

    (figures / "mine.png").touch()
    make_result(list("abc"), CHAIN, rounds=()).save(tmp_path)
    feddag("report", tmp_path)
    assert {path.name for path in figures.iterdir()} == {"graph.png", "graph.svg", "mine.png"}
    files.discard_figures(tmp_path)
    assert [path.name for path in figures.iterdir()] == ["mine.png"]


def test_a_run_on_flower_leaves_no_figure_of_the_result_that_it_replaces(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "PRINT_DPI", 20)
    make_result(list("abc"), CHAIN).save(tmp_path)
    feddag("report", tmp_path)
    assert (tmp_path / "figures" / "graph.svg").exists()
    store = FolderStore(tmp_path, "1", resuming=False)
    store.write(0, "a digest", b"a sum")
    store.succeed(make_result(list("xyz"), CHAIN).files())
    assert not list(tmp_path.glob("figures/*"))


def test_export_prints_or_writes_but_never_over_the_result(tmp_path):
    make_result(list("abc"), CHAIN).save(tmp_path)
    printed = feddag("export", tmp_path, "--format", "tetrad").stdout
    feddag("export", tmp_path, "--format", "tetrad", "--output", tmp_path / "new" / "graph.txt")
    assert "2. b --- c" in printed and (tmp_path / "new" / "graph.txt").read_text() == printed
    with pytest.raises(InputError, match="part of the result"):
        feddag("export", tmp_path, "--format", "csv", "--output", tmp_path / "edges.csv")


def test_a_folder_without_a_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a result folder"):
        feddag("report", tmp_path)


def font_of_bars(path, characters):
    """A font in which each of these is a solid bar, which no empty box resembles."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (1000, 800), (1000, 0)):
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "bar"])
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "bar"))
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "bar": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "bar": (1000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Bars", "styleName": "Regular", "psName": "Bars"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.parametrize("name", ["収縮期血圧", "dose_रक्तचाप"])
def test_a_name_in_another_script_is_drawn_or_said(name, tmp_path, monkeypatch):
    make_result([name, "b", "c"], CHAIN, rounds=()).save(tmp_path)

    def drawn_with(*fonts):
        monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: list(fonts))
        notices = feddag("report", tmp_path).stderr
        picture = Image.open(tmp_path / "figures" / "graph.png")
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        solid = picture.convert("L").filter(ImageFilter.MaxFilter(15))
        return notices, (np.array(solid) < 60).any()

    notices, has_bars = drawn_with(str(tmp_path / "edges.csv"))
    assert f"No font on this machine can draw {name!r}" in notices and not has_bars
    assert drawn_with(font_of_bars(tmp_path / "bars.ttf", name.removeprefix("dose_"))) == ("", True)
