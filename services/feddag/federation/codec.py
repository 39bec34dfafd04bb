"""The one arithmetic: replies are fixed-point integers, added modulo a power of two."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from feddag.errors import Refusal

Arrays = dict[str, np.ndarray]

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
        parts = []
        for name, field in self.fields.items():
            values = np.asarray(arrays[name])
            if values.shape != field.shape:
                raise ValueError(f"{name} has shape {values.shape}, not {field.shape}")
            if not np.all(np.abs(values) <= field.limit):  # also false for NaN
                raise Refusal("range", f"{name} is not finite, or too large to be summed")
            step = field.step(self.sites)
            if field.bits == WIDE_BITS:
                exact = (
                    round(Fraction(value) / Fraction(step)) for value in values.ravel().tolist()
                )
                parts.append(_pack_wide(exact))
            else:
                steps = np.rint(values.astype(np.float64, copy=False) / step)
                parts.append(steps.astype(_dtype(field)).tobytes())
        return b"".join(parts)

    def decode(self, total: bytes) -> Arrays:
        arrays = {}
        for name, field, part in self._split(total):
            step = field.step(self.sites)
            if field.bits == WIDE_BITS:
                exact = [value * Fraction(step) for value in _unpack_wide(part)]
                arrays[name] = np.array(exact, dtype=object).reshape(field.shape)
            else:
                arrays[name] = (np.frombuffer(part, _dtype(field)) * step).reshape(field.shape)
        return arrays

    def add(self, left: bytes, right: bytes, sign: int = 1) -> bytes:
        """Return `left + sign * right`, entry by entry, wrapping around."""
        parts = []
        for (_, field, a), (_, _, b) in zip(self._split(left), self._split(right), strict=True):
            if field.bits == WIDE_BITS:
                pairs = zip(_unpack_wide(a), _unpack_wide(b), strict=True)
                parts.append(_pack_wide(x + sign * y for x, y in pairs))
            else:
                combine = np.add if sign > 0 else np.subtract
                kind = _dtype(field)
                parts.append(combine(np.frombuffer(a, kind), np.frombuffer(b, kind)).tobytes())
        return b"".join(parts)

    def _split(self, payload: bytes) -> Iterator[tuple[str, Field, memoryview]]:
        if len(payload) != self.size:
            raise ValueError(f"a reply of {len(payload)} bytes where {self.size} are due")
        view, start = memoryview(payload), 0
        for name, field in self.fields.items():
            yield name, field, view[start : start + field.size]
            start += field.size


def _dtype(field: Field) -> np.dtype:
    return np.dtype(f"<i{field.bits // 8}")


def _pack_wide(values: Iterator[int]) -> bytes:
    ring = 1 << WIDE_BITS
    return b"".join((value % ring).to_bytes(WIDE_BITS // 8, "little") for value in values)


def _unpack_wide(part: memoryview) -> list[int]:
    width = WIDE_BITS // 8
    return [
        int.from_bytes(part[start : start + width], "little", signed=True)
        for start in range(0, len(part), width)
    ]
