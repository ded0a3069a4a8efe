"""An anonymous file lives in RAM and has no name, so it is freed with its last user."""

import ctypes
import os
import platform
import sys
import tempfile
from typing import IO

Offer = tuple[str, os.stat_result]
"""An offer is the path by which another process can open a file, and that file's status."""
_CLOSE_ON_EXEC = 1
_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279, "ppc64le": 360, "s390x": 350}
"""These are the system call's numbers, for a C library too old to have a function for it."""


def _memfd_create(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    # Conda builds Python against a C library without the call, whatever the system's has.
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "memfd_create"):
        descriptor = libc.memfd_create(name.encode(), _CLOSE_ON_EXEC)
    else:
        number = ctypes.c_long(_MEMFD_CREATE.get(platform.machine(), -1))
        descriptor = libc.syscall(number, name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"memfd_create: {os.strerror(ctypes.get_errno())}")
    return int(descriptor)


def anonymous_file(name: str) -> IO[bytes]:
    """Open an anonymous file in RAM, or a temporary file on disk on systems other than Linux.

    `name` only shows in /proc.
    """
    if sys.platform != "linux":
        return tempfile.TemporaryFile()
    return open(_memfd_create(name), "rb+")


def node_key() -> tuple[object, ...]:
    """Return a key that identifies this rank's node.

    It is equal for ranks that one launcher started, and that can open each other's descriptors.
    """
    with open("/proc/sys/kernel/random/boot_id") as boot:
        kernel = boot.read(), os.readlink("/proc/self/ns/pid")
    return *kernel, os.getuid(), os.environ.get("GROUP_RANK")


def offer_of(descriptor: int) -> Offer:
    return f"/proc/{os.getpid()}/fd/{descriptor}", os.fstat(descriptor)


def opened_offer(offer: Offer, flags: int) -> int:
    """Open the file that another process of this node has offered, or raise OSError."""
    path, offered = offer
    if not os.path.samestat(os.stat(path), offered):  # /proc is another PID namespace's
        raise OSError(f"{path} is another file here")
    return os.open(path, flags)
