import re
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from ..agent import errors, facts
from ..agent.batches import fields_of, is_a, is_array, is_iterable
from ..agent.probe import Probe
from ..cause import Cause, Sighting

if TYPE_CHECKING:
    from loaderbench.doctor.evidence import Evidence

Form = dict[tuple[str, str], Any]
"""A form describes a sample or a batch by field and aspect, such as `("[0]", "shape")`."""
ASPECTS = ("type", "keys", "shape", "length", "dtype")
ABOUT_SIZES = re.compile(r"size|shape|dimension|length|sequence|broadcast|channel|0-d|empty", re.I)
ABOUT_INDICES = re.compile(r"out of (bounds|range)|index|device-side assert|class", re.I)
ABOUT_DTYPES = re.compile(r"type|Double|Float|Long|Half")
WHOLE = ("torch.int64", "torch.int32")
FEW_VALUES, CLOSELY_READ, MOST_FORMS = 1024, 8, 256
FIXES = {
    "type": "# Let __getitem__ return the same type for each sample, or leave this one out.",
    "none": "# Let __getitem__ return a value there, or leave such samples out of the Dataset.",
    "keys": "# Let __getitem__ return the same keys for each sample, with a default where needed.",
    "shape": (
        "# Give each sample the same shape in __getitem__: convert('RGB'), resize, crop or pad.\n"
        "# Where sizes are meant to differ, pad them in a collate_fn, as pad_sequence does."
    ),
    "dtype": "# Convert it in __getitem__, as in torch.as_tensor(values, dtype=torch.float32).",
    "size": "DataLoader(..., drop_last=True)  # or let the step take the size from its batch",
    "values": "# Mend the samples with these values, or make the model's layer large enough.",
    "collate": "# Return tensors, arrays, numbers or text in a sample, or mend the collate_fn.",
}


def _form(value: Any, of_whole_numbers: list[tuple[str, Any]] | None = None) -> Form:
    """Describe the type, shape, dtype, length and keys of each field of a sample or a batch.

    Integer tensors on the CPU are added to `of_whole_numbers`, with their fields.
    """
    form: Form = {}
    for field, part in fields_of(value, containers=True):
        form[field, "type"] = type(part).__name__
        if is_array(part):
            form[field, "shape"], form[field, "dtype"] = tuple(part.shape), str(part.dtype)
            if of_whole_numbers is not None and form[field, "dtype"] in WHOLE and part.is_cpu:
                of_whole_numbers.append((field, part))
        elif isinstance(part, list | tuple):
            form[field, "length"] = len(part)
        elif isinstance(part, Mapping):
            form[field, "keys"] = tuple(sorted(map(str, islice(part, 64))))
        elif type(part) in (int, float, bool) or is_a(part, "numpy", "number"):
            form[field, "type"] = "number"
    return form


def _in_field(field: str, whole: str) -> str:
    return f"field {field} of {whole}" if field else whole


def _among_samples(forms: list[Form], error: str) -> tuple[str, str, int, str] | None:
    """Find the sample that differs from the rest of its batch, or return None.

    The result is the aspect, the field, the sample's position and how it differs.
    """
    found = []
    for field, aspect in dict.fromkeys(key for form in forms for key in form):
        values = [form.get((field, aspect)) for form in forms]
        (usual, count), *rare = Counter(values).most_common()
        if rare and None not in values and (aspect != "shape" or ABOUT_SIZES.search(error)):
            odd = rare[-1][0]
            how = f"has the {aspect} {odd}, where {count} of the {len(forms)} samples have {usual}"
            if count == 1:
                how = f"has the {aspect} {odd}, and another sample of its batch has {usual}"
            is_quoted = aspect != "shape" or str(list(odd or ())) in error
            rank = not is_quoted, ASPECTS.index(aspect), -count
            found.append((rank, (aspect, field, values.index(odd), how)))
    return min(found)[1] if found else None


def _none_in_all(forms: list[Form], error: str) -> tuple[str, str, int, str] | None:
    """Find a field that is None in every sample, and report it as `_among_samples` does.

    Such a batch has no good sample to differ from, as in a batch of one.
    """
    for field, aspect in forms[0] if forms else ():
        is_none = all(form.get((field, aspect)) == "NoneType" for form in forms)
        if is_none and (not field or "NoneType" in error):
            others = ", as in each other sample of its batch" if len(forms) > 1 else ""
            return "none", field, 0, f"is None{others}"
    return None


def _extremes(seen: set[Any]) -> set[Any]:
    """Return the shapes or ranges that are least or greatest in some position."""
    tuples = [one for one in seen if isinstance(one, tuple)]
    places = range(min(map(len, tuples), default=0))
    return {pick(tuples, key=itemgetter(n)) for n in places for pick in (min, max)}


def _add_values(form: Form, field: str, tensor: Any) -> None:
    if tensor is not None and tensor.numel():
        form[field, "values"] = int(tensor.min()), int(tensor.max())


