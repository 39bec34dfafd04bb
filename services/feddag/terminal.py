"""Progress on the terminal."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from feddag.federation.rounds import Round


def plain(text: str) -> str:
    """Escape what a terminal would obey, since names come from users' files."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)


def show_round(row: "Round") -> None:
    figures = row.model_dump(exclude_none=True, exclude={"round", "phase", "seconds", "bytes"})
    words = [f"{name}={value:.6g}" for name, value in figures.items()]
    if row.h is None:
        words.insert(0, row.phase)
    tell(f"[round {row.round}] {' '.join(words)}")


def show_notice(text: str) -> None:
    tell(f"notice: {text}")
