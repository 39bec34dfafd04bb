"""Bytes as the content of a Flower message."""

from collections.abc import Iterable

from flwr.app import ConfigRecord, RecordDict
from flwr.common.serde import recorddict_from_proto
from flwr.proto import recorddict_pb2

MESSAGE_TYPE = "query"
# Each record travels in an HTTP request of its own: few are fast, and small ones pass a proxy.
CHUNK_BYTES = 4 * 2**20
MOST_RECORDS = 512  # of one message, which makes 2 GiB in chunks


def wrap(payload: bytes, sender: int = 0) -> RecordDict:
    """Each record says where it starts, so a node need not fetch the dictionary around them.

    The SuperLink stores equal records once, and could delete one that a second node is still
    uploading. Naming the sender keeps them apart.
    """
    content = RecordDict()
    for start in range(0, len(payload), CHUNK_BYTES):
        chunk = payload[start : start + CHUNK_BYTES]
        content[str(start)] = ConfigRecord({"sender": str(sender), "start": start, "bytes": chunk})
    return content


def unwrap(records: Iterable[object]) -> bytes:
    """Undo `wrap`. Another app's records give no bytes, which no reader takes for a message."""
    chunks = []
    for record in records:
        if not isinstance(record, ConfigRecord):
            return b""
        start, chunk = record.get("start"), record.get("bytes")
        if not isinstance(start, int) or not isinstance(chunk, bytes):
            return b""
        chunks.append((start, chunk))
    return b"".join(chunk for _, chunk in sorted(chunks))


def unwrap_inline(content: recorddict_pb2.RecordDict) -> bytes:
    """The same for content that came inside its message."""
    try:
        return unwrap(recorddict_from_proto(content).values())
    except (TypeError, ValueError):
        return b""
