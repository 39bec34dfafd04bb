import os
import pty
import select
from pathlib import Path

from feddag.workbench.ledger import BatchRecord
from feddag.workbench.sheet import read_sheet

PATIENCE = 300  # seconds; it only keeps a broken menu from hanging the suite


def test_the_menu_corrects_bad_answers_saves_a_row_and_runs_it(launch):
    Path("experiments.csv").write_text("exp_id;seed\n34;1\n")
    terminal, theirs = pty.openpty()
    process = launch("experiments new", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def answer(prompt, typed):
        screen = b""
        while prompt.encode() not in screen:
            assert select.select([terminal], [], [], PATIENCE)[0], screen
            screen += os.read(terminal, 4096)
        os.write(terminal, f"{typed}\n".encode())
        return screen.decode()

    answer("Option [1]:", "9")
    answer("Option [1]:", "")
    assert "gp-add" in answer("sem-type [linear]:", "")
    answer("num-nodes [10]:", "1")
    assert "must be at least 2" in answer("num-nodes [10]:", "4")
    answer("num-clients [2]:", "3")
    answer("num-samples [10000]:", "60")
    answer("noniid [false]:", "n")
    assert "3. GS_FedDAG" in answer("strategy [search]:", "")
    shown = answer("Enter for none):", "frm")
    assert "[Data]" in shown and "*num-nodes=4" in shown
    assert not any(unused in shown for unused in ("analysis", "exposure", "site-timeout"))
    assert "Did you mean 'form'" in answer("Enter for none):", "form")
    answer("form [auto]:", "2")
    answer("Enter for none):", "")
    answer("seeds [1]:", "")
    answer("[Y/n]:", "")
    assert "Saved as exp_id=35" in answer("Run it now? [Y/n]:", "y")
    assert "SHD" in answer("Saved in results", "")
    assert process.wait() == 0
    os.close(terminal)

    spec = read_sheet(Path("experiments.csv"))[1].spec
    assert (spec.num_nodes, spec.num_clients, spec.num_samples, spec.form) == (4, 3, 60, "linear")
    (record,) = BatchRecord(Path("results")).records().values()
    assert (record.exp_id, record.status) == (35, "ok")
