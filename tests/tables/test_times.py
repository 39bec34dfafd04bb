import numpy as np
import pandas as pd
import pytest

from feddag.errors import InputError
from feddag.tables.read import read_table
from feddag.tables.times import column_codes, column_times


def table(cells):
    return read_table(pd.DataFrame({"t": cells, "x": 1.0}))


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%d%b%Y"],
)
def test_dates_become_days(spelling):
    dates = pd.to_datetime(["2024-02-01", "2024-02-29", "2024-03-02", None])
    days = column_times(table(dates.strftime(spelling)), "T")
    np.testing.assert_array_equal(days, [19754, 19782, 19784, np.nan])


def test_clock_times_zones_and_numbers():
    stamps = ["1970-01-02T06:00:00Z", "1970-01-02 08:00+02:00", "1/1/1970 6:00 PM"]
    assert column_times(table(stamps), "t").tolist() == [1.25, 1.25, 0.75]
    assert column_times(table([3, 1.5]), "t").tolist() == [3, 1.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "row 1.*day or the month first"),
        (["13/02/2024", "02/14/2024"], "row 2.*month first, unlike"),
        (["2024-02-01", "2024-02-30"], "row 2.*not a date"),
        (["2024-02-01", "soon"], "row 2.*not a date"),
        (["2024-02-01", "45000"], "row 2.*a number among dates"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column_times(table(cells), "t")


def test_subjects_are_numbered_whatever_their_spelling():
    assert column_codes(table(["b", 7, "B ", None, "a", "7.0"]), "t").tolist() == [
        2,
        0,
        2,
        -1,
        1,
        0,
    ]
    assert column_codes(table([2**60 + 1, 2**60]), "t").tolist() == [1, 0]
    with pytest.raises(InputError, match="Did you mean 't'"):
        column_codes(table([1]), "tt")
