import hashlib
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


def cut(audit, length):
    *lines, last = audit.path.read_bytes().splitlines(keepends=True)
    audit.path.write_bytes(b"".join([*lines, last[:length]]))


def test_a_line_cut_at_any_byte_is_no_edit_and_the_chain_goes_on(tmp_path):
    audit = AuditLog(tmp_path)
    for _ in range(2):
        audit.append(Entry(event="release", round=12, note='é "quoted"\n'))
    whole = audit.path.read_bytes()
    for length in range(1, len(whole.splitlines()[-1])):
        audit.path.write_bytes(whole)
        cut(audit, length)
        assert (audit.verify(), audit.cut_short()) == (1, [2])
        audit.append(Entry(event="close"))
        assert (audit.verify(), audit.cut_short()) == (2, [2])


def test_cuts_hide_no_edit(audit):
    for _ in range(2):
        cut(audit, 40)
        audit.append(Entry(event="close"))
    assert (audit.verify(), audit.cut_short()) == (12, [12, 13])
    lines = audit.path.read_bytes().splitlines(keepends=True)
    for spoilt in ([*lines[:4], lines[4][:40] + b"\n", *lines[5:]], lines[:10] + lines[11:]):
        audit.path.write_bytes(b"".join(spoilt))
        with pytest.raises(InputError, match="edited or damaged"):
            audit.verify()


def test_the_chain_of_release_0_2_0_through_a_cut_line(audit):
    cut(audit, 40)
    previous = hashlib.sha256(audit.path.read_bytes().splitlines()[-1]).hexdigest()
    with audit.path.open("a") as file:
        print("", Entry(event="close", previous=previous).model_dump_json(), sep="\n", file=file)
    assert audit.verify() == 12
