"""Finding a release's stores, and comparing what is read now with what it read."""

import gzip
import json
from pathlib import Path

RELEASE = Path(__file__).with_name("0.2.0")


def recorded(path):
    return json.loads((RELEASE / path).read_text())


def unpack(path, target):
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(gzip.decompress((RELEASE / path).read_bytes()))


def known_then(now, then):
    """Return `now` without the fields that were added since `then`, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_then(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_then, now, then))
    return now