class History:
    """A history holds the forms of one loader's batches.

    The last two stay apart, as a trainer may read ahead.
    """

    def __init__(self) -> None:
        self.earlier = defaultdict[tuple[str, str], set[Any]](set)
        self.latest = deque[Form]()
        self.unread = deque[tuple[Form, str, Any]](maxlen=8)
        """`unread` holds large integer tensors, whose range is worked out only after a crash."""
        self.count = self.in_epoch = 0

    def add(self, batch: Any) -> None:
        whole: list[tuple[str, Any]] = []
        form, self.count, self.in_epoch = _form(batch, whole), self.count + 1, self.in_epoch + 1
        for field, part in whole:
            shape = form[field, "shape"]
            if len(shape) == 1 and 0 < shape[0] <= FEW_VALUES:
                form[field, "values"] = min(values := part.tolist()), max(values)
            elif self.count <= CLOSELY_READ:
                _add_values(form, field, part)
            else:
                self.unread.append((form, field, weakref.ref(part)))
        self.latest.append(form)
        if len(self.latest) > 2:
            self.settle()

    def settle(self) -> None:
        for key, value in self.latest.popleft().items():
            seen = self.earlier[key]
            seen.add(value)
            if len(seen) > MOST_FORMS:
                self.earlier[key] = _extremes(seen)

    def novelties(self, form: Form, error: str) -> Iterator[tuple[str, str, str]]:
        """Yield each difference from earlier batches that the error could be about.

        Each comes as the aspect, the field and how it differs.
        """
        for (field, aspect), value in form.items():
            seen = self.earlier.get((field, aspect))
            if not seen or value in seen:
                continue
            if aspect == "values" and ABOUT_INDICES.search(error):
                low, high = min(one[0] for one in seen), max(one[1] for one in seen)
                if value[0] < low or value[1] > high:
                    how = f"has values from {value[0]} to {value[1]}"
                    how += f", and earlier ones {low} to {high}"
                    yield aspect, field, how
            elif aspect == "shape" and (ABOUT_SIZES.search(error) or ABOUT_INDICES.search(error)):
                yield from self._new_shape(field, value, seen)
            elif aspect in ("type", "keys") or (aspect == "dtype" and ABOUT_DTYPES.search(error)):
                yield aspect, field, f"has the {aspect} {value}, where earlier ones had {min(seen)}"

    @staticmethod
    def _new_shape(field: str, shape: Any, seen: set[Any]) -> Iterator[tuple[str, str, str]]:
        alike = [one for one in seen if len(one) == len(shape)]
        spans = [(min(sizes), max(sizes)) for sizes in zip(*alike, strict=True)]
        beyond = [n for n, (low, high) in enumerate(spans) if not low <= shape[n] <= high]
        if beyond or not alike:
            sides = [str(low) if low == high else f"{low} to {high}" for low, high in spans]
            usual = f"({', '.join(sides)})" if len(alike) > 1 else min(alike or seen)
            is_short = beyond == [0] and shape[0] < spans[0][0] == spans[0][1]
            how = f"has the shape {shape}, where earlier ones had {usual}"
            yield "size" if is_short else "shape", field, how


class Watcher(Probe):
    def __init__(self, note: Any) -> None:
        super().__init__(note)
        self.histories = defaultdict[str, History](History)
        self.current, self.has_ended, self.has_noted = "", False, False

    def fetch_failed(self, dataset: Any, indices: Any, error: Exception) -> None:
        samples, text = errors.uncollated_samples(error), errors.text_of(error)
        if self.has_noted or not isinstance(samples, list) or re.search("memory|files", text):
            return
        self.has_noted, name = True, facts.dataset_name(dataset)
        forms = list(map(_form, samples))
        if not (found := _among_samples(forms, text) or _none_in_all(forms, text)):
            where = errors.users_line_of(error) or f"the samples of {name}"
            text = f"the samples are alike, but collating them raised {text}"
            self.note(where=where, text=text, aspect="collate")
            return
        aspect, field, place, how = found
        where = f"a sample of {name}"
        if not is_iterable(dataset) and len(indices) == len(samples):
            files = errors.listed_files(dataset, indices[place])
            index = facts.inner_index(dataset, indices[place])
            where = errors.sample_name(f"{index!r:.80}", files, name)
        text = f"it {how}. Collating them raised {text}"
        self.note(where=_in_field(field, where), text=text, aspect=aspect)

    def began(self, name: str, loader: Any) -> None:
        self.histories[name].in_epoch = 0

    def delivered(self, name: str, batch: Any) -> None:
        self.current, self.has_ended = name, False
        self.histories[name].add(batch)

    def ended(self, name: str, dataset: Any, error: Exception) -> None:
        self.has_ended = self.has_ended or name == self.current
        if not isinstance(error, StopIteration):
            self.current = ""

    def crashed(self, error: BaseException) -> None:
        history, text = self.histories[self.current], errors.text_of(error)
        files = [frame.f_code.co_filename for frame, _ in errors.frames_of(error)]
        if self.has_ended and not any(file.endswith("module.py") for file in files):
            return  # the loop is over, and no model was running
        for form, field, tensor in history.unread:
            _add_values(form, field, tensor())
        found = []
        while history.latest:
            number = history.in_epoch - len(history.latest) + 1
            found += [(number, *one) for one in history.novelties(history.latest[0], text)][:1]
            history.settle()
        for number, aspect, field, how in found[-1:]:
            line = errors.users_line_of(error)
            where = f"batch {number:,} of {self.current}"
            text = f"it {how}. The script then raised {text}{line and f' at {line}'}"
            self.note(where=_in_field(field, where), text=text, aspect=aspect)


def detect(evidence: "Evidence") -> Iterator[Sighting]:
    for note in evidence.notes(CAUSE.id)[:1]:
        yield Sighting(note["where"], note["text"], fix=FIXES.get(note["aspect"], ""))


CAUSE = Cause(
    id="odd-batch",
    symptom='"stack expects each tensor to be equal size", or the model fails on one batch',
    mechanism="a sample or a batch differs from the others",
    remedy="Make them alike, pad, or `drop_last=True`",
    fix=FIXES["shape"],
    detect=detect,
    follows_from=("shared-handle", "open-files", "in-flight"),
)
