"""Making batches without worker processes: on threads, or in the loop's own thread."""

import collections
import queue
import threading
import weakref

from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.fetch import Fetcher, Job, Result, Task
from loaderbench.kit.loading.seeds import RandomState, random_state_kept, set_random_state
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.thread_pool import ThreadPool


class InlinePool:
    """`num_workers=0`. A batch is made when it is asked for."""

    def __init__(self, job: Job, blocks: BlockPool, keeper: Bookkeeper) -> None:
        self._blocks, self._keeper = blocks, keeper
        self.fetcher = Fetcher(job, Stacker(blocks, in_worker=False))
        self._tasks: collections.deque[Task] = collections.deque()
        self._seeds_samples = job.sample_seed is not None
        self.randoms: collections.deque[RandomState] = collections.deque()
        """For the batches that are made again, as a trainer had fetched them and not used them."""

    def submit(self, number: int, task: Task) -> None:
        self._tasks.append(task)

    def receive(self, timeout_s: float) -> Result | None:
        self._blocks.next_batch()
        if not (self._seeds_samples or self.randoms):
            return self._keeper.fetch(self.fetcher, self._tasks.popleft())
        with random_state_kept():
            if self.randoms:
                set_random_state(self.randoms.popleft())
            return self._keeper.fetch(self.fetcher, self._tasks.popleft())

    def close(self, *, at_once: bool = False) -> None:
        self._tasks.clear()


def _fetch(job: Job, blocks: BlockPool, task: Task, results: "queue.SimpleQueue[Result]") -> None:
    try:
        blocks.next_batch()
        results.put(Fetcher(job, Stacker(blocks, in_worker=False)).fetch(task))
    except BaseException as error:
        results.put(Result(task.number, error=error))


class ThreadedPool:
    """Whichever thread is free makes the next batch."""

    def __init__(self, job: Job, blocks: BlockPool, threads: int) -> None:
        self._job, self._blocks, self._threads = job, blocks, ThreadPool(threads)
        self._results: queue.SimpleQueue[Result] = queue.SimpleQueue()
        self._finalizer = weakref.finalize(self, self._threads.stop)

    def submit(self, number: int, task: Task) -> None:
        self._threads.calls.put((_fetch, (self._job, self._blocks, task, self._results)))

    def receive(self, timeout_s: float) -> Result | None:
        try:
            return self._results.get(timeout=min(timeout_s, threading.TIMEOUT_MAX))
        except queue.Empty:
            return None

    def close(self, *, at_once: bool = False) -> None:
        self._finalizer.detach()
        self._threads.stop(wait=not at_once)
