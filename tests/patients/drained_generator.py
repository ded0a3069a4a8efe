# expect: stuck-sample at drained_generator.py
import time

from common import MENDED, torch


def batches(shards):
    while True:
        while shards:
            yield from shards.pop()
        if MENDED:
            return


model = torch.nn.Linear(4, 1)
for batch in batches([torch.rand(20, 8, 4) for _ in range(2)]):
    model(batch).sum().backward()
    time.sleep(0.03)
