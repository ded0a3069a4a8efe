"""Every cause that `doctor` knows, with a fix to paste. The ids are public."""

from typing import Literal

from loaderbench.doctor.evidence import Finding

_SHARED = "from loaderbench.kit import SharedList\nself.items = SharedList(items)"
FIXES = {
    "copy-on-read": f"{_SHARED}  # one copy for all workers; drop the original",
    "copied-to-workers": (
        f"{_SHARED}  # for objects\n"
        "self.array = torch.from_numpy(array).share_memory_()  # for arrays"
    ),
    "worker-cache": (
        "# Fill the cache once in __init__, as one array, or bound it:\n"
        "@functools.lru_cache(maxsize=256)\ndef load(path): ..."
    ),
    "retained-graph": (
        "total += loss.item()  # for sums\nwith torch.no_grad():  # for predictions\n"
        "    predictions.append(model(x))"
    ),
    "retained-batches": (
        "# Keep only what you need, as a copy, and replace itertools.cycle(loader) with:\n"
        "def forever(loader):\n    while True:\n        yield from loader"
    ),
    "growing-container": "history = collections.deque(maxlen=1000)  # or write the items to disk",
    "profiler": (
        "schedule = torch.profiler.schedule(wait=5, warmup=1, active=5, repeat=1)\n"
        "with torch.profiler.profile(schedule=schedule) as profiler:\n"
        "    ...  # and call profiler.step() after each batch"
    ),
    "native-leak": (
        "memray run --native --follow-fork train.py  # names the C function that allocates\n"
        "# In a worker, persistent_workers=False frees it after each epoch."
    ),
    "unknown": "memray run --native --follow-fork train.py  # or rerun doctor with more --seconds",
    "page-cache": "# Nothing to fix: the kernel drops these pages when it needs the room.",
    "in-flight": (
        "DataLoader(..., num_workers=2, prefetch_factor=1)  # or return uint8, not float32\n"
        "# In Docker: docker run --shm-size=8g"
    ),
    "open-files": "with open(path, 'rb') as file:  # close each file or map\n    ...",
    "shared-handle": (
        "def __getitem__(self, index):\n"
        "    if self.file is None:  # None in __init__, so that each worker opens its own\n"
        "        self.file = open(self.path, 'rb')"
    ),
    "unpicklable": (
        "# Open files on first use in __getitem__, and replace lambdas with:\n"
        "self.transform = functools.partial(function_at_module_level, size=224)"
    ),
    "fork-hang": "DataLoader(..., multiprocessing_context='forkserver')  # no lock is inherited",
    "duplicate-samples": (
        "def __iter__(self):\n    info = torch.utils.data.get_worker_info()\n"
        "    start, step = (info.id, info.num_workers) if info else (0, 1)\n"
        "    return itertools.islice(self.samples(), start, None, step)"
    ),
    "repeated-random": (
        "def seed_worker(_):\n    info = torch.utils.data.get_worker_info()\n"
        "    info.dataset.rng = np.random.default_rng(info.seed)\n"
        "DataLoader(..., worker_init_fn=seed_worker)"
    ),
    "same-order": "for epoch in range(epochs):\n    sampler.set_epoch(epoch)",
    "worker-restart": "DataLoader(..., persistent_workers=True)",
    "oversubscription": (
        "torch.set_num_threads(1); cv2.setNumThreads(0)  # in each worker\n"
        "# And for NumPy: OMP_NUM_THREADS=1 python train.py"
    ),
    "slow-line": (
        "# Remove it, as with gc.collect(), or do its work once in __init__, as with iloc:\n"
        "self.labels = frame['label'].to_numpy()"
    ),
    "worker-overhead": (
        "def __getitems__(self, indices):  # one call for the whole batch\n"
        "    return self.x[indices], self.y[indices]\n"
        "DataLoader(..., num_workers=0, collate_fn=tuple)"
    ),
}


def finding(
    cause: str, where: str, evidence: str, severity: Literal["problem", "info"] = "problem"
) -> Finding:
    return Finding(cause, severity, where, f"{evidence}.", FIXES[cause])
