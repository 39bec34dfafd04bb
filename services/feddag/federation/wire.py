"""Queries as bytes: a JSON header, then the raw arrays. Nothing in them is executed."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from feddag.federation.interface import Batch, Query, Value

ARRAY = "$array"
HEADER_LENGTH_BYTES = 4


def pack(value: Value) -> bytes:
    buffers: list[bytes] = []

    def set_aside(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        buffers.append(item.tobytes())
        return {ARRAY: [item.dtype.str, item.shape]}

    parts = value.questions if isinstance(value, Query) else (value,)
    document = [{"type": type(part).__name__, "value": part.model_dump()} for part in parts]
    header = json.dumps(document, default=set_aside, separators=(",", ":")).encode()
    return b"".join([len(header).to_bytes(HEADER_LENGTH_BYTES, "little"), header, *buffers])


def unpack(payload: bytes, known: Mapping[str, type[Query]]) -> Query:
    """Read queries of the `known` types. Anything else raises `ValueError`."""
    header_end = HEADER_LENGTH_BYTES + int.from_bytes(payload[:HEADER_LENGTH_BYTES], "little")
    position = header_end

    def take_back(item: dict[str, Any]) -> Any:
        nonlocal position
        if ARRAY not in item:
            return item
        kind, shape = item[ARRAY]
        if np.dtype(kind).kind not in "biuf" or min(shape, default=0) < 0:
            raise ValueError("not an array of numbers")
        array = np.frombuffer(payload, kind, math.prod(shape), position).reshape(shape)
        position += array.nbytes
        return array.copy()  # aligned and writable, as compiled code expects

    try:
        document = json.loads(payload[HEADER_LENGTH_BYTES:header_end], object_hook=take_back)
        parts = tuple(known[part["type"]].model_validate(part["value"]) for part in document)
        return Batch(queries=parts) if len(parts) > 1 else parts[0]
    except (LookupError, TypeError, RecursionError) as error:
        raise ValueError("not a known query") from error


def digest(value: Value) -> str:
    return hashlib.sha256(pack(value)).hexdigest()
