"""A process tree that holds a known amount of one kind of memory: holder.py KIND MIB."""

import mmap
import os
import socket
import subprocess
import sys
import time

kind, size = sys.argv[1], int(sys.argv[2]) * 2**20
PAGE, CHILDREN = mmap.PAGESIZE, 3


def write(memory, share=1.0):
    for at in range(0, int(len(memory) * share), PAGE):
        memory[at] = 1
    return memory


def read(memory):
    return sum(memory[at] for at in range(0, len(memory), PAGE))


def private():
    return write(mmap.mmap(-1, size, mmap.MAP_PRIVATE))


def filled(descriptor):
    for _ in range(size // 2**20):
        os.write(descriptor, bytes(2**20))
    return descriptor


def nothing():
    pass


in_child = nothing
if kind == "private":
    held, in_child = private(), private
elif kind == "inherited":
    held = private()
elif kind == "half-written":
    held, in_child = private(), lambda: write(held, 0.5)
elif kind == "shared":
    held, in_child = write(mmap.mmap(-1, size)), lambda: read(held)
elif kind == "unmapped":
    held = filled(os.memfd_create("held"))
elif kind == "half-mapped":
    descriptor = filled(os.memfd_create("held"))
    held, in_child = mmap.mmap(descriptor, size), lambda: write(held, 0.5)
elif kind == "closed":
    descriptor = filled(os.open(f"/dev/shm/holder-{os.getpid()}", os.O_CREAT | os.O_RDWR))
    time.sleep(1)
    os.close(descriptor)
    held = private()
elif kind == "file":
    held = mmap.mmap(filled(os.open("mapped", os.O_CREAT | os.O_RDWR)), size)
    in_child = lambda: read(held)  # noqa: E731
elif kind == "launcher":
    held = private()
    for _ in range(300):
        subprocess.run(["true"])

ready, done = socket.socketpair()
for _ in range(CHILDREN):
    if not os.fork():
        if kind == "orphans" and os.fork():
            os._exit(0)
        mine = private() if kind == "orphans" else in_child()
        ready.close()
        done.send(b"x")
        done.recv(1)
        os._exit(0)
for _ in range(CHILDREN):
    ready.recv(1)
time.sleep(1.5)
if kind == "closed":
    os.unlink(f"/dev/shm/holder-{os.getpid()}")
