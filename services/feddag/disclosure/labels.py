"""What an entry of a total is about, as a 64-bit number.

The label of several things together is the sum of theirs, so their order does not matter.
"""

from functools import lru_cache

import numpy as np

from feddag.names import name_key
from feddag.tables.labels import label_key
from feddag.tables.schema import Variable
from feddag.tables.table import scrambled, text_hash


@lru_cache(maxsize=1 << 16)
def label(*words: object) -> np.uint64:
    return text_hash(" ".join(map(str, words)))


def numbered(labels: np.ndarray | np.uint64, count: int) -> np.ndarray:
    """A further axis with `count` parts of each label."""
    return scrambled(np.add.outer(labels, np.arange(count, dtype=np.uint64)))


def column_label(name: str) -> np.uint64:
    return label("column", name_key(name))


def level_labels(variable: Variable) -> list[np.uint64]:
    return [label("level", name_key(variable.name), label_key(x)) for x in variable.levels]
