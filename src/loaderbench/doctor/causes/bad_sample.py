import json
import multiprocessing
import os
import random
import re
import select
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..agent import errors, facts
from ..agent.batches import is_iterable
from ..agent.probe import Probe
from ..agent.schema import FOLDER_VARIABLE
from ..cause import Cause, Sighting

if TYPE_CHECKING:
    from loaderbench.doctor.evidence import Evidence

READING_AGAIN_S = 3
MOST_NOTED, MOST_READ, MOST_INDICES, MOST_WORKERS = 5, 10**5, 1024, 64
DIED = re.compile(r"worker.*(Segmentation fault|Aborted|Floating|Illegal|SIGSEGV|SIGABRT)", re.I)
NOT_THE_SAMPLES = re.compile(r"shared memory|/torch_|Too many open files|MemoryError|allocate mem")
FIND_ALL = """\
# Find them all, and then mend those samples or leave them out of the Dataset:
for index in range(len(dataset)):
    try:
        dataset[index]{flush}
    except Exception as error:
        print(index, repr(error))"""
IN_A_STREAM = """\
# In __iter__, put the work on one item inside try and except, and print what fails:
except Exception as error:
    print(item, repr(error))"""


def _index_of(error: Exception, dataset: Any, indices: list[Any]) -> Any:
    """Return which of the loader's `indices` failed, or None if the traceback does not show it."""
    blamed = getattr(error, "sample_index", None)
    if len(indices) == 1 or type(blamed) is int:
        return indices[0] if len(indices) == 1 else blamed
    inner = facts.unwrapped(dataset)[0]
    outer = {facts.inner_index(dataset, one): one for one in indices if type(one) is int}
    for frame, _ in errors.frames_of(error):
        code, variables = frame.f_code, frame.f_locals
        if code.co_filename.endswith(errors.FETCHERS) and inner is dataset and "idx" in variables:
            return variables["idx"]
        if code.co_name == "__getitem__" and code.co_argcount > 1:
            owner, index = map(variables.get, code.co_varnames[:2])
            if owner is inner:
                return outer.get(index) if type(index) is int else None
    return None


def _read_each(dataset: Any, order: list[int], pipe: int) -> None:
    """Read each sample, and write its index to `pipe` before the read and its outcome after.

    Call this in a forked process, so that a crash or a hang ends only that process.
    """
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    sys.modules["torch"].set_num_threads(1)
    for index in order:
        os.write(pipe, f"{index}".encode())
        try:
            dataset[index]
            os.write(pipe, b" ok\n")
        except Exception as error:
            os.write(pipe, f" {type(error).__name__}\n".encode())


