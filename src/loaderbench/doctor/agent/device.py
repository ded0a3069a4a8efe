"""This module watches the script's GPU: its idle time, its memory and the cost of a copy.

Nothing here starts CUDA, or waits for the script's own work. It all runs on the thread that
iterates the loader.
"""

import time
from collections import deque
from typing import Any

from . import schema
from .batches import is_tensor, leaves

LOOK_EVERY_S = 0.2
MOST_PROBE_BYTES = 16 * 2**20


def pinned_bytes(batch: Any) -> int:
    """Return the pinned memory of a batch, with each block rounded up to a power of two.

    torch allocates pinned blocks in those sizes.
    """
    sizes = (t.numel() * t.element_size() for t in leaves(batch) if is_tensor(t) and t.is_pinned())
    return sum(1 << (size - 1).bit_length() for size in sizes if size)


class Device:
    def __init__(self, torch: Any, state: schema.State) -> None:
        self._torch, self._cuda, self._state = torch, torch.cuda, state
        self._index: int | None = None
        self._next_look = 0.0
        self._waits: deque[tuple[Any, Any, float, schema.Counts, bool]] = deque()

    @property
    def in_use(self) -> bool:
        return self._index is not None

    def look(self) -> None:
        """Note which GPU the script uses, and how much memory it holds there.

        Call this as a batch arrives, so that memory is always read at the same point of a step.
        """
        if time.time() < self._next_look or not self._cuda.is_initialized():
            return
        self._next_look = time.time() + LOOK_EVERY_S
        # A script may use cuda:1 without making it the current device.
        indices = range(self._cuda.device_count()) if self._index is None else [self._index]
        held, index = max((self._cuda.memory_allocated(index), index) for index in indices)
        if held:
            self._index, self._state.device_bytes = index, held

    def mark(self) -> Any:
        """Return a CUDA event that is stamped once the GPU has done all work queued so far."""
        if not self.in_use or self._cuda.is_current_stream_capturing():
            return None
        event = self._cuda.Event(enable_timing=True)
        event.record(self._cuda.current_stream(self._index))
        return event

    def waited(self, began: Any, seconds: float, counts: schema.Counts, at_edge: bool) -> None:
        """Add to `counts` the part of a wait for data in which the GPU still had work.

        The GPU was idle between the event `began` and one that is recorded now.
        """
        if began is not None:
            self._waits.append((began, self.mark(), seconds, counts, at_edge))
        while self._waits and self._waits[0][1].query():
            began, ended, seconds, counts, at_edge = self._waits.popleft()
            busy = max(0.0, seconds - began.elapsed_time(ended) / 1000)
            if at_edge:
                counts.busy_in_start_s += busy
            else:
                counts.busy_in_wait_s += busy

    def pageable_copy(self, name: str, batch: Any) -> schema.PageableCopy | None:
        """Time the copy of part of a batch, on a stream where it queues behind nothing."""
        tensors = [
            t
            for t in leaves(batch)
            if is_tensor(t) and t.is_cpu and t.layout == self._torch.strided
        ]
        size = sum(t.numel() * t.element_size() for t in tensors)
        # A script that pins its batches itself has that much in torch's pinned pool.
        stats = self._cuda.host_memory_stats() if hasattr(self._cuda, "host_memory_stats") else {}
        pool = stats.get("allocated_bytes.current", 0)
        if pool >= size or any(t.is_pinned() for t in tensors):
            return None
        largest = max(tensors, key=lambda t: t.numel() * t.element_size())
        part = largest.detach().reshape(-1)[: MOST_PROBE_BYTES // largest.element_size()]
        with self._cuda.stream(self._cuda.Stream(self._index)):
            seconds = min(self._seconds_to_copy(part) for _ in range(3))
        return schema.PageableCopy(name, size, seconds * size / (len(part) * part.element_size()))

    def _seconds_to_copy(self, part: Any) -> float:
        began = time.perf_counter()
        part.to(f"cuda:{self._index}")
        return time.perf_counter() - began
