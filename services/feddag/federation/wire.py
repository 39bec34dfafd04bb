"""Queries as bytes: a JSON header, then the raw arrays. Nothing in them is executed."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from feddag.federation.interface import Query, Value

ARRAY = "$array"
HEADER_LENGTH_BYTES = 4


def pack(value: Value) -> bytes:
    buffers: list[bytes] = []

    def set_aside(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        buffers.append(item.tobytes())
        return {ARRAY: [item.dtype.str, item.shape]}

    document = {"type": type(value).__name__, "value": value.model_dump()}
    header = json.dumps(document, default=set_aside, separators=(",", ":")).encode()
    return b"".join([len(header).to_bytes(HEADER_LENGTH_BYTES, "little"), header, *buffers])


def unpack(payload: bytes, known: Mapping[str, type[Query]]) -> Query:
    """Read a query of one of the `known` types. Anything else raises `ValueError`."""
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
        return known[document["type"]].model_validate(document["value"])
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("not a known query") from error


def digest(value: Value) -> str:
    return hashlib.sha256(pack(value)).hexdigest()
