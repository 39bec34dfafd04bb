"""Bytes as the content of a Flower message."""

from flwr.app import ConfigRecord, RecordDict

MESSAGE_TYPE = "query"
# Each record travels in an HTTP request of its own: few are fast, and small ones pass a proxy.
CHUNK_BYTES = 4 * 2**20


def wrap(payload: bytes) -> RecordDict:
    chunks = (payload[start : start + CHUNK_BYTES] for start in range(0, len(payload), CHUNK_BYTES))
    return RecordDict({str(n): ConfigRecord({"bytes": chunk}) for n, chunk in enumerate(chunks)})


def unwrap(content: RecordDict) -> bytes:
    """Undo `wrap`. Another app's content gives no bytes, which no reader takes for a message."""
    records = content.config_records
    chunks = [records.get(str(n), ConfigRecord()).get("bytes") for n in range(len(content))]
    found = [chunk for chunk in chunks if isinstance(chunk, bytes)]
    return b"".join(found) if len(found) == len(chunks) else b""
