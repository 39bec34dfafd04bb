"""When two spellings name the same column or label."""

import unicodedata


def name_key(name: str) -> str:
    """Return `name` without its letter case, surrounding spaces or repeated spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
