"""The largest input that is accepted."""

from feddag.errors import LimitError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_LEVELS = 100  # The most that any benchmark network needs (mildew).
MAX_SITES = 200
MAX_LINE = 1_000_000  # characters: 200 for each column of the widest table
MAX_EMPTY_CELLS = 4_000_000  # in a nearly empty sheet; each takes about 50 bytes to load
# Any packed file may grow to the first size. Tables shrink 3 to 50 times, one repeated byte 1,000.
ANY_UNPACKED_BYTES = 100_000_000
MAX_PACKING = 200


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit."""
    if rows > MAX_ROWS:
        raise LimitError(f"{source} has more than {MAX_ROWS:,} rows, the limit for a table.")
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{source} has {columns:,} columns and the limit is {MAX_COLUMNS:,}. "
            "Each row should be a patient and each column a variable."
        )


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    """Refuse a small file that would unpack to a huge one."""
    if unpacked > max(ANY_UNPACKED_BYTES, MAX_PACKING * packed):
        raise LimitError(
            f"{source} unpacks to more than {ANY_UNPACKED_BYTES // 10**6} MB and {MAX_PACKING} "
            "times its own size, the limit for a packed file. Give the table as plain CSV."
        )


def check_site_count(count: int) -> None:
    """Refuse a run with no site or too many."""
    if not 1 <= count <= MAX_SITES:
        raise LimitError(f"A run takes 1 to {MAX_SITES} sites, not {count:,}.")
