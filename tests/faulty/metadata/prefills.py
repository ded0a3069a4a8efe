"""A slow producer thread with a queue that holds two whole epochs."""

import queue
import threading

from loaderbench.contract import Epochs

from .sleeps import Faulty


def loader(data, settings):
    batches = settings.dataloader(Faulty(data))
    ready = queue.Queue(2 * len(batches))

    def produce():
        while True:
            for batch in batches:
                ready.put(batch)

    threading.Thread(target=produce, daemon=True).start()
    return Epochs(lambda: (ready.get() for _ in range(len(batches))))
