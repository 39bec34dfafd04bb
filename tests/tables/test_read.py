import datetime
import io
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from feddag.errors import InputError
from feddag.tables import delimited, limits
from feddag.tables.builder import cell_text
from feddag.tables.columns import UNDECLARED
from feddag.tables.packed import TextFile
from feddag.tables.profile import profile
from feddag.tables.read import read_table
from feddag.tables.values import numbers_of, without_missing

CLEAN = "dose µg,change,city\n1200,-1.5,Zürich\n7,,Köln\n30,2.25,Zürich\n4,0.125,Köln\n"
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.fixture(params=["row by row", "in bulk"])
def read(request, tmp_path, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(delimited, "BULK_BYTES", 0)

    def read(text, encoding="utf-8"):
        path = tmp_path / "ward.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path)

    return read


def numbers(table, name):
    return numbers_of(table, without_missing(table.column(name), UNDECLARED))


def words(table, name):
    column = table.column(name)
    return column.per_row(column.labels, "").tolist()


def assert_clean(table):
    assert table.columns == ("dose µg", "change", "city")
    np.testing.assert_array_equal(numbers(table, "dose µg"), [1200, 7, 30, 4])
    np.testing.assert_array_equal(numbers(table, "change"), [-1.5, np.nan, 2.25, 0.125])
    assert words(table, "city") == ["Zürich", "Köln"] * 2


SPELLINGS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped by points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "grouped by commas": CLEAN.replace("1200", '"1,200"'),
    "grouped by spaces": CLEAN.replace("1200", "1\u00a0200"),
    "stated separator": "sep=;\n" + SEMICOLONS,
    "title": "Ward 3, spring\n\n" + CLEAN,
    "padded title": "Ward 3,,\n,,\n" + CLEAN,
    "export details": "Exported by,lab\nRows,4\n\n" + CLEAN,
    "group headings": "Drug,,Home\n" + CLEAN,
    "comments": lines("# first", HEADER, *ROWS, "# last"),
    "empty rows": lines(HEADER, "", ROWS[0], " ", ",,", *ROWS[1:], "NA,NA,NA", ""),
    "empty columns": lines(*(f",{row},," for row in [HEADER, *ROWS])),
    "separator after data": lines(HEADER, *(f"{row}," for row in ROWS)),
    "pandas index": lines(f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))),
    "R row names": lines(HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))),
    "quotes": lines(*('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS])),
    "spaced quotes": lines(*('"' + row.replace(",", '", "') + '"' for row in [HEADER, *ROWS])),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "marker": CLEAN.replace("7,,", "7,#N/A,"),
    "marker of numbers": CLEAN.replace("7,,", "7,None,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("sample_bytes", [41, 42, 1000])
def test_excels_encodings(read, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", sample_bytes)
    assert_clean(read(CLEAN, encoding))


@given(st.text(st.characters(categories=["L", "S"]), min_size=1, max_size=4), st.integers(1, 80))
@example("Hb≥10", 60)
def test_valid_utf8_is_never_taken_for_another_encoding(name, rows):
    content = (f'"{name}",b\n' + "1,27.5\n" * rows).encode()
    columns, _ = delimited.read_delimited(TextFile("a", len(content), lambda: io.BytesIO(content)))
    assert columns[0].name == cell_text(name)


@pytest.mark.parametrize("separator", [",", " "])
def test_a_file_of_numbers_needs_no_header(tmp_path, separator):
    values = np.random.default_rng(0).normal(size=(9, 3))
    np.savetxt(tmp_path / "a.txt", values, delimiter=separator)
    table = read_table(tmp_path / "a.txt")
    assert table.columns == ("x0", "x1", "x2")
    np.testing.assert_array_equal(numbers(table, "x2"), values[:, 2])


@pytest.mark.parametrize("header", ["3022304,4298794,3004249", "1,2,3", "401.9,250.1,428.2"])
def test_numbers_unlike_their_columns_are_a_header(read, header):
    body = [f"{40 + row},{row % 2},{120 + row % 7}" for row in range(20)]
    table = read(lines(header, *body))
    assert (table.columns, table.rows) == (tuple(header.split(",")), 20)
    assert read(lines(*body)).rows == 20


def test_a_first_row_that_is_half_like_its_columns_is_refused(read):
    with pytest.raises(InputError, match="row 1: these numbers may be a header"):
        read(lines("41,52,7000,8000", *(f"{40 + row},{50 + row},1,0" for row in range(20))))


def test_column_numbers_are_a_header(read):
    table = read(pd.DataFrame(np.full((9, 3), 0.5)).to_csv(index=False))
    assert (table.columns, table.rows) == (("0", "1", "2"), 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ward.csv is empty"),
        ("\n,,\n", "ward.csv is empty"),
        ("a,b\n", "ward.csv has no rows"),
        ("Age,b, age\n1,2,3\n", "repeats 'age', in columns 1 and 3"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n6,7,9\n", "row 3: 2 cells where the header has 3"),
        ("a,b\n1,2\n1,2,5\n3,4\n5,6\n", "row 3: 3 cells"),
        ("a,,c\n1,2,3\n4,5,6\n", "column 2: row 2 has a value"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2.*quotation mark"),
        ("ward,b\nA,1\nB,2\nTotal,3\n", "row 4: 'Total' marks a summary row"),
        ("M,1.5\nF,2.5\nM,3.5\n", "row 1: values where the column names should be"),
        ("a,b\n1,2\n\n3,high\n5,6\n", "ward.csv, row 4, column 'b': 'high' is text"),
        ("a,b\n1,2\n3,-inf\n", "row 3, column 'b': the value is infinite"),
        ("a;b\n1.200;2\n7;3\n", "row 2, column 'a': '1.200' may have a decimal mark"),
        ('a,b\n"1,200",2\n"3,400",3\n', "row 2, column 'a': '1,200' may have a decimal mark"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(read, text, message):
    with pytest.raises(InputError, match=message):
        profile(read(text), {}, ())


def test_labels_that_resemble_numbers_stay_apart(read):
    table = read("genotype,key\n1_2,9007199254740993\n2_1,9007199254740992\n")
    assert words(table, "genotype") == ["1_2", "2_1"]
    assert words(table, "key") == ["9007199254740993", "9007199254740992"]


def test_text_that_first_comes_in_a_late_batch_keeps_its_row(read, monkeypatch):
    monkeypatch.setattr("feddag.tables.layout._BATCH_CELLS", 100)
    cells = ["1"] * 120 + [f"w{i}" for i in range(200)] + ["2"] * 80
    table = read(lines("a,b", *(f"0,{cell}" for cell in cells)))
    assert words(table, "b") == [cell if cell[0] == "w" else "" for cell in cells]


def test_hashes_depend_on_the_cells_alone(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=30),
            "count": pd.array([None, *range(29)], dtype="Int64"),
            "arm": pd.Categorical(rng.choice(["a", "b", None], 30)),
            "alive": rng.random(30) < 0.5,
            "seen": pd.date_range("2024-01-01", periods=30, freq="36h"),
        }
    )
    expected = read_table(frame).row_hashes()
    assert len(set(expected)) == 30
    backwards = frame.iloc[::-1, ::-1]
    backwards.to_parquet(tmp_path / "a.parquet")
    backwards.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1, index=False)
    backwards.to_csv(tmp_path / "a.tsv", sep="\t", na_rep="NA")
    for name in ("a.parquet", "a.xlsx", "a.tsv"):
        np.testing.assert_array_equal(read_table(tmp_path / name).row_hashes()[::-1], expected)
    frame.loc[4, "x"] += 1e-6
    assert np.flatnonzero(read_table(frame).row_hashes() != expected).tolist() == [4]


def test_another_process_gets_the_same_hashes_without_pandas(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    code = (
        "import sys; from feddag.tables.read import read_table;"
        "print(read_table(sys.argv[1]).row_hashes()[0], {'pandas', 'pyarrow'} & set(sys.modules))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code, path], env=environment)
    assert printed.decode().split() == [str(read_table(path).row_hashes()[0]), "set()"]


def test_a_workbook_with_a_cover_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    sheet.append(["who", "seen", "x"])
    for day in range(1, 5):
        sheet.append(["ab"[day > 2], datetime.date(2024, 1, day), day / 8])
    sheet.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert words(table, "who") == ["a", "a", "b", "b"]
    assert words(table, "seen")[0] == "2024-01-01"
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npy", "a.pkl"])
def test_a_damaged_absent_or_foreign_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, "x"]], dtype=object))
    with pytest.raises(InputError, match="array of numbers"):
        read_table(tmp_path / "a.npy")


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="5,001 columns"):
        read_table(np.zeros((2, 5001)))
    with pytest.raises(InputError, match="rows by columns"):
        read_table(np.zeros(4))
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read(CLEAN)


def test_a_missing_date_in_a_frame_is_an_empty_cell():
    frame = pd.DataFrame({"seen": pd.to_datetime(["2020-01-01", None]), "age": [50.0, 60.0]})
    assert read_table(frame).column("seen").labels == ("2020-01-01",)
