"""This module is what a worker process runs."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from loaderbench.kit.loading import private, seeds
from loaderbench.kit.loading.channel import Channel
from loaderbench.kit.loading.failures import Failure
from loaderbench.kit.loading.fetch import Fetcher, Job, Result, Task
from loaderbench.kit.loading.rewinding import rewind
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.state import Position
from loaderbench.kit.loading.tracking import Tracker
from loaderbench.kit.loading.transport import Sender

PARENT_CHECK_S = 1
HEAP_BYTES = 16 * 2**20
REWIND = -1
"""The task with this number puts a new worker back to its position."""


@dataclass(frozen=True)
class Identity:
    number: int
    workers: int
    base_seed: int
    init_fn: Callable[[int], None] | None
    position: Position
    persists: bool


def _exit_with_parent() -> None:
    """End this worker once the main process has gone.

    The worker exits even in mid-sample. Another child may hold the parent's sentinel open.
    """
    first_parent, parent = os.getppid(), multiprocessing.parent_process()
    while parent and parent.is_alive() and os.getppid() == first_parent:
        parent.join(PARENT_CHECK_S)
    os._exit(1)


def _keep_the_heap() -> None:
    """Make glibc keep the memory of freed samples.

    glibc hands freed samples back to the system, and then faults their pages in again for the next
    batch. It stops doing so, up to twice this size, once it has freed one such block.
    """
    np.empty(HEAP_BYTES, np.uint8)


class _Worker:
    def __init__(self, job: Job, me: Identity, channel: Channel) -> None:
        self._me, self._channel, self._sender = me, channel, Sender(channel)
        stacker = Stacker(self._sender.blocks, in_worker=True)
        # So that `default_collate` uses the blocks, also where a `collate_fn` calls it.
        private.default_collate_fn_map[torch.Tensor] = stacker.stack
        private.default_collate_fn_map[np.ndarray] = stacker.stack_arrays
        self._fetcher = Fetcher(job, stacker)
        self._epoch: int | None = None
        self._init_error: Exception | None = None
        seeds.seed_worker(me.base_seed, me.number)
        seed = me.base_seed + me.number
        info = private.WorkerInfo(
            id=me.number, num_workers=me.workers, seed=seed, dataset=job.dataset
        )
        private.set_worker_info(info)
        try:
            if me.init_fn:
                me.init_fn(me.number)
            self._tracker = Tracker(job, in_worker=True)
        except Exception as error:
            self._init_error = error
        self._watch = seeds.RngWatch()

    def serve(self) -> None:
        while True:
            while not self._channel.messages:
                self._channel.read()
            task, returns = self._channel.messages.popleft()
            self._sender.take_back(returns)
            self._sender.blocks.next_batch()
            self._reply(self._run(Task(*task)))

    def _run(self, task: Task) -> Result:
        if self._init_error:
            return Result(task.number, error=self._init_error)
        try:
            if task.number == REWIND:
                position = self._me.position
                rewind(self._tracker, self._fetcher, position, task, lasts=self._me.persists)
                self._epoch = None if position.is_earlier else task.epoch
                return Result(REWIND)
            if task.epoch != self._epoch:
                self._epoch = task.epoch
                self._tracker.begin_pass(self._fetcher)
        except Exception as error:
            return Result(task.number, error=error)
        return self._tracker.fetch(self._fetcher, task)

    def _reply(self, result: Result) -> None:
        try:
            result.batch = self._sender.pack(result.batch) if result.has_batch else None
        except Exception as error:
            result.batch, result.has_batch, result.error = None, False, error
        if result.error is not None:
            result.error = Failure.of(result.error, self._me.number)
        if global_rng := self._watch.news():
            result.changes = (result.changes or {}) | {"global_rng": global_rng}
        self._channel.send(tuple(vars(result).values()))


def work(job: Job, me: Identity, connection: socket.socket) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # the main process decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # and not the handler of a trainer that forked
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(1)
    _keep_the_heap()
    connection.setblocking(True)
    with suppress(EOFError, ConnectionError):
        _Worker(job, me, Channel(connection)).serve()
