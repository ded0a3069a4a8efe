"""This module reads files into a buffer that each thread reuses, with little time under the GIL."""

import os
import threading

_scratch = threading.local()


def read_reusing(path: str, scratch: threading.local) -> memoryview:
    """Return a file's bytes, which last until this thread next reads with the same `scratch`."""
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if len(getattr(scratch, "buffer", b"")) < size or not size:
            scratch.buffer = bytearray(size)
        view, filled = memoryview(scratch.buffer)[:size], 0
        while filled < size and (count := file.readinto(view[filled:])):
            filled += count
    return view[:filled]


def borrow_file(path: str) -> memoryview:
    """Return the bytes at `path`, in a buffer that this thread's next `borrow_` call overwrites.

    >>> bytes(borrow_file("notes.txt")[:3])
    b'one'
    """
    return read_reusing(path, _scratch)
