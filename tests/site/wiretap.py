"""Stands where a hub's gateway would, and keeps all that one node sends, decrypted."""

import asyncio
import re
import ssl
import threading
from contextlib import suppress

from flwr.proto.fleet_pb2 import PushMessagesRequest

from feddag.flower.envelope import unwrap_inline
from feddag.flower.routes import PUSH_LAST_PART
from feddag.server.stack import HOST, free_port


class Wiretap:
    def __init__(self, stack):
        self.address = f"{HOST}:{free_port()}"
        self.cuts = []
        """The connection is cut where each of these, in turn, would pass."""
        self._stack = stack
        self._streams = []
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        tls = self._stack.ca_file.parent
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls / "server.pem", tls / "server.key")
        listen = asyncio.start_server(self._relay, *self.address.split(":"), ssl=context)
        self._server = self._loop.run_until_complete(listen)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        for relay in asyncio.all_tasks(self._loop):
            relay.cancel()
        self._loop.run_until_complete(asyncio.sleep(0.1))
        self._loop.close()

    def everything(self):
        return b"".join(self._streams)

    def requests(self):
        """Yield the path and the body of each HTTP request."""
        head = re.compile(rb"POST (\S+) .*?content-length: (\d+).*?\r\n\r\n", re.I | re.S)
        for stream in map(bytes, self._streams):
            start = 0
            while match := head.match(stream, start):
                start = match.end() + int(match[2])
                yield match[1].decode(), stream[match.end() : start]

    def replies(self):
        for path, body in self.requests():
            if path == PUSH_LAST_PART:
                yield unwrap_inline(PushMessagesRequest.FromString(body).messages_list[0].content)

    async def _relay(self, from_node, to_node):
        context = ssl.create_default_context(cafile=self._stack.ca_file)
        from_hub, to_hub = await asyncio.open_connection(
            *self._stack.address.split(":"), ssl=context
        )
        self._streams.append(kept := bytearray())
        up, down = self._copy(from_node, to_hub, kept), self._copy(from_hub, to_node, bytearray())
        await asyncio.gather(up, down)

    async def _copy(self, reader, writer, kept):
        with suppress(OSError):
            while chunk := await reader.read(2**16):
                if self.cuts and self.cuts[0] in chunk:
                    self.cuts.pop(0)
                    break
                kept += chunk
                writer.write(chunk)
        writer.close()
