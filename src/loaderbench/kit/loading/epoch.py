"""An epoch decides which batch is made when and by whom, and the order of delivery."""

import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from loaderbench.kit.loading.failures import Skipped
from loaderbench.kit.loading.fetch import Result, Task
from loaderbench.kit.loading.local import InlineReader
from loaderbench.kit.loading.pinning import pin
from loaderbench.kit.loading.progress import Progress
from loaderbench.kit.loading.state import Position


class Pool(Protocol):
    def submit(self, number: int, task: Task) -> None: ...
    def receive(self, timeout_s: float) -> Result | None: ...
    def close(self, *, at_once: bool = False) -> None: ...


@dataclass
class Workers:
    """This holds a pool, and what a persistent one carries from one epoch to the next."""

    pool: Pool | None
    base_seed: int
    inline: InlineReader | None = None
    """With `num_workers=0`, this takes the place of a pool."""
    busy: dict[int, int] = field(default_factory=dict)
    """This maps each batch that has been asked for and has not arrived to its worker."""
    pid: int = field(default_factory=os.getpid)

    def close(self, *, at_once: bool = False) -> None:
        pool, self.pool, self.inline = self.pool, None, None
        if pool:
            pool.close(at_once=at_once)


@dataclass(frozen=True)
class Rules:
    workers: int
    prefetch: int
    lookahead: int
    in_order: bool
    persistent: bool
    timeout_s: float
    skip_errors: int
    pins_inline: bool
    promised: int | None
    """A stream has reported this length, if it has been asked."""


def _warn_if_longer(delivered: int, promised: int, workers: int) -> None:
    """Warn if a stream has given more batches than its length promised.

    The warning begins as torch's does, so that filters for that one apply.
    """
    if delivered > promised:
        why = " Each worker gives all of it unless it takes its share by get_worker_info()."
        warnings.warn(
            f"Length of IterableDataset was reported to be {promised}, but the loader has given "
            f"{delivered} batches.{why if workers else ''}",
            stacklevel=4,
        )


