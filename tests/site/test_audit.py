from concurrent.futures import ThreadPoolExecutor

import pytest

from feddag.errors import InputError
from feddag.site.audit import AuditLog, Entry


@pytest.fixture
def audit(tmp_path):
    audit = AuditLog(tmp_path)
    entries = [Entry(event="release", round=n, note="line\n" * 300 * n) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(audit.append, entries))
    return audit


def test_writers_at_once_leave_one_unbroken_chain(audit):
    assert audit.verify() == 12


@pytest.mark.parametrize(
    "spoil",
    [
        lambda lines: lines[1:],
        lambda lines: lines[:4] + lines[5:],
        lambda lines: [*lines[:4], lines[4].replace("release", "refusal"), *lines[5:]],
    ],
)
def test_an_edit_or_a_gap_shows(audit, spoil):
    audit.path.write_text("".join(spoil(audit.path.read_text().splitlines(keepends=True))))
    with pytest.raises(InputError, match="edited or damaged"):
        audit.verify()


def test_an_entry_after_a_line_that_was_cut_short_is_whole(audit):
    audit.path.write_bytes(audit.path.read_bytes()[:-20])
    audit.append(Entry(event="close"))
    assert Entry.model_validate_json(audit.path.read_text().splitlines()[-1]).event == "close"
