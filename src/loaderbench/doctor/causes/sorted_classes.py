import itertools
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..agent import census, facts
from ..agent.batches import fields_of, is_a, is_iterable, is_plain_tensor
from ..agent.probe import Probe
from ..cause import Cause, Sighting

if TYPE_CHECKING:
    from loaderbench.doctor.evidence import Evidence

LIKE_A_LABEL = re.compile(r"^\[1\]$|label|target|class|cls|categor|'(y|gt)'|\.y$", re.I)
FIRST_LOOK, MOST_LABELS, LEAST_OTHERS, LEAST_WINDOW, LEAST_STEPS = 64, 2**18, 16, 8, 4
MIXED = 0.7
"""A batch is mixed if it has this share of all labels' variety. A shuffled one has about 1."""
IN_A_STREAM = """\
# A shuffle buffer mixes only neighbours. Shuffle the samples once before you store them, or
# read from the files of all classes in turn."""
BY_A_SAMPLER = "# Let the sampler shuffle all indices, as in torch.randperm(len(dataset))."


def _labels_in(batch: Any) -> Iterator[tuple[str, list[Any]]]:
    """Yield each field that looks like labels: an integer or a one-hot row for each sample."""
    tensors = [(field, one) for field, one in fields_of(batch) if is_plain_tensor(one)]
    lengths = {size for _, one in tensors for size in one.shape[1:2]}
    for field, one in tensors:
        if LIKE_A_LABEL.search(field) and one.is_cpu and one.ndim < 3 and 0 < one.numel() < 2**16:
            if one.ndim == 2 and one.shape[1] > 1:
                if bool(((one == 1).sum(1) == 1).all()) and int(one.count_nonzero()) == len(one):
                    yield field, one.int().argmax(1).tolist()
                continue
            values = one.reshape(-1).tolist()
            is_a_length = field == "[1]" and min(values) > 1 and max(values) in lengths
            if all(value % 1 == 0 for value in values) and not is_a_length:
                yield field, values


def _variety(labels: Sequence[Any]) -> float:
    """Return the probability that two of the labels differ."""
    same = sum(count * (count - 1) for count in Counter(labels).values())
    return 1 - same / (len(labels) * (len(labels) - 1))


def _listed_labels(dataset: Any) -> list[Any]:
    """Return evenly spaced labels from a Dataset's list, such as `targets`.

    They help where a class is so long that a short run never sees a second one.
    """
    for key, value in census.attributes(dataset).items():
        is_array = is_a(value, "numpy", "ndarray") or (is_plain_tensor(value) and value.is_cpu)
        if LIKE_A_LABEL.search(key) and (type(value) is list or (is_array and value.ndim == 1)):
            spread = value[:: 1 + len(value) // 1024]
            spread = spread.tolist() if is_array else spread
            if len(value) == len(dataset) and all(type(one) is int for one in spread):
                return list(spread)
    return []


class Order:
    """This class holds the labels of one loader, in the order in which they came."""

    def __init__(self, loader: Any) -> None:
        self.is_stream, self.shuffles = is_iterable(loader.dataset), facts.shuffles(loader)
        self.listed = [] if self.is_stream or self.shuffles else _listed_labels(loader.dataset)
        self.labels = defaultdict[str, list[Any]](list)
        self.batches = self.steps = self.batch_size = 0
        *_, sampler = facts.samplers(loader)
        is_torchs_shuffle = self.shuffles and type(sampler).__module__.startswith("torch.")
        self.next_look: float = MOST_LABELS + 1 if is_torchs_shuffle else FIRST_LOOK

    def runs_in(self, labels: list[Any]) -> str:
        counts, size = Counter(labels), max(self.batch_size, LEAST_WINDOW)
        if len(counts) == 1 and self.listed[:1] == labels[:1] and _variety(self.listed) > 0.3:
            return f"its first {len(labels):,} samples all have the label {labels[0]:g}"
        if len(labels) - max(counts.values()) < LEAST_OTHERS or len(labels) < 4 * size:
            return ""
        windows = [labels[at : at + size] for at in range(0, len(labels) - size + 1, size)]
        changes = sum(one != other for one, other in itertools.pairwise(labels))
        in_a_batch, overall = sum(map(_variety, windows)) / len(windows), _variety(labels)
        in_order = not (self.shuffles or self.is_stream)
        if in_a_batch > MIXED * overall and not (in_order and changes < overall * len(labels) / 5):
            return ""
        return (
            f"two samples of a batch have the same label {1 - in_a_batch:.0%} of the time, where "
            f"a shuffle of the {len(labels):,} that were seen gives {1 - overall:.0%}"
        )


def _is_evaluating() -> bool:
    """Return whether all the script's modules with parameters are in eval mode.

    An attack or a saliency map takes gradients too, of a model that is in eval mode.
    """
    roots = [*census.local_variables(sys._getframe()), *census.global_variables()]
    modules = (one for _, one in census.walk(roots) if is_a(one, "torch.nn", "Module"))
    modes = {one.training for one in modules if next(one.parameters(False), None) is not None}
    return modes == {False}


class Watcher(Probe):
    def __init__(self, note: Any) -> None:
        super().__init__(note)
        self.orders: dict[str, Order] = {}
        self.latest: Order | None = None

    def began(self, name: str, loader: Any) -> None:
        if name not in self.orders:
            self.orders[name] = Order(loader)

    def backward(self) -> None:
        order, self.latest = self.latest, None
        if order and order.labels and (order.steps or not _is_evaluating()):
            order.steps += 1
        elif order and order.labels:
            order.next_look = MOST_LABELS + 1

    def delivered(self, name: str, batch: Any) -> None:
        order, self.latest = self.orders[name], None
        if order.next_look > MOST_LABELS or not sys.modules["torch"].is_grad_enabled():
            return
        self.latest, order.batches = order, order.batches + 1
        for field, labels in _labels_in(batch):
            order.labels[field] += labels
            order.batch_size = max(order.batch_size, len(labels))
        seen = max(map(len, order.labels.values()), default=0)
        if not seen and order.batches > LEAST_STEPS:
            order.next_look = MOST_LABELS + 1
        elif seen >= order.next_look:
            order.next_look = 1.25 * seen
            trains = order.steps >= max(LEAST_STEPS, order.batches / 64)
            for field, labels in order.labels.items() if trains else ():
                if len(labels) >= FIRST_LOOK and (text := order.runs_in(labels)):
                    fix = BY_A_SAMPLER if order.shuffles else ""
                    fix = IN_A_STREAM if order.is_stream else fix
                    self.note(name=name, text=f"in field {field}, {text}", fix=fix)
                    order.next_look = MOST_LABELS + 1
                    break


def detect(evidence: "Evidence") -> Iterator[Sighting]:
    for note in evidence.notes(CAUSE.id):
        text = f"the script trains on its batches, and {note['text']}"
        yield Sighting(note["name"], text, fix=note["fix"])


CAUSE = Cause(
    id="sorted-classes",
    symptom="The loss saws, and the model learns little",
    mechanism="a loader that trains gives its labels in runs",
    remedy="`shuffle=True`",
    fix="DataLoader(..., shuffle=True)",
    detect=detect,
)
