import csv
import operator
import os
import shutil
import signal
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from feddag import discover
from feddag.result import Result
from feddag.workbench.ledger import BatchRecord, Record
from feddag.workbench.workers import in_parallel

HEADER = "exp_id,name,num-nodes,num-samples,repeats,exclude\n"
FORMULA = "=1+$a^$|<b>"
RUN = "experiments run --workers 1"


def read_csv(name="results/results.csv"):
    with Path(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_batch_survives_a_failed_row_summarises_and_resumes(feddag):
    sheet = Path("experiments.csv")
    sheet.write_text(f'{HEADER}1,,4,60,,"[""absent""]"\n2,{FORMULA},5,60,3,\n3,,4,60,,\n')
    printed = feddag(f"{RUN} --ids 1-2", status=1)
    assert "[4/4]" in printed.err and "1 of 4 runs failed" in printed.err
    failed, *done = read_csv()
    assert (failed["status"], "absent" in failed["error"]) == ("failed", True)
    direct = discover(num_nodes=5, num_samples=60, seed=2, graph_seed=44, data_seed=2024)
    assert np.array_equal(Result.load(done[2]["result_dir"]).weights, direct.weights)
    assert (int(done[2]["shd"]), done[2]["name"]) == (direct.metrics.shd, f"'{FORMULA}")

    distances = [int(row["shd"]) for row in done]
    summary = read_csv("results/summary.csv")[1]
    assert float(summary["shd_mean"]) == pytest.approx(statistics.mean(distances))
    assert float(summary["shd_sd"]) == pytest.approx(np.std(distances, ddof=1))
    assert f"SHD {statistics.mean(distances):.1f} ±" in printed.out and "1 failed" in printed.out
    for page in openpyxl.load_workbook("results/summary.xlsx"):
        kinds = {cell.data_type for row in page for cell in row if cell.value == FORMULA}
        assert kinds == {"s"}
    assert Path("results/summary.png").read_bytes().startswith(b"\x89PNG")

    sheet.write_text(f"{HEADER}1,,4,60,,\n2,{FORMULA},5,60,3,\n3,,4,60,,\n")
    shutil.rmtree(done[0]["result_dir"])
    assert "5 runs: 2 done earlier, 3 to do" in feddag(RUN).err
    assert [row["seconds"] for row in read_csv()[2:4]] == [row["seconds"] for row in done[1:]]


def test_a_changed_data_file_is_run_again(feddag, monkeypatch):
    monkeypatch.setattr("feddag.workbench.summary.plot", lambda _: b"")
    Path("experiments.csv").write_text("exp_id,centralized-data-path\n1,all.npy\n")
    for seed, due in ((0, 1), (0, 0), (1, 1)):
        np.save("all.npy", np.random.default_rng(seed).normal(size=(80, 3)))
        assert f"{due} to do" in feddag(RUN).err
    assert len(read_csv()) == 1


def test_nothing_runs_after_a_bad_cell_and_a_foreign_results_file_stays(feddag):
    Path("experiments.csv").write_text(f"{HEADER}1,,4,60,,\n2,,four,60,,\n")
    assert "row 3, column 'num-nodes'" in feddag(f"{RUN} --ids 1", status=2).err
    assert not Path("results").exists()
    Path("experiments.csv").write_text(f"{HEADER}1,,4,60,,\n")
    Path("results.csv").write_text("mine")
    assert "would be overwritten" in feddag(f"{RUN} --output-dir .", status=2).err
    assert Path("results.csv").read_text() == "mine"


def test_concurrent_writers_lose_no_record():
    def write(number):
        ledger = BatchRecord(Path("results"))
        ledger.create()
        ledger.add(Record(run=str(number), exp_id=number, status="ok", given={}))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(24)))
    assert [int(row["exp_id"]) for row in read_csv()] == list(range(24))


def test_a_killed_worker_takes_only_its_own_job():
    jobs = [partial(signal.raise_signal, signal.SIGKILL)] * 2 + [os.getpid] * 3
    answers = [answer for _, answer in in_parallel(operator.call, jobs, workers=2)]
    assert (answers.count(None), len(answers)) == (2, 5)
    assert os.getpid() not in answers


@pytest.mark.slow
def test_slurm_tasks_and_a_parallel_call_share_one_folder(launch):
    Path("experiments.csv").write_text(f"{HEADER}1,,4,60,2,\n2,,5,60,2,\n")
    Path("bin").mkdir()
    Path("bin/feddag").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m feddag "$@"\n')
    Path("bin/feddag").chmod(0o755)
    script = Path(__file__).parents[2] / "deploy" / "slurm" / "array.sbatch"
    everything = launch("experiments run --workers 2")
    task = subprocess.run(
        ["bash", script, "experiments", "experiments.csv"],
        env=os.environ | {"FEDDAG_VENV": str(Path.cwd()), "SLURM_ARRAY_TASK_ID": "2"},
        capture_output=True,
        text=True,
    )
    assert (task.returncode, everything.wait()) == (0, 0)
    assert task.stderr.startswith("2 runs")
    rows = [(row["exp_id"], row["seed"], row["status"]) for row in read_csv()]
    assert rows == [(number, seed, "ok") for number in "12" for seed in "01"]
