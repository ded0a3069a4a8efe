"""This module starts, feeds and stops worker processes from the main process."""

import collections
import os
import select
import signal
import socket
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from loaderbench.kit.loading.channel import Channel
from loaderbench.kit.loading.failures import WorkerDied
from loaderbench.kit.loading.fetch import Job, Result, Task
from loaderbench.kit.loading.transport import BlockGone, NewBlock, Receiver
from loaderbench.kit.loading.worker import Identity, work

GRACE_S = 5
"""Workers get this long to finish the batch in hand, as in torch."""
LIFE_CHECK_S = 1


@dataclass
class _Worker:
    number: int
    process: Any
    channel: Channel
    receiver: Receiver = field(default_factory=Receiver)

    def death(self) -> WorkerDied:
        self.process.join(GRACE_S)
        code = self.process.exitcode
        how = f"exited unexpectedly with code {code}"
        if code is not None and code < 0:
            names = {int(known): known.name for known in signal.Signals}
            how = f"was killed by signal {names.get(-code, -code)}"
            if -code == signal.SIGKILL:
                how += ", which often means that memory ran out"
        return WorkerDied(f"DataLoader worker {self.number} (pid {self.process.pid}) {how}")


def _stop(workers: list[_Worker], owner: int, grace_s: float = GRACE_S) -> None:
    if os.getpid() != owner:  # a forked child has a copy of the pool, and not its workers
        return
    try:
        for worker in workers:
            with suppress(OSError):
                worker.channel.socket.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + grace_s
        for worker in workers:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in workers:
            worker.process.kill()
        while workers:
            worker = workers.pop()
            worker.process.join()
            worker.channel.close()


class ProcessPool:
    def __init__(self, job: Job, identities: Sequence[Identity], context: Any) -> None:
        self._workers: list[_Worker] = []
        self._by_descriptor: dict[int, _Worker] = {}
        self._poll = select.poll()
        self._results: collections.deque[Result] = collections.deque()
        weakref.finalize(self, _stop, self._workers, os.getpid())
        try:
            for identity in identities:
                self._start(job, identity, context)
        except BaseException:
            self.close(at_once=True)
            raise

    def _start(self, job: Job, identity: Identity, context: Any) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            process = context.Process(target=work, args=(job, identity, theirs), daemon=True)
            process.start()
        ours.setblocking(False)
        self._workers.append(_Worker(identity.number, process, Channel(ours)))
        self._by_descriptor[ours.fileno()] = self._workers[-1]
        self._poll.register(ours, select.POLLIN)

    def submit(self, number: int, task: Task) -> None:
        worker = self._workers[number]
        with suppress(ConnectionError):  # `receive` reports the death
            worker.channel.send((tuple(task), worker.receiver.returns()))

    def receive(self, timeout_s: float) -> Result | None:
        """Return the next result of any worker, or None if the time has passed."""
        deadline = time.monotonic() + timeout_s
        while not self._results:
            for worker in self._workers:
                if worker.channel.unsent:
                    self._poll.modify(worker.channel.socket, select.POLLIN | select.POLLOUT)
            left = max(0, deadline - time.monotonic())
            events = self._poll.poll(1000 * min(left, LIFE_CHECK_S))
            for descriptor, event in events:
                self._attend(self._by_descriptor[descriptor], event)
            if not events:
                for worker in self._workers:  # a child of the worker may hold its socket open
                    if not worker.process.is_alive():
                        raise worker.death()
                if left <= LIFE_CHECK_S:
                    return None
        return self._results.popleft()

    def _attend(self, worker: _Worker, event: int) -> None:
        channel = worker.channel
        if event & select.POLLOUT:
            self._poll.modify(channel.socket, select.POLLIN)
            with suppress(ConnectionError):
                channel.flush()
        try:
            if event != select.POLLOUT:
                channel.read()
        except (EOFError, ConnectionError):
            raise worker.death() from None
        while channel.messages:
            message = channel.messages.popleft()
            if isinstance(message, NewBlock):
                worker.receiver.add(message, channel.descriptors.popleft())
            elif isinstance(message, BlockGone):
                worker.receiver.remove(message)
            else:
                result = Result(*message)
                if result.has_batch:
                    result.batch = worker.receiver.unpack(result.batch)
                elif result.error is not None:
                    result.error = result.error.rebuilt()
                self._results.append(result)

    def close(self, *, at_once: bool = False) -> None:
        _stop(self._workers, os.getpid(), 0 if at_once else GRACE_S)
        self._by_descriptor.clear()
        self._results.clear()
