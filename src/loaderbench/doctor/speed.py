"""Causes of slow loading."""

import linecache
import os
import re
import statistics
from collections import Counter
from collections.abc import Iterator

from loaderbench.doctor.evidence import Evidence, Finding, Loader
from loaderbench.doctor.fixes import finding
from loaderbench.doctor.observe import BOTTLENECK
from loaderbench.probe.census import is_users

CHEAP_SAMPLE_S = 30e-6
DECODING = re.compile(r"\b(PIL|torchvision|torchcodec|torchaudio|cv2)\b")
FRAME = re.compile(r".* \((.*):(\d+)\)")


def _restarts(loader: Loader) -> Iterator[Finding]:
    counts = loader.counts
    if not loader.facts["workers"] or loader.facts["persistent"] or counts["epochs"] < 2:
        return
    each = counts["start_s"] / counts["epochs"]
    # The first batch of an epoch has to be made whether the workers are new or not.
    share = loader.share("start_s") * max(0, 1 - loader.fetch_per_batch / each)
    if share >= 0.3 and share * loader.main.span >= 1:
        text = f"restarting its workers takes {each:.2f} s an epoch, {share:.0%} of the time"
        yield finding("worker-restart", loader.name, text)


def _overhead(loader: Loader) -> Iterator[Finding]:
    share, wait, work = loader.share("wait_s"), loader.wait_per_batch, loader.fetch_per_batch
    size = loader.facts["batch_size"] or 1
    if share < BOTTLENECK or loader.counts["batches"] < 50 or not work:
        return
    if loader.facts["workers"] and wait > work:
        text = (
            f"the script waits {wait * 1e3:.2f} ms for a batch that a worker makes in "
            f"{work * 1e3:.2f} ms, and waiting is {share:.0%} of its time"
        )
        yield finding("worker-overhead", loader.name, text)
    elif work / size < CHEAP_SAMPLE_S and size >= 64 and not loader.facts["fetches_batches"]:
        text = f"a sample takes {work / size * 1e6:.0f} µs, yet fetching is {share:.0%} of the time"
        yield finding(
            "worker-overhead", loader.name, text, severity="problem" if share > 0.8 else "info"
        )


def _slow_line(loader: Loader, evidence: Evidence) -> Iterator[Finding]:
    stacks = evidence.profiles.get(loader.name, [])
    total, waiting = sum(count for _, count in stacks), loader.share("wait_s", "start_s")
    cheap = loader.fetch_per_batch / (loader.facts["batch_size"] or 1) < CHEAP_SAMPLE_S
    if total < 30 or waiting < BOTTLENECK or cheap:
        return
    lines: Counter[tuple[str, int]] = Counter()
    decoding: Counter[tuple[str, int]] = Counter()
    for frames, count in stacks:
        places = [(match[1], int(match[2])) for match in map(FRAME.fullmatch, frames) if match]
        for place in [place for place in places if is_users(place[0])][-1:]:
            lines[place] += count
            decoding[place] += count * any(DECODING.search(path) for path, _ in places)
    for (path, number), count in lines.most_common(1):
        if count >= 0.6 * total:
            source = linecache.getline(path, number).strip()
            text = (
                f"`{source}` takes {count / total:.0%} of loading, itself {waiting:.0%} of the run"
            )
            # Decoding is the loader's real work, so it is worth knowing but is no fault.
            needed = decoding[path, number] > count / 2 or DECODING.search(source)
            where = f"{os.path.basename(path)}:{number}"
            yield finding("slow-line", where, text, severity="info" if needed else "problem")


def _oversubscription(evidence: Evidence) -> Iterator[Finding]:
    began = evidence.loop_began or evidence.ended
    counts = [count for time, count in evidence.runnable if time > began]
    if len(counts) < 8 or (busy := statistics.fmean(counts)) < max(
        3 * evidence.cores, evidence.cores + 4
    ):
        return
    pools: Counter[str] = Counter()
    for process in evidence.processes.values():
        for record in (process.records["fetch"] or process.records["batch"])[-1:]:
            pools |= Counter(record["pools"])
    workers = max(loader.facts["workers"] for loader in evidence.loaders)
    library, threads = max(pools.items(), key=lambda pool: pool[1], default=("", 0))
    where = f"{library}, with {threads} threads in a process"
    if workers >= busy / 2:
        where = f"torch's DataLoader, with {workers} workers"
    elif threads * (workers + 1) < busy:
        where = "a thread pool other than torch's and OpenCV's, such as that of NumPy's BLAS"
    text = f"{busy:.0f} threads were runnable on average, on {evidence.cores} usable cores"
    yield finding("oversubscription", where, text)


def findings(evidence: Evidence) -> Iterator[Finding]:
    crowded = list(_oversubscription(evidence))
    yield from crowded
    for loader in evidence.loaders:
        yield from _restarts(loader)
        if not crowded:  # which makes every line slow
            yield from list(_slow_line(loader, evidence)) or _overhead(loader)
