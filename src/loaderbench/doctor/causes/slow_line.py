import ast
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from loaderbench.common.units import show_bytes
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import oversubscription
from loaderbench.doctor.evidence import BOTTLENECK, Evidence, Loader
from loaderbench.doctor.severity import NOTABLE, SERIOUS, Severity
from loaderbench.doctor.stacks import FRAME

CHEAP_SAMPLE_S = 30e-6
OVER_READING = 16
"""A loader reads too much if it reads more than this many bytes for each byte of a batch."""
COSTLY_BYTE_S, COSTLY_SAMPLE_S = 500e-9, 1e-3
"""A fetch is suspect if it takes longer than these times for a byte and for a sample.

Decoding and augmenting a photo takes about 10 ns for each byte of the batch.
"""
MOST, MOST_LINES = 0.6, 3
Stacks = list[tuple[list[str], int]]
DECODING = re.compile(r"\b(PIL|torchvision|torchcodec|torchaudio|cv2)\b")
Reason = Literal[
    "collecting", "indexing", "over-reading", "discarding", "waiting", "needed", "own code"
]
AVOIDABLE = ("collecting", "indexing", "over-reading", "discarding")
TUNE = "# `loaderbench tune --patch` finds the steps that are not random, and caches only those."
ADVICE: dict[Reason, tuple[Severity, str]] = {
    "collecting": ("problem", "# Remove the collection, or do it once after each epoch."),
    "indexing": (
        "problem",
        "# Take the columns out of the DataFrame once, in __init__, and index those:\n"
        "self.columns = {name: frame[name].to_numpy() for name in frame}",
    ),
    "over-reading": (
        "problem",
        "# Store the data so that one sample can be read alone: in HDF5 or Zarr with a chunk for\n"
        "# each sample, as in chunks=(1, *shape), in npy with mmap_mode='r', or as smaller images.",
    ),
    "discarding": (
        "problem",
        "# Choose the part that you keep before this call, as in table[index]['x'] in place of\n"
        "# table['x'][index].",
    ),
    "waiting": (
        "info",
        "# Keep the line if it reads data. More workers or threads overlap its waits.",
    ),
    "needed": (
        "info",
        f"# Keep the line, and give it more workers.\n{TUNE}",
    ),
    "own code": (
        "problem",
        f"# Write it with NumPy or torch, or give it more workers.\n{TUNE}",
    ),
}


def _read_per_batch(loader: Loader) -> float:
    """Return the bytes read per batch from the second tick on, as the first fetch imports code."""
    ticks = max(loader.fetchers, key=lambda process: process.span).ticks[1:]
    batches = ticks[-1].state.batches - ticks[0].state.batches if ticks else 0
    return (ticks[-1].read_bytes - ticks[0].read_bytes) / batches if batches else 0


def keeps_a_part_of_a_result(source: str) -> bool:
    """Tell whether a line slices a function's result, or picks one item of it by a variable.

    A small result alone is no sign of waste. Indexing a new object, such as a decoder, is none.
    """
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant):
            is_a_part = any(
                isinstance(one, ast.Name)
                or (isinstance(one, ast.Slice) and (one.lower or one.upper))
                for one in ast.walk(node.slice)
            )
            whole = node.value
            while isinstance(whole, ast.Subscript):
                whole = whole.value
            if is_a_part and isinstance(whole, ast.Call):
                return not ast.unparse(whole.func).rpartition(".")[2][:1].isupper()
    return False


def _reason(loader: Loader, source: str, below: Counter[str], count: int) -> tuple[Reason, str]:
    """Return why a line is slow, as a reason and a sentence.

    `below` counts the line's stack samples by the kind of library that was running.
    """
    read, used = _read_per_batch(loader), loader.batch_bytes
    if loader.share_of_fetching(lambda tick: tick.state.collecting_s) > 0.5:
        return "collecting", "It is a garbage collection"
    if used and read > max(OVER_READING * used, 2**20):
        return "over-reading", f"A batch of {show_bytes(used)} reads {show_bytes(read)}"
    if loader.blocked_share > 0.5 or loader.facts.threads:
        return "waiting", "It is mostly waiting, as for a disk or a network"
    if below["pandas indexing"] > count / 2:
        return "indexing", "It looks up rows of a DataFrame one by one"
    if (
        loader.fetch_per_batch > COSTLY_BYTE_S * used > 0
        and loader.fetch_per_sample > COSTLY_SAMPLE_S
        and keeps_a_part_of_a_result(source)
    ):
        work = f"{loader.fetch_per_batch * 1e3:,.0f} ms of work"
        return "discarding", f"A batch keeps only {show_bytes(used)} from {work}"
    if below["library"] > count / 2 or DECODING.search(source) or read > used / OVER_READING > 0:
        return "needed", "It is the CPU work of reading, decoding or augmenting"
    return "own code", "It is CPU work in your own code"


