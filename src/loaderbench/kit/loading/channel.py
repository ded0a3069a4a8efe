"""A channel carries messages and file descriptors between the main process and one worker."""

import collections
import os
import pickle
import socket
import struct
import threading
from contextlib import suppress
from typing import Any

_LENGTH = struct.Struct("<Q")
_CHUNK = 64 * 1024


class Channel:
    """A channel carries messages and descriptors between the main process and a worker.

    On a socket that does not block, `send` keeps what does not fit, for a later `flush`. The main
    process uses one, so that it and a worker can never both wait to send.
    """

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.unsent = bytearray()
        self.descriptors: collections.deque[int] = collections.deque()
        self.messages: collections.deque[Any] = collections.deque()
        self._received = bytearray()
        self._sending = threading.RLock()  # the thread that pins batches flushes too

    def send(self, message: Any, descriptor: int | None = None) -> None:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self.unsent += _LENGTH.pack(len(body)) + body
            if descriptor is not None:
                del self.unsent[: socket.send_fds(self.socket, [self.unsent], [descriptor])]
            self.flush()

    def flush(self) -> None:
        with self._sending, suppress(BlockingIOError):
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]

    def read(self) -> None:
        """Read from the socket, and add what has arrived to `messages` and `descriptors`."""
        data, descriptors, flags, _ = socket.recv_fds(self.socket, _CHUNK, 1)
        self.descriptors.extend(descriptors)
        if flags & socket.MSG_CTRUNC:
            raise OSError("too many open files to receive a batch: raise `ulimit -n`")
        if not data:
            raise EOFError
        self._received += data
        while len(self._received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            self.messages.append(pickle.loads(self._received[_LENGTH.size : end]))
            del self._received[:end]

    def close(self) -> None:
        self.socket.close()
        while self.descriptors:
            os.close(self.descriptors.pop())