class Epoch:
    """An epoch by default deals batches to the workers in turn, exactly as torch does, because a
    batch's augmentation depends on which worker makes it, and after which others."""

    def __init__(self, rules: Rules, workers: Workers, progress: Progress, sampler: Any) -> None:
        self._rules, self._workers, self.progress, self.sampler = rules, workers, progress, sampler
        self._arrived: dict[int, Result] = {}
        self._loads = [0] * max(1, rules.workers)
        self._exhausted: set[int] = set()
        self._turn = progress.next_worker % len(self._loads)
        self._interrupted = ""
        self.successor: Epoch | None = None
        """With persistent workers, torch has one iterator, which each `iter(loader)` resets."""
        if rules.workers:
            self._guarded(self._ask_ahead)

    def next_batch(self) -> Any:
        rules, progress = self._rules, self.progress
        if self._interrupted:
            raise RuntimeError(f"this epoch cannot go on after its {self._interrupted}")
        if rules.workers and self._workers.pid != os.getpid():
            raise RuntimeError("a forked child cannot go on with an epoch: call iter(loader) in it")
        if progress.role.trainer.most_unused:
            progress.note_step()
        while result := self._guarded(self._next_result if rules.workers else self._read_inline):
            if result.skipped:
                self._note_skipped(result.skipped)
            if result.error is not None:
                try:
                    raise result.error
                finally:
                    result = None  # a cycle through the traceback would keep the workers alive
            if result.has_batch:
                progress.delivered += 1
                if rules.promised is not None:
                    _warn_if_longer(progress.delivered, rules.promised, rules.workers)
                return result.batch
        progress.ended = True
        if not rules.persistent:
            self._workers.close()
        raise StopIteration

    def last_positions(self) -> list[Position]:
        """Return where persistent workers stand once they have finished their tasks."""
        while self._workers.busy:
            self._guarded(self._receive)
        positions = list(self.progress.positions)
        for number, result in sorted(self._arrived.items()):
            if result.changes:
                worker, _ = self.progress.pending[number]
                positions[worker] = positions[worker].after(result.changes)
        return positions

    def abandon(self, successor: "Epoch") -> None:
        self._arrived.clear()
        self.successor = successor

    def _guarded(self, step: Callable[[], Any]) -> Any:
        """Run one step of the epoch, and give the epoch up if the step is interrupted.

        Ctrl-C may come between any two lines, so nothing that it interrupts is used again.
        """
        try:
            return step()
        except BaseException as error:
            if not isinstance(error, Exception):
                self._give_up(error)
            raise

    def _give_up(self, error: BaseException) -> None:
        self._interrupted = type(error).__name__
        self._workers.close(at_once=True)

    def _note_skipped(self, skipped: list[Skipped]) -> None:
        self.progress.skipped += skipped
        if len(self.progress.skipped) > self._rules.skip_errors:
            index, error = self.progress.skipped[self._rules.skip_errors]
            raise RuntimeError(
                f"more samples failed in this epoch than skip_errors={self._rules.skip_errors} "
                f"allows. The first over the limit is sample {index!r}: {error}"
            )

    def _read_inline(self) -> Result | None:
        progress, inline = self.progress, self._workers.inline
        if not inline or self._exhausted:
            return None
        if not (draw := progress.redo.popleft() if progress.redo else progress.order.draw()):
            return None
        number, indices = draw
        progress.pending[number] = 0, indices
        result = inline.read(Task(progress.number, number, indices))
        progress.take(number, result.changes)
        if result.exhausted:
            self._exhausted.add(0)
        return pin(result) if self._rules.pins_inline else result

    def _next_result(self) -> Result | None:
        rules, pending = self._rules, self.progress.pending
        if not pending:
            return None
        due = next(iter(pending))
        while due not in self._arrived and (rules.in_order or not self._arrived):
            self._receive()
            if rules.lookahead:
                self._ask_ahead()
        number = due if due in self._arrived else next(iter(self._arrived))
        result = self._arrived.pop(number)
        self.progress.take(number, result.changes)
        self._ask_ahead()
        return result

    def _receive(self) -> None:
        rules, pool = self._rules, self._workers.pool
        assert pool
        try:
            result = pool.receive(rules.timeout_s or math.inf)
        except Exception as error:  # a worker has died, or its batch is lost
            self._give_up(error)
            raise
        if result is None:
            raise RuntimeError(f"DataLoader timed out after {rules.timeout_s} seconds")
        worker = self._workers.busy.pop(result.number)
        self._loads[worker] -= 1
        self._arrived[result.number] = result
        if result.exhausted:
            self._exhausted.add(worker)

    def _ask_ahead(self) -> None:
        rules = self._rules
        room = rules.workers * rules.prefetch + rules.lookahead
        while len(self.progress.pending) < room and self._ask():
            pass

    def _ask(self) -> bool:
        worker, redo = self._choose_worker(), self.progress.redo
        if worker is None:
            return False
        draw = redo.popleft() if redo else self.progress.order.draw()
        if draw is None:
            return False
        assert self._workers.pool
        self.progress.pending[draw[0]] = worker, draw[1]
        try:
            self._workers.pool.submit(worker, Task(self.progress.number, *draw))
        except Exception as error:  # such as indices that cannot be pickled
            self._give_up(error)
            raise
        self._workers.busy[draw[0]] = worker
        self._loads[worker] += 1
        return True

    def _choose_worker(self) -> int | None:
        rules, count = self._rules, len(self._loads)
        if rules.lookahead or not rules.in_order:
            active = (worker for worker in range(count) if worker not in self._exhausted)
            idlest = min(active, key=self._loads.__getitem__, default=None)
            full = rules.lookahead and idlest is not None and self._loads[idlest] >= rules.prefetch
            return None if full else idlest
        for _ in range(count):
            worker, self._turn = self._turn, (self._turn + 1) % count
            if worker not in self._exhausted:
                return worker
        return None
