"""Packed files, statistical packages' files, and the tables of other libraries."""

import datetime
import gzip
import subprocess
import sys
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from feddag.errors import InputError, LimitError
from feddag.tables import delimited, limits, statistical
from feddag.tables.read import read_table
from feddag.tables.split import read_sites
from tests.tables.cells import agreed

FRAME = pd.DataFrame(
    {
        "dose": [np.nan, *np.arange(1, 24) / 8],
        "visits": np.arange(24) % 12,
        "city": ["Bern", "Köln"] * 12,
        "seen": [datetime.date(2024, 2, day) for day in range(1, 25)],
    }
)
TEXT = FRAME.to_csv(index=False).encode()
WRITERS = {
    ".dta": pyreadstat.write_dta,
    ".sav": pyreadstat.write_sav,
    ".zsav": partial(pyreadstat.write_sav, compress=True),
    ".xpt": pyreadstat.write_xport,
    ".sas7bdat": pyreadstat.write_sas7bdat,
}


def assert_same(table):
    assert table.columns == tuple(FRAME)
    np.testing.assert_array_equal(table.row_hashes(), read_table(FRAME).row_hashes())


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("bulk_bytes", [0, delimited.BULK_BYTES])
def test_a_packed_table_reads_as_the_plain_one(tmp_path, monkeypatch, bulk_bytes):
    monkeypatch.setattr(delimited, "BULK_BYTES", bulk_bytes)
    (tmp_path / "north.csv.GZ").write_bytes(gzip.compress(TEXT))
    zipped(tmp_path / "south.zip", {"x/": "", "x/a.csv": TEXT, "__MACOSX/x/._a.csv": "?"})
    tables = read_sites([tmp_path / "north.csv.GZ", tmp_path / "south.zip"])
    assert [table.name for table in tables] == ["north", "south"]
    for table in tables:
        assert_same(table)


def test_a_packed_file_that_is_cut_short_ambiguous_or_huge_is_refused(tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT)[:-12])
    with pytest.raises(InputError, match=r"a\.csv\.gz cannot be unpacked"):
        read_table(tmp_path / "a.csv.gz")
    with pytest.raises(InputError, match=r"cannot read \.dta\.gz files"):
        read_table((tmp_path / "a.csv.gz").rename(tmp_path / "a.dta.gz"))
    with pytest.raises(InputError, match=r"holds 'a\.csv', 'b\.csv', and should hold one"):
        read_table(zipped(tmp_path / "a.zip", {"a.csv": TEXT, "b.csv": TEXT}))
    monkeypatch.setattr(limits, "ANY_UNPACKED_BYTES", 1000)
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"0,0\n" * 10**5))
    huge = {"a.csv": "0,0\n" * 10**5}
    for path in (tmp_path / "b.gz", *(zipped(tmp_path / x, huge) for x in ("b.zip", "b.xlsx"))):
        with pytest.raises(LimitError, match="unpacks to more than"):
            read_table(path)


@pytest.mark.parametrize("batch_cells", [28, 32, 1000])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_statistical_file_reads_as_its_table(tmp_path, monkeypatch, suffix, batch_cells):
    monkeypatch.setattr(statistical, "_BATCH_CELLS", batch_cells)
    WRITERS[suffix](FRAME, tmp_path / f"a{suffix}")
    assert_same(read_table(tmp_path / f"a{suffix}"))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_of_another_format_is_refused(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(TEXT)
    with pytest.raises(InputError, match=f"cannot be read as a {suffix} file"):
        read_table(tmp_path / f"a{suffix}")


def test_stata_as_another_program_writes_it(tmp_path):
    frame = FRAME.assign(
        dose=np.float32([0.1, 0.2] * 12),
        city=pd.Categorical(FRAME.city),
        seen=pd.to_datetime(FRAME.seen),
    )
    frame.to_stata(tmp_path / "a.dta", write_index=False, version=118, convert_dates={"seen": "td"})
    cells, notices = agreed(tmp_path / "a.dta")
    assert (cells["dose"], cells["city"]) == (["0.1", "0.2"] * 12, list(FRAME.city))
    assert "'seen' is left out: it seems to hold dates" in notices


def test_any_date_format_of_stata_gives_dates(tmp_path):
    frame = pd.DataFrame({"a": [23376.0], "b": [1.0]})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_format={"a": "%tdDD/NN/CCYY"})
    assert read_table(tmp_path / "a.dta").column("a").labels == ("2024-01-01",)


