"""These classes make batches without worker processes, on threads or in the loop's own."""

import collections
import queue
import threading
import weakref

from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.fetch import Fetcher, Job, Result, Task
from loaderbench.kit.loading.seeds import GlobalRng, random_state_kept, set_random_state
from loaderbench.kit.loading.stacking import Stacker
from loaderbench.kit.loading.thread_pool import ThreadPool
from loaderbench.kit.loading.tracking import Tracker


class InlineReader:
    """This reader makes each batch when it is asked for, as with `num_workers=0`."""

    def __init__(self, job: Job, blocks: BlockPool, tracker: Tracker) -> None:
        self._blocks, self._tracker = blocks, tracker
        self.fetcher = Fetcher(job, Stacker(blocks, in_worker=False))
        self._seeds_samples = job.sample_seed is not None
        self.prefetched_rngs: collections.deque[GlobalRng] = collections.deque()
        """The batches that a trainer had fetched and not used are made again under these."""

    def read(self, task: Task) -> Result:
        self._blocks.next_batch()
        if not (self._seeds_samples or self.prefetched_rngs):
            return self._tracker.fetch(self.fetcher, task)
        with random_state_kept():
            if self.prefetched_rngs:
                set_random_state(self.prefetched_rngs.popleft())
            return self._tracker.fetch(self.fetcher, task)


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
