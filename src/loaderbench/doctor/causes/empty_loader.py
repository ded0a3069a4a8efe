import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..agent import census, errors, facts
from ..agent.batches import is_a, is_iterable
from ..agent.probe import Probe
from ..cause import Cause, Sighting
from ..severity import Severity

if TYPE_CHECKING:
    from loaderbench.doctor.evidence import Evidence

NO_SAMPLES = (
    "# Print the Dataset's length once it is made, and check its folder, pattern and filter."
)
KEEP_THE_LAST = "DataLoader(..., drop_last=False)  # or a smaller batch_size, or more samples"
USED_UP = """\
# Make a new iterator for each epoch, inside __iter__, and not once in __init__:
def __iter__(self):
    return iter(self.open_source())"""


def _why_no_samples(dataset: Any) -> str:
    inner, wrappers = facts.unwrapped(dataset)
    name, parts = type(inner).__name__, census.attributes(inner)
    if wrappers and len(inner):
        return f"its Subset has none of the {len(inner):,} samples of {name}"
    text = f"its {name} has a length of 0"
    if empty := [key for key, one in parts.items() if type(one) in (list, dict) and not one]:
        text += f", and {name}.{empty[0]} is empty"
    for key, one in parts.items():
        if isinstance(one, str | os.PathLike) and os.sep in (path := str(one)):
            state = "exists" if os.path.exists(path) else "does not exist"
            return f"{text}. Its {key} is {path!r}, which {state}"
    return text


def _why_no_batch(loader: Any) -> tuple[str, str]:
    """Return why a loader gave no batch, and the fix."""
    batches, name = loader.batch_sampler, facts.dataset_name(loader.dataset)
    size, drops = getattr(batches, "batch_size", 0), getattr(batches, "drop_last", False)
    if is_iterable(loader.dataset) and drops:
        who = "each worker" if loader.num_workers > 1 else "it"
        text = f"{name} gave {who} fewer than {size} samples, and drop_last=True drops those"
        return text, KEEP_THE_LAST
    if is_iterable(loader.dataset):
        return (
            f"{name} yielded no sample",
            "# Check the files, the filter and the split in __iter__.",
        )
    if not (length := len(loader.dataset)):
        return _why_no_samples(loader.dataset), NO_SAMPLES
    *_, sampler = facts.samplers(loader)
    share = len(sampler) if hasattr(type(sampler), "__len__") else length
    text = f"its {name} has {length:,} samples"
    if share != length:
        text += f", of which its {type(sampler).__name__} takes {share:,}"
    if drops and 0 < share < size:
        return (
            f"{text}. A batch has {size:,}, and drop_last=True drops a shorter one",
            KEEP_THE_LAST,
        )
    return f"{text}, but its sampler gave no batch", "# Check what the sampler yields, with list()."


class Watcher(Probe):
    def __init__(self, note: Any) -> None:
        super().__init__(note)
        self.without_a_batch: dict[str, Any] = {}
        """`without_a_batch` holds the loaders whose running epoch has given no batch so far."""
        self.have_delivered, self.noted = set[str](), set[str]()

    def _note(self, name: str, text: str, fix: str, *, is_sure: bool = True) -> None:
        if name not in self.noted:
            self.note(name=name, text=text, fix=fix, is_sure=is_sure)
        self.noted |= {name} if is_sure else set()

    def made(self, name: str, loader: Any) -> None:
        """Note a loader of length 0, as a trainer may see that and never iterate it.

        A sampler of the user's own is not asked for its length.
        """
        are_torchs = all(
            type(one).__module__.startswith("torch.") for one in facts.samplers(loader)
        )
        is_sized = not is_iterable(loader.dataset) and hasattr(type(loader.dataset), "__len__")
        with suppress(Exception):  # it may have no length yet
            if are_torchs and is_sized and not len(next(facts.samplers(loader))):
                self._note(name, *_why_no_batch(loader), is_sure=False)

    def began(self, name: str, loader: Any) -> None:
        self.without_a_batch[name] = loader

    def delivered(self, name: str, batch: Any) -> None:
        self.without_a_batch.pop(name, None)
        self.have_delivered.add(name)

    def ended(self, name: str, dataset: Any, error: Exception) -> None:
        loader = self.without_a_batch.pop(name, None)
        if loader is None or name in self.noted or not isinstance(error, StopIteration):
            return
        text, fix = _why_no_batch(loader)
        if name in self.have_delivered and fix != NO_SAMPLES and "A batch has" not in text:
            text = "it gave batches in one epoch and none in a later one, so its source is used up"
            fix = USED_UP
        self._note(name, text, fix)

    def crashed(self, error: BaseException) -> None:
        """Explain torch's refusal to shuffle an empty Dataset, whose error names no Dataset."""
        if "num_samples" not in errors.text_of(error):
            return
        for frame, _ in errors.frames_of(error):
            sampler = frame.f_locals.get("self")
            if is_a(sampler, facts.DATA, "RandomSampler") and not len(sampler.data_source):
                text = f"{_why_no_samples(sampler.data_source)}, so torch raised num_samples=0"
                self._note(f"the DataLoader at {errors.users_line_of(error)}", text, NO_SAMPLES)
                return


def detect(evidence: "Evidence") -> Iterator[Sighting]:
    delivering = {loader.name for loader in evidence.loaders if loader.counts.batches}
    for note in evidence.notes(CAUSE.id):
        if note["is_sure"] or note["name"] not in delivering:
            is_spare = note["fix"] == NO_SAMPLES and delivering and not evidence.exit_code
            severity: Severity = "info" if is_spare and evidence.silent_s < 4 else "problem"
            yield Sighting(note["name"], note["text"], severity, fix=note["fix"])


CAUSE = Cause(
    id="empty-loader",
    symptom='No batch ever comes, or "num_samples=0"',
    mechanism="the Dataset is empty or used up, or `drop_last` leaves nothing",
    remedy="Check its paths, or keep the last batch",
    fix=NO_SAMPLES,
    detect=detect,
)