def test_a_files_own_missing_codes_are_missing(tmp_path):
    frame = pd.DataFrame({"x": [*np.arange(20) / 2, -9, 97, 99], "y": 0.5})
    ranges = {"x": [-9, {"lo": 90, "hi": 99}]}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges=ranges)
    frame["x"] = [*(np.arange(20) / 2).tolist(), "a", "b", "a"]
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values={"x": ["a", "b"]})
    cells, _ = agreed(tmp_path / "a.sav", tmp_path / "a.dta")
    assert cells["x"] == [*np.arange(20) / 2, None, None, None] * 2


@pytest.fixture(params=[".dta", ".sav"])
def labelled(request, tmp_path):
    def write(cells, labels, name="a"):
        path = tmp_path / f"{name}{request.param}"
        frame = pd.DataFrame({"x": cells, "y": 0.5})
        WRITERS[request.param](frame, path, variable_value_labels={"x": labels})
        return path

    return write


def test_value_labels_unite_sites_that_code_them_otherwise(labelled):
    north = labelled([1, 2] * 5, {1: "male", 2: "female"})
    south = labelled([1, 0] * 5, {0: "male", 1: "female"}, "b")
    assert agreed(north, south)[0]["x"] == ["male", "female"] * 5 + ["female", "male"] * 5


def test_a_declaration_may_speak_of_codes_or_of_labels(labelled):
    path = labelled([1, 2, 9] * 5, {1: "mild", 2: "severe", 9: "refused"})
    assert agreed(path, x={"missing": [9]})[0]["x"][:3] == ["mild", "severe", None]
    declared = {"levels": [1, 2], "missing": ["refused"]}
    assert agreed(path, x=declared)[0]["x"][:3] == ["1", "2", None]
    assert agreed(path, x={"kind": "continuous", "missing": [9]})[0]["x"][:3] == [1, 2, None]


def test_the_label_none_is_an_answer(labelled):
    path = labelled([0, 1, 9] * 5, {0: "None", 1: "Mild", 9: "Unknown"})
    assert agreed(path, x={"kind": "continuous"})[0]["x"][:3] == [0, 1, None]


def test_a_measurement_keeps_its_labelled_ends_but_no_labelled_code(labelled):
    scale, ends = list(range(13)) * 2, {0: "none", 12: "worst"}
    path = labelled([*scale, 99], ends | {99: "Unknown"})
    assert agreed(path)[0]["x"] == [*scale, None]
    with pytest.raises(InputError, match="row 27, column 'x': 'Refused' is text"):
        agreed(labelled([*scale, 99], ends | {99: "Refused"}))


def test_sas_takes_its_labels_from_the_catalogue_beside_it(tmp_path, monkeypatch):
    frame = pd.DataFrame({"x": [1, 2] * 5, "y": 0.5})
    pyreadstat.write_sas7bdat(frame, tmp_path / "a.sas7bdat", variable_format={"x": "SEXFMT"})
    assert agreed(tmp_path / "a.sas7bdat")[0]["x"] == ["1", "2"] * 5
    # pyreadstat cannot write a catalogue.
    (tmp_path / "formats.sas7bcat").touch()
    catalogue = pyreadstat.metadata_container(value_labels={"SEXFMT": {1.0: "m", 2.0: "f"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalogue))
    assert agreed(tmp_path / "a.sas7bdat")[0]["x"] == ["m", "f"] * 5


def test_a_time_of_over_a_day_is_not_wrapped(tmp_path):
    frame = pd.DataFrame({"stay": np.arange(12) * 21600.0, "y": 0.5})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_format={"stay": "TIME8"})
    assert agreed(tmp_path / "a.sav")[0]["stay"] == list(np.arange(12) / 4)