def _read_again(dataset: Any, order: list[int]) -> dict[int, str]:
    """Read samples in a fork while there is time, and return the outcome for each index."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            _read_each(dataset, order, theirs)
        finally:
            os._exit(0)
    os.close(theirs)
    text, part, deadline = b"", b"x", time.monotonic() + READING_AGAIN_S
    while part and (left := deadline - time.monotonic()) > 0:
        if select.select([ours], [], [], left)[0]:
            text += (part := os.read(ours, 2**16))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    lines = (text if part else text + b" crash\n").decode().split("\n")[:-1]
    return {int(words[0]): words[1] for words in map(str.split, lines) if len(words) == 2}


def _end_workers() -> None:
    """End the workers a moment before Python would, as one of them may still hold a lock."""
    workers = [child for child in multiprocessing.active_children() if child.daemon]
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(1)


class Watcher(Probe):
    def __init__(self, note: Any) -> None:
        super().__init__(note)
        self.noted = self.file = 0
        self.failed_dataset: Any = None
        self.latest_dataset: Callable[[], Any] = lambda: None

    def fetching(self, indices: Any) -> None:
        """Write the indices about to be read to a file, as a worker that dies raises nothing."""
        if not self.noted:
            if not self.file:
                path = os.path.join(os.environ[FOLDER_VARIABLE], f"{os.getpid()}.indices")
                self.file = os.open(path, os.O_WRONLY | os.O_CREAT)
            plain = [one for one in indices[:MOST_INDICES] if type(one) is int]
            os.pwrite(self.file, f"{plain}\n".encode(), 0)

    def fetch_failed(self, dataset: Any, indices: Any, error: Exception) -> None:
        text, is_stream = errors.text_of(error), is_iterable(dataset)
        if errors.uncollated_samples(error) is not None or NOT_THE_SAMPLES.search(text):
            return
        self.noted += 1
        if self.noted <= MOST_NOTED:
            index = None if is_stream else _index_of(error, dataset, indices)
            if (first := errors.behind_retries(error)) is not error:
                error, text = first, f"RecursionError, in retries after {errors.text_of(first)}"
            self.note(
                dataset=facts.dataset_name(dataset),
                index=facts.inner_index(dataset, index)
                if type(index) is int
                else index and repr(index)[:80],
                among=[]
                if is_stream
                else [repr(facts.inner_index(dataset, one))[:20] for one in indices[:8]],
                files=errors.files_being_read(error, dataset, index),
                line=errors.users_line_of(error),
                error=text,
            )

    def began(self, name: str, loader: Any) -> None:
        self.failed_dataset = None
        with suppress(TypeError):
            self.latest_dataset = weakref.ref(loader.dataset)

    def ended(self, name: str, dataset: Any, error: Exception) -> None:
        if type(error).__name__ == "SampleError" and isinstance(error.__cause__, Exception):
            self.fetch_failed(dataset, [vars(error)["index"]], error.__cause__)
        if not isinstance(error, StopIteration) and "collate_fn(" not in errors.whole_text(error):
            self.failed_dataset = dataset

    def crashed(self, error: BaseException) -> None:
        """Read the Dataset again after a crash, and note which samples fail.

        The script is over, so these reads change nothing for it.
        """
        text = f"{errors.whole_text(error)} {errors.whole_text(error.__cause__)}"
        died = DIED.search(text)
        dataset = (
            self.latest_dataset() if died and self.failed_dataset is None else self.failed_dataset
        )
        if dataset is None or is_iterable(dataset) or NOT_THE_SAMPLES.search(text):
            return
        suspects: list[int] = []
        files = Path(os.environ[FOLDER_VARIABLE]).glob("*.indices")
        for path in sorted(files, key=os.path.getmtime, reverse=True)[:MOST_WORKERS]:
            with suppress(ValueError), path.open() as file:
                suspects += [one for one in json.loads(file.readline()) if one < len(dataset)]
        _end_workers()
        others = random.Random(0).sample(range(len(dataset)), min(len(dataset), MOST_READ))
        fared = _read_again(dataset, list(dict.fromkeys(suspects + others)))
        failing = [index for index, outcome in fared.items() if outcome != "ok"]
        self.note(
            of=facts.dataset_name(dataset),
            length=len(dataset),
            read=len(fared),
            count=len(failing),
            failing=[
                [facts.inner_index(dataset, index), errors.listed_files(dataset, index)]
                for index in failing[:MOST_NOTED]
            ],
            suspects_read=all(index in fared for index in suspects),
            signal=died[1] if died else "",
        )


def _others(first: Any, failures: int, again: dict[str, Any] | None) -> str:
    if not again or not again["read"]:
        if failures > 1:
            return f"At least {failures} batches failed in this run"
        return "Whether others fail too is not known"
    read, count = again["read"], again["count"]
    tried = f"all {read:,}" if read == again["length"] else f"{read:,} of the {again['length']:,}"
    opening = f"After the crash, doctor read {tried} samples one by one"
    if not count:
        unless = ""
        if again["suspects_read"]:
            unless = ", so it may depend on a random draw or on the worker"
        return f"{opening}, and none failed{unless}"
    if count == read > 1:
        return f"{opening}, and each failed, so the fault is in the code or the paths"
    others = [str(index) for index, _ in again["failing"] if index != first]
    if not others:
        return f"{opening}, and no other failed"
    return f"{opening}, and {count:,} failed. Among the others: {', '.join(others)}"


def detect(evidence: "Evidence") -> Iterator[Sighting]:
    notes = evidence.notes(CAUSE.id)
    again = next((note for note in notes if "read" in note), None)
    failures = [note for note in notes if "error" in note]
    found_again = again["failing"][0] if again and again["failing"] else None
    for note in failures[:1]:
        index, files = note["index"], note["files"]
        if index is None and note["among"] and found_again:
            index, files = found_again[0], files or found_again[1]
        where = errors.sample_name(index, files, note["dataset"])
        if index is None:
            among = f" among {', '.join(note['among'])}, …" if note["among"] else ""
            where = where.replace("sample None", f"a sample{among}")
        at_line = f" at {note['line']}" if note["line"] else ""
        text = f"reading it raised {note['error']}{at_line}. {_others(index, len(failures), again)}"
        yield Sighting(where, text, fix="" if note["among"] else IN_A_STREAM)
    if again and again["signal"] and found_again and not failures:
        text = f"a worker died ({again['signal']}), and so does a process that reads only this one"
        fix = FIND_ALL.format(flush="  # after print(index, flush=True), as a crash raises nothing")
        yield Sighting(
            errors.sample_name(found_again[0], found_again[1], again["of"]), text, fix=fix
        )


CAUSE = Cause(
    id="bad-sample",
    symptom="A worker raises or dies, somewhere in an epoch",
    mechanism="one sample cannot be read",
    remedy="Find all such samples, and mend or drop them",
    fix=FIND_ALL.format(flush=""),
    detect=detect,
    follows_from=("shared-handle", "open-files", "in-flight", "worker-conflict"),
)