def _costly_lines(stacks: Stacks, own_code: dict[str, str], total: int) -> list[tuple[str, int]]:
    """Return the user's innermost line with most stack samples, or else the largest outer ones."""
    within, outermost, depths = Counter[str](), Counter[str](), dict[str, int]()
    for frames, count in stacks:
        own = list(dict.fromkeys(frame for frame in frames if frame in own_code))
        within.update(dict.fromkeys(own, count))
        outermost.update(dict.fromkeys(own[:1], count))
        depths |= {frame: depth for depth, frame in enumerate(own)}
    if holding := [frame for frame, count in within.items() if count >= MOST * total]:
        return [(frame := max(holding, key=depths.__getitem__), within[frame])]
    largest = outermost.most_common(MOST_LINES)
    return largest if sum(count for _, count in largest) >= MOST * total else []


def _below(stacks: Stacks, line: str, own_code: dict[str, str]) -> tuple[Counter[str], str]:
    """Count a line's stack samples by kind of library, and name the function that had most."""
    kinds, functions = Counter[str](), Counter[str]()
    for frames, count in (stack for stack in stacks if line in stack[0]):
        last = max(at for at, frame in enumerate(frames) if frame in own_code)
        called = "".join(frames[last + 1 : last + 2])
        indexes = re.search(r"pandas/core/(indexing|frame|series)", called)
        kinds["pandas indexing" if indexes else "library" if "-packages" in called else ""] += count
        for function, library in re.findall(r"(\S+) \(.*-packages/(\w+)", "\n".join(frames[last:]))[
            -1:
        ]:
            functions[f"{library}'s {function}"] += count
    top = [name for name, count in functions.most_common(1) if count > kinds.total() / 2]
    return kinds, "".join(top)


def _place(frame: str) -> str:
    [(_, path, number)] = FRAME.findall(frame)
    return f"{os.path.basename(path)}:{number}"


def of_loader(loader: Loader, evidence: Evidence) -> tuple[Reason, Sighting] | None:
    stacks, own_code = evidence.profiles.get(loader.name, []), evidence.own_code
    total, waiting = sum(count for _, count in stacks), loader.waiting_share
    if total < 30 or waiting < NOTABLE or loader.fetch_per_sample < CHEAP_SAMPLE_S:
        return None
    if not (lines := _costly_lines(stacks, own_code, total)):
        return None
    (frame, count), *others = lines
    source, (below, function) = own_code[frame], _below(stacks, frame, own_code)
    reason, why = _reason(loader, source, below, count)
    line = f"`{source}`" if source else "it"
    text = f"{line} takes {count / total:.0%} of loading, itself {waiting:.0%} of the run. {why}"
    if function and reason in AVOIDABLE:
        text += f". Most of that is in {function}"
    if others:
        text += ". Next come " + " and ".join(
            f"{_place(f)} with {n / total:.0%}" for f, n in others
        )
    severity, fix = ADVICE[reason]
    if waiting < (SERIOUS if reason in AVOIDABLE else BOTTLENECK) or (
        others and reason == "own code"
    ):
        severity = "info"
    return reason, Sighting(_place(frame), text, severity, fix=fix)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    if not oversubscription.is_crowded(evidence):  # which makes every line slow
        found = (of_loader(loader, evidence) for loader in evidence.loaders)
        yield from (sighting for _, sighting in filter(None, found))


CAUSE = Cause(
    id="slow-line",
    symptom="The GPU waits for data",
    mechanism="one line or call takes most of the loading, and the evidence says why",
    remedy="Read less, overlap its waits, or let `tune` cache what is not random",
    fix=TUNE,
    comparison="`arrays` (`gc-collect`), `metadata` (`pandas-iloc`)",
    detect=detect,
)