def test_polars_and_arrow_tables():
    frame = pl.from_pandas(FRAME)
    assert_same(read_table(frame))
    assert_same(read_table(frame.with_columns(pl.col("city").cast(pl.Categorical))))
    table = pa.Table.from_pandas(FRAME)
    assert_same(read_table(pa.concat_tables([table[:5], table[5:]])))
    with pytest.raises(InputError, match="is a LazyFrame"):
        read_table(frame.lazy())


def test_a_parquet_column_that_cannot_be_read_can_be_excluded(tmp_path):
    far = pa.array([10**18, *[10**15] * 23], pa.timestamp("us"))
    table = pa.Table.from_pandas(FRAME).append_column("end", far)
    table = table.append_column("log", pa.ListArray.from_arrays(range(25), far))
    pq.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(InputError, match="column 'log': its values cannot be read"):
        agreed(tmp_path / "a.parquet")
    assert list(agreed(tmp_path / "a.parquet", exclude=["log"])[0]) == ["dose", "visits", "city"]


def test_a_parquet_footer_that_claims_no_rows(tmp_path):
    pq.write_table(pa.Table.from_pandas(FRAME), path := tmp_path / "a.parquet")
    # In Thrift's compact form: the file's count of 24 rows, then its list of one row group.
    path.write_bytes(path.read_bytes().replace(b"\x16\x30\x19\x1c", b"\x16\x00\x19\x1c"))
    assert pq.read_metadata(path).num_rows == 0
    assert_same(read_table(path))


def test_a_site_without_pandas_reads_nanoseconds_and_stata(tmp_path):
    ticks = [86400 * 10**9 + 1]
    table = {"at": pa.array(ticks, pa.timestamp("ns")), "stay": pa.array(ticks, pa.duration("ns"))}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    pyreadstat.write_dta(FRAME, tmp_path / "a.dta")
    code = """
import sys
class NoPandas:
    def find_spec(self, name, *rest):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
from feddag.tables.read import read_table
print([c.labels[0] for c in read_table("a.parquet").data], read_table("a.dta").rows)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == "['1970-01-02 00:00:00.000000001', '1 day, 0:00:00'] 24"


@pytest.mark.parametrize(("rows", "line"), [(0, 1), (3000, 3001)])
def test_an_endless_line_is_refused_before_it_is_held(tmp_path, rows, line):
    (tmp_path / "a.csv").write_bytes(b"1.5,2.5\n" * rows + b"," * 30_000_000)
    tracemalloc.start()
    with pytest.raises(LimitError, match=f"line {line}: more than 1,000,000 characters"):
        read_table(tmp_path / "a.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # Its cells would take 240 MB.


@pytest.mark.parametrize("cell", ["AX1048576", "XFD1048576", "XFD2", "CZZ3000"])
def test_a_far_off_cell_is_named(tmp_path, cell):
    book = openpyxl.Workbook()
    for row in [("a", "b"), (1, 2), (3, 4)]:
        book.active.append(row)
    book.active[cell] = "note"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LimitError, match=f"sheet 'Sheet'.* cell {cell}"):
        read_table(tmp_path / "a.xlsx")


def test_far_off_formats_and_other_sheets_cells_do_no_harm(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as writer:
        FRAME.to_excel(writer, sheet_name="data", index=False)
        writer.book["data"]["XFD1048576"].number_format = "0.0"
        notes = writer.book.create_sheet("notes")
        notes["A1"] = notes["XFD1048576"] = "note"
    assert_same(read_table(tmp_path / "a.xlsx"))
