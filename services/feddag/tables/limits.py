"""The largest input that is accepted."""

from feddag.errors import LimitError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_LEVELS = 100  # The most that any benchmark network needs (mildew).
MAX_SITES = 200


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit."""
    if rows > MAX_ROWS:
        raise LimitError(f"{source} has more than {MAX_ROWS:,} rows, the limit for a table.")
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{source} has {columns:,} columns and the limit is {MAX_COLUMNS:,}. "
            "Each row should be a patient and each column a variable."
        )


def check_site_count(count: int) -> None:
    """Refuse a run with no site or too many."""
    if not 1 <= count <= MAX_SITES:
        raise LimitError(f"A run takes 1 to {MAX_SITES} sites, not {count:,}.")
