"""Docker's name server, which each container finds at 127.0.0.11."""

import selectors
import socket
import struct
import threading

ADDRESS = "127.0.0.11"
TYPE_A = 1
ANSWERED, NO_SUCH_NAME = 0x8180, 0x8183
DOCKERS_TTL = 600


class Resolver:
    def __init__(self, look_up):
        """`look_up(host, name)` gives the address that `host` is told, or None."""
        self._look_up = look_up
        self._sockets = selectors.DefaultSelector()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def listen(self, host):
        """Call this from within the host's network namespace."""
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind((ADDRESS, 53))
        self._sockets.register(server, selectors.EVENT_READ, host)

    def close(self):
        self._closed.set()
        self._thread.join()
        for key in self._sockets.get_map().values():
            key.fileobj.close()
        self._sockets.close()

    def _serve(self):
        while not self._closed.is_set():
            for key, _ in self._sockets.select(0.1):
                query, client = key.fileobj.recvfrom(512)
                key.fileobj.sendto(self._answer(key.data, query), client)

    def _answer(self, host, query):
        """RFC 1035, section 4.1."""
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        question, (kind,) = query[12 : at + 5], struct.unpack_from("!H", query, at + 1)
        address, record = self._look_up(host, ".".join(labels)), b""
        if address and kind == TYPE_A:
            record = struct.pack("!3HIH", 0xC00C, TYPE_A, 1, DOCKERS_TTL, 4)
            record += socket.inet_aton(address)
        head = struct.pack("!5H", ANSWERED if address else NO_SUCH_NAME, 1, bool(record), 0, 0)
        return query[:2] + head + question + record
