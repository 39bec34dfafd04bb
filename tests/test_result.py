import csv
import json
from pathlib import Path

import numpy as np
import pytest

import feddag
from feddag.cli.display import show_result
from tests.report.results import shaped_result, weighed_result
from tests.studies import simulated


@pytest.fixture(scope="module")
def result():
    frames, truth = simulated()
    return feddag.discover(frames, true_edges=truth)


def test_the_files_agree_and_load_again(result, tmp_path):
    folder = result.save(tmp_path / "new" / "result")
    weights, summary = (
        np.load(folder / "W_final.npy"),
        json.loads((folder / "result.json").read_text()),
    )
    at = summary["variables"].index
    rows = list(csv.DictReader((folder / "edges.csv").read_text().splitlines()))
    assert list(rows[0]) == [
        "cause",
        "effect",
        "weight",
        "oriented",
        "strength",
        "shape",
        "link",
        "confidence",
        "relation",
        "imposed",
    ]
    assert {(at(r["cause"]), at(r["effect"])): float(r["weight"]) for r in rows} == {
        (i, j): weights[i, j] for i, j in np.argwhere(weights)
    }
    assert summary["rounds"] == len((folder / "rounds.csv").read_text().splitlines()) - 1
    loaded = feddag.Result.load(folder)
    assert (loaded.summary, loaded.rounds) == (result.summary, result.rounds)
    assert set(loaded.to_networkx().edges) == {edge[:2] for edge in result.edges}


@pytest.mark.parametrize(("resampled", "middle"), [(False, ""), (True, "0.9,2,0.75,")])
def test_new_fields_come_last_and_load_again(resampled, middle):
    result = shaped_result(resampled)
    files = result.files()
    header, _, row, *_ = files["edges.csv"].decode().splitlines()
    assert row == f"statin,died,-0.1,false,{middle}0.2,falling,,,,"
    assert header.endswith(",strength,shape,link,confidence,relation,imposed") and header.count(
        ","
    ) == row.count(",")
    assert feddag.Result.from_files(files).summary == result.summary


def test_the_terminal_gives_shapes_and_derived_columns(capsys):
    show_result(shaped_result())
    lines = capsys.readouterr().out.splitlines()
    assert "release 0.2.0" in lines.pop(0)
    assert lines[1] == "statin -- died  -0.1  falling, strength 0.20"
    assert lines[4] == "bmi is derived from age, <b>sodium</b>"


def test_a_failed_write_leaves_the_earlier_result_and_no_half_folder(result, tmp_path, monkeypatch):
    earlier = result.save(tmp_path / "earlier")
    before = {path.name: path.read_bytes() for path in earlier.iterdir()}
    write = Path.write_bytes

    def full_disk(path, content):
        if path.name == "result.json":
            raise OSError(28, "No space left on device")
        return write(path, b"other")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    for folder in (earlier, tmp_path / "new"):
        with pytest.raises(feddag.InputError, match="No space left"):
            result.save(folder)
    assert {path.name: path.read_bytes() for path in earlier.iterdir()} == before
    assert list(tmp_path.iterdir()) == [earlier]


def test_a_users_own_file_is_not_overwritten(result, tmp_path):
    (tmp_path / "edges.csv").write_text("my true graph")
    (tmp_path / "result.json").write_text("{}")
    with pytest.raises(feddag.InputError, match="would be overwritten"):
        result.save(tmp_path)


def test_a_column_name_is_no_formula_in_a_spreadsheet():
    frames = [frame.add_prefix("=") for frame in simulated()[0]]
    assert feddag.discover(frames).files()["edges.csv"].splitlines()[1].startswith(b"'=x")


def test_a_newer_format_is_refused(result):
    files = result.files()
    files["result.json"] = files["result.json"].replace(
        b'"format_version": 1', b'"format_version": 2'
    )
    with pytest.raises(feddag.InputError, match="newer feddag"):
        feddag.Result.from_files(files)


def test_pairs_are_saved_loaded_and_shown(capsys):
    result = weighed_result()
    files = result.files()
    header, *rows = files["pairs.csv"].decode().splitlines()
    assert header == "a,b,a_causes_b,b_causes_a,hidden_cause,no_link" and len(rows) == 5
    assert feddag.Result.from_files(files).pairs == result.pairs
    show_result(result)
    assert capsys.readouterr().out.splitlines()[:5] == [
        "age o-> dose  0.5  rising, strength 0.30, confidence 0.50",
        "dose -> died  0.5  rising, strength 0.30, confidence >0.99, imposed",
        "<b>sodium</b> o-o ward  0.5  rising, strength 0.30, link >0.99",
        "<b>sodium</b> <-> died  only a hidden cause 0.90",
        "Near miss: age, ward  link 0.30",
    ]
