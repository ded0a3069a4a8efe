"""Programs that need a process of their own: `python loader_programs.py NAME`."""

import multiprocessing
import os
import signal
import sys
import time

import loader_cases as cases
import torch
from torch.utils.data import DataLoader as TorchLoader

from loaderbench.kit import DataLoader


def example(index):
    x = torch.randn(cases.LARGE) + index % 2
    return {"x": x, "labels": torch.tensor(index % 2)}


EXAMPLES = cases.Indexed(example, 16)


def shuffled(kind, **options):
    return kind(EXAMPLES, 4, shuffle=True, num_workers=1, **options)


def start_methods():
    def epochs(kind, method):
        cases.seed_everything(0)
        options = {"multiprocessing_context": method, "persistent_workers": True}
        loader = shuffled(kind, **options)
        return cases.described([*loader, *loader])

    multiprocessing.set_forkserver_preload(["loader_programs"])
    expected = epochs(TorchLoader, "fork")
    print([epochs(DataLoader, method) == expected for method in ("spawn", "forkserver")])


def large_batches():
    data = cases.Indexed(lambda index: torch.full((2**20,), float(index)), 8)
    for collate_fn in (None, cases.shifted):
        print(len(list(DataLoader(data, 4, num_workers=1, collate_fn=collate_fn))))


def stuck(index):
    if index == 2:
        os.write(1, b"%d\n" % os.getpid())
        time.sleep(600)
    return cases.large(index)


def until_stopped(output):
    os.dup2(output, 1)
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        list(DataLoader(cases.Indexed(stuck), num_workers=2))
    except KeyboardInterrupt:
        os._exit(42 + len(multiprocessing.active_children()))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
