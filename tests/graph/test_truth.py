import numpy as np
import pytest

from feddag.errors import InputError
from feddag.graph.truth import read_truth

VARIABLES = ["a", "heart rate", "c"]
CHAIN = np.eye(3, k=1, dtype=bool)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,0\n0,0,-0.5\n0,0,0\n",
        " 0  1  0 \n 0  0  1 \n 0  0  0\n",
        "FALSE;TRUE;FALSE\nFALSE;FALSE;TRUE\nFALSE;FALSE;FALSE",
        ",0,1,2\n0,0,1,0\n1,0,0,1\n2,0,0,0\n",
        "0,1,2\n0,1,0\n0,0,1\n0,0,0\n",
        "c,a,heart rate\n0,0,0\n0,0,1\n1,0,0\n",
        "\tC\tA\tHeart Rate\na\t0\t0\t1\nc\t0\t0\t0\nheart rate\t1\t0\t0\n",
        '"a" "heart rate" "c"\n"a" 0 1 0\n"heart rate" 0 0 1\n"c" 0 0 0\n',
        "\ufeffCause,Effect\r\nA,heart rate\r\n\r\nheart rate,c\r\n",
        "a;heart rate\nheart rate;c",
        "a, heart rate\nheart rate, c",
        '"","to","from"\n"1","heart rate","a"\n"2","c","heart rate"\n',
        "cause,effect,weight\na,heart rate,1\nheart rate,c,2\n",
    ],
)
def test_usual_layouts_give_the_same_graph(tmp_path, text):
    (tmp_path / "truth.csv").write_text(text)
    assert (read_truth(tmp_path / "truth.csv", VARIABLES) == CHAIN).all()


def test_npy(tmp_path):
    np.save(tmp_path / "truth.npy", -1.5 * CHAIN)
    assert (read_truth(tmp_path / "truth.npy", VARIABLES) == CHAIN).all()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", None, "No such file"),
        ("t.npy", "text", "not a .npy file"),
        ("t.csv", "\n", "is empty"),
        ("t.csv", "words", "neither a matrix nor"),
        ("t.csv", "0,1\n0,0", r"shape \(2, 2\), but the data has 3"),
        ("t.csv", "0,1,0\n0,0,nan\n0,0,0", "row 2, column 3"),
        ("t.csv", "a,c\n0,1\n0,0", "'heart rate' has 0 rows"),
        ("t.csv", "hart rate,cc\na,c", "Did you mean 'heart rate'"),
        ("t.csv", "cause,effect\na", "not a pair"),
        ("t.csv", "a,c\nc,a", "cycle a -> c -> a"),
    ],
)
def test_errors_name_the_file_and_the_fault(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_truth(tmp_path / name, VARIABLES)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,0\n0,0,1\n0,0,0",
        "0,1,0,0\n0,0,1,0\n0,0,0,1\n0,0,0,0",
        "c,a,heart rate\n0,0,0\n0,0,1\n1,0,0",
        "id,a\na,heart rate\nheart rate,c",
    ],
)
def test_a_column_that_is_left_out_may_be_in_the_file_or_not(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert (read_truth(tmp_path / "t.csv", VARIABLES, ["id", *VARIABLES]) == CHAIN).all()


def test_a_fault_is_not_blamed_on_a_column_that_is_left_out(tmp_path):
    (tmp_path / "t.csv").write_text("id,a\na,cc")
    with pytest.raises(InputError, match="no variable 'cc'"):
        read_truth(tmp_path / "t.csv", VARIABLES, ["id", *VARIABLES])
