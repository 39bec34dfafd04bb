"""The one arithmetic: replies are fixed-point integers, added modulo a power of two."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from feddag.errors import Refusal
from feddag.tables.parts import chunks

Arrays = dict[str, np.ndarray]

BATCH = 1 << 15  # entries converted at a time, which stay in the processor's cache
WIDE_BITS = 1024
WIDE_LIMIT = 2.0**500  # about 3e150: the square of any measurement, in any unit


@dataclass(frozen=True)
class Field:
    """One array of a reply. No site's entry may exceed `limit` in size."""

    shape: tuple[int, ...]
    limit: float
    bits: int = 64  # 8, 16, 32, 64 or WIDE_BITS

    @classmethod
    def wide(cls, *shape: int) -> "Field":
        """A field for values in the data's own units. Its sum decodes to exact fractions."""
        return cls(shape, WIDE_LIMIT, WIDE_BITS)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.bits // 8

    def step(self, sites: int) -> float:
        """The finest power of two at which `sites` rounded entries cannot overflow."""
        room = (2 ** (min(self.bits, 1000) - 1) - 1) // sites
        if room < 1:
            raise ValueError(f"{self.bits} bits cannot hold a sum over {sites} sites")
        # A float's own rounding must not carry a 64-bit entry past its share.
        share = room if self.bits < 64 else room // 2
        return 2.0 ** math.ceil(math.log2(self.limit) - math.log2(share))


class Codec:
    """Turns a reply into bytes that can be masked and added, and their sum back into arrays."""

    def __init__(self, fields: Mapping[str, Field], sites: int) -> None:
        self.fields = fields
        self.sites = sites
        self.size = sum(field.size for field in fields.values())

    def encode(self, arrays: Mapping[str, np.ndarray]) -> bytes:
        parts: list[Any] = []
        for name, field in self.fields.items():
            values = np.asarray(arrays[name])
            if values.shape != field.shape:
                raise ValueError(f"{name} has shape {values.shape}, not {field.shape}")
            rough = values.astype(np.float64, copy=False).ravel()
            if not -field.limit <= rough.min(initial=0) <= rough.max(initial=0) <= field.limit:
                raise Refusal("range", f"{name} is not finite, or too large to be summed")
            step = field.step(self.sites)
            if field.bits == WIDE_BITS:
                top, bottom = step.as_integer_ratio()
                ratios = (value.as_integer_ratio() for value in values.ravel().tolist())
                parts.append(
                    _pack_wide((2 * a * bottom + b * top) // (2 * b * top) for a, b in ratios)
                )
            else:
                steps = np.empty(len(rough), _dtype(field))
                for batch in chunks(len(rough), BATCH):
                    steps[batch] = np.rint(rough[batch] / step)
                parts.append(steps)
        return b"".join(parts)

    def decode(self, total: bytes) -> Arrays:
        arrays = {}
        for name, field, part in self._split(total):
            step = field.step(self.sites)
            unit = Fraction(step) if field.bits == WIDE_BITS else step
            arrays[name] = (_unpack(part, field) * unit).reshape(field.shape)
        return arrays

    def total(self, added: Iterable[bytes], subtracted: Iterable[bytes] = ()) -> bytes:
        """Return the sum of `added` less that of `subtracted`, entry by entry, wrapping around."""
        sums = {
            name: np.zeros(math.prod(field.shape), _dtype(field))
            for name, field in self.fields.items()
        }
        for combine, payloads in ((np.add, added), (np.subtract, subtracted)):
            for payload in payloads:
                for name, field, part in self._split(payload):
                    combine(sums[name], _unpack(part, field), out=sums[name])
        parts: list[Any] = [_pack_wide(s) if s.dtype == object else s for s in sums.values()]
        return b"".join(parts)

    def _split(self, payload: bytes) -> Iterator[tuple[str, Field, memoryview]]:
        if len(payload) != self.size:
            raise ValueError(f"a reply of {len(payload)} bytes where {self.size} are due")
        view, start = memoryview(payload), 0
        for name, field in self.fields.items():
            yield name, field, view[start : start + field.size]
            start += field.size


def _dtype(field: Field) -> np.dtype:
    return np.dtype(object if field.bits == WIDE_BITS else f"<i{field.bits // 8}")


def _pack_wide(values: Iterable[int]) -> bytes:
    ring = 1 << WIDE_BITS
    return b"".join((value % ring).to_bytes(WIDE_BITS // 8, "little") for value in values)


def _unpack(part: memoryview, field: Field) -> np.ndarray:
    if field.bits != WIDE_BITS:
        return np.frombuffer(part, _dtype(field))
    width = WIDE_BITS // 8
    entries = (part[start : start + width] for start in range(0, len(part), width))
    return np.array([int.from_bytes(entry, "little", signed=True) for entry in entries], object)
