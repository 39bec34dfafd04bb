from collections import Counter
from pathlib import Path

import pytest

from feddag.errors import InputError
from feddag.spec.keys import STRATEGIES
from feddag.workbench.sheet import append_row, checked, read_sheet, select

EXCEL = (
    "\ufeffexp_id;Strategy;num_nodes;lr;noniid;dirichletAlpha;name;notes;\r\n"
    "1.0;GS_FedDAG;10.0;0,03;TRUE;0,5;2024;first try;\r\n"
    ";;;;;;;;\r\n"
    "7;;;;;;;;\r\n"
)


def sheet(text):
    Path("e.csv").write_bytes(text.encode())
    return Path("e.csv")


def test_a_file_saved_by_excel_is_read_and_empty_cells_take_defaults():
    first, second = read_sheet(sheet(EXCEL))
    assert (first.id, second.id) == (1, 7)
    assert first.spec.given() == {
        "name": "2024",
        "strategy": "GS_FedDAG",
        "lr": 0.03,
        "dataset": "simulation",
        "num-nodes": 10,
        "noniid": True,
        "dirichletAlpha": 0.5,
    }
    assert second.spec.given() == {"dataset": "simulation"}


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("num_nodes", "ten"),
        ("num_nodes", "10,5"),
        ("num-samples", "6.000"),
        ("strategy", "GS"),
        ("lambda1", "0,1"),
        ("dataset", "sacks"),
        ("true-dag-path", "absent.npy"),
        ("output-dir", "here"),
        ("analysis", "describe"),
        ("repeats", "0"),
        ("tiers", "[[1]]"),
        ("study-name", "absent"),
    ],
)
def test_a_bad_cell_is_reported_with_its_row_and_column(column, cell):
    with pytest.raises(InputError, match=f"^e.csv, row 3, column '{column}': "):
        read_sheet(sheet(f"exp_id;seed;{column}\n1;1;\n2;1;{cell}\n"))


def test_all_bad_cells_are_reported_at_once():
    with pytest.raises(InputError) as refusal:
        read_sheet(sheet("exp_id,seed,num-nodes\n1,-1,1\n2,,\n2,,\n,4,\n"))
    places = [line.split(":")[0] for line in str(refusal.value).splitlines()]
    assert places == [
        f"e.csv, row {row}, column '{column}'"
        for row, column in [(2, "seed"), (2, "num-nodes"), (4, "exp_id"), (5, "exp_id")]
    ]


def test_a_mistyped_header_gets_the_nearest_key():
    with pytest.raises(InputError, match=r"column 'num_node'.*'num-nodes'"):
        read_sheet(sheet("exp_id,num_node\n1,5\n"))


def test_ids_take_numbers_and_ranges():
    experiments = read_sheet(sheet("exp_id,seed\n1,\n2,\n5,\n14,\n15,\n"))
    assert [one.id for one in select(experiments, "14, 1-10,2")] == [1, 2, 5, 14]
    for ids in ("3", "10-1", "1-", "", "1;2"):
        with pytest.raises(InputError, match="--ids"):
            select(experiments, ids)


def test_repeats_move_every_seed():
    (experiment,) = read_sheet(sheet("exp_id,repeats,graph-seed\n1,2,100\n"))
    seeds = [(spec.seed, spec.graph_seed, spec.data_seed) for spec in experiment.replicates()]
    assert seeds == [(0, 100, 2022), (1, 101, 2023)]


@pytest.mark.parametrize("text", [EXCEL, "exp_id,seed\n", "name,seed\na,1\n", ""])
def test_an_added_row_is_read_back_and_leaves_the_others_alone(text):
    spec = checked(
        {
            "name": "=SUM(A1); é",
            "strategy": "AS_FedDAG",
            "rho-scale": 1.125,
            "rho-init": 1e-11,
            "tiers": [["x0"], ["x1", 'a "b"']],
            "columns": {"x0": {"missing": [-9]}},
        }
    )
    path = sheet(text)
    before = read_sheet(path) if text.count("\n") > 1 else []
    number = append_row(path, spec, repeats=3)
    *others, added = read_sheet(path)
    assert others == before
    assert (added.id, added.spec, added.repeats) == (number, spec, 3)
    saved = path.read_text(encoding="utf-8")
    assert "'=SUM" in saved
    assert ("first try" in saved and "exp_id;" in saved) == (text == EXCEL)


def test_the_shipped_sheet_covers_the_published_table():
    experiments = read_sheet(Path(__file__).parents[2] / "benchmarks" / "experiments.csv")
    cells = Counter(
        (spec.strategy, spec.num_nodes, "noniid" if spec.noniid else spec.sem_type)
        for one in experiments
        for spec in one.replicates()
        if not spec.equal_variance and (spec.num_clients, spec.num_samples) == (10, 600)
    )
    kinds = ("linear", "gp", "noniid")
    assert cells == {(s, d, k): 10 for s in STRATEGIES for d in (10, 20, 40) for k in kinds}
