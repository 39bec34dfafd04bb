import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feddag.errors import InputError
from feddag.tables.read import read_table
from feddag.tables.split import read_data_dir, read_sites, site_sizes, split_table


@given(st.integers(1, 200), st.integers(0, 5000), st.sampled_from(["equal", "unequal"]))
def test_sizes_keep_the_total_and_leave_no_site_empty(count, spare, scheme):
    sizes = site_sizes(count + spare, count, scheme)
    assert (len(sizes), sum(sizes)) == (count, count + spare)
    assert sizes[0] >= 1
    assert scheme == "unequal" or sizes[-1] - sizes[0] <= 1


def test_unequal_sizes_are_an_arithmetic_progression():
    assert site_sizes(3000, 5, "unequal") == [300, 450, 600, 750, 900]


@pytest.mark.parametrize(("total", "count"), [(3, 4), (9, 0), (9000, 201)])
def test_impossible_splits(total, count):
    with pytest.raises(InputError):
        site_sizes(total, count, "equal")


def test_a_split_follows_the_seed_and_not_order_or_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": range(90), "x": rng.normal(size=90), "y": list("abc") * 30})

    def members(frame, seed):
        sites = split_table(read_table(frame), 3, "unequal", seed)
        return [site.column("n").numbers.tolist() for site in sites]

    changed = frame.assign(x=frame.x * 18 + 5).iloc[rng.permutation(90), ::-1]
    assert members(frame, 1) == members(changed, 1) != members(frame, 2)
    assert sorted(np.concatenate(members(frame, 1))) == list(range(90))


def test_site_names_are_unique_and_a_file_counts_once(tmp_path):
    paths = [tmp_path / name for name in ("a/data.csv", "b/data.csv", "b/site-4.csv")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("x,y\n1,2\n")
    names = [table.name for table in read_sites([*paths, np.eye(2)])]
    assert names == ["a-data", "b-data", "site-4", "site-4-4"]
    with pytest.raises(InputError, match="given twice"):
        read_sites([paths[0], tmp_path / "b" / ".." / "a" / "data.csv"])


def test_a_data_folder_is_read_in_numeric_order(tmp_path):
    with pytest.raises(InputError, match="client_0"):
        read_data_dir(tmp_path)
    for number in (10, 2):
        np.save(tmp_path / f"client_{number}.npy", np.ones((number, 2)))
    assert [(t.name, t.rows) for t in read_data_dir(tmp_path)] == [
        ("client_2", 2),
        ("client_10", 10),
    ]
