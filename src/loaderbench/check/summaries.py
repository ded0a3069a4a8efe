"""This module reduces a sample to a few numbers, whose distribution two loaders have to share.

Arrays of one shape are summarised together, as a stack whose first axis has the samples. In such a
stack, the second axis has the channels.
"""

import functools
import itertools
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loaderbench.check.record import TEXT, Record, Sample

MOST_CHANNELS, MOST_COLUMNS = 16, 8
MOST_LISTED = 64
"""Each value of a vector up to this length is a summary of its own."""
MOST_RELATED_FIELDS = 8
LEAST_PICTURE_SIDE = 8
LEAST_LEVELS = 64
"""A field of bytes with fewer different values holds classes, and no signal."""
LINES = 32
"""A picture is measured on about this many of its rows, and of its columns."""
BUCKETS = 8
COMMON_VALUES = 4
STACKED_VALUES = 2**18
LEFT_TO_RIGHT = "left to right"
MOVED = "moved or turned"
OTHER_VALUES = "made of other values"


class Summary(NamedTuple):
    field: str
    measure: str
    """The measure is named as a message shows it."""
    lower: str = ""
    higher: str = ""
    """These two say in plain words what a lower or a higher figure means."""
    in_values: bool = False
    """Such a summary has the unit of the field's values, in which tolerances are given."""
    mirror: str = ""
    """Mirroring in this direction turns the summary's sign."""
    other: str = ""
    """The summary relates its field to this one."""


Figures = Iterator[tuple[Summary, np.ndarray]]
"""Each summary comes with one figure for each sample of a stack."""
Measure = tuple[list[str], Callable[..., Figures]]
"""A measure names its fields, and takes a stack of each."""


def _channel_axis(shapes: set[tuple[int, ...]]) -> int | None:
    """Return the short first or last axis that holds a field's channels or columns."""
    ranks = set(map(len, shapes))
    if len(ranks) != 1 or min(ranks) < 2:
        return None
    most = MOST_CHANNELS if min(ranks) > 2 else MOST_COLUMNS
    sides = {axis: {shape[axis] for shape in shapes} for axis in (0, -1)}
    steady = {axis: min(side) for axis, side in sides.items() if len(side) == 1}
    short = [axis for axis, side in steady.items() if side <= most]
    is_square = all(len(shape) == 2 and shape[0] == shape[1] >= 8 for shape in shapes)
    return None if is_square else min(short, key=steady.__getitem__, default=None)


def _lines(stack: np.ndarray, axis: int) -> np.ndarray:
    """Return every few lines that run along an axis, with that axis last."""
    wanted = LINES if stack.ndim <= 4 else LINES // 3
    steps = [max(1, side // wanted) for side in stack.shape]
    steps[0] = steps[1] = steps[axis] = 1
    return np.moveaxis(stack[tuple(slice(step // 2, None, step) for step in steps)], axis, -1)


def _floats(array: np.ndarray) -> np.ndarray:
    kind = np.float64 if array.itemsize > 4 and array.dtype.kind in "fc" else np.float32
    floats = (np.abs(array) if array.dtype.kind == "c" else array).astype(kind, order="C")
    return floats if np.isfinite(floats.sum()) else np.nan_to_num(floats, posinf=0, neginf=0)


def _means(stack: np.ndarray) -> np.ndarray:
    return np.asarray(stack.reshape(len(stack), -1).mean(axis=1))


def _share(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


class Field:
    """A field's form is read from the reference, so that both loaders are summarised alike."""

    def __init__(self, reference: Record, name: str) -> None:
        self.name, values = name, reference.distinct(name)
        shapes, self.dtype = {value.shape for value in values}, values[0].dtype
        is_whole = "int" in self.dtype or self.dtype == "bool"
        self.channel_axis = _channel_axis(shapes)
        most_listed = MOST_COLUMNS if is_whole or len(values[0].shape) > 1 else MOST_LISTED
        self.is_listed = len(shapes) == 1 and math.prod(values[0].shape) <= most_listed
        arrays = [a for a in map(reference.array, values[:32]) if a is not None and a.size]
        seen = Counter[int]()
        for array in arrays if is_whole and not self.is_listed else ():
            seen.update(array.reshape(-1)[:: array.size // 1024 | 1].tolist())
        sides = self.channels_first(arrays[0][None]).shape[2:] if arrays else ()
        self.is_picture = len(sides) >= 2 and min(sides) >= LEAST_PICTURE_SIDE
        may_be_signal = self.is_picture or self.dtype == "uint8" or min(seen, default=0) < -100
        self.holds_ids = bool(seen) and not (may_be_signal and len(seen) >= LEAST_LEVELS)
        """Such a field holds tokens or classes, and no signal."""
        self.common = [value for value, _ in seen.most_common(COMMON_VALUES)]

    def channels_first(self, stack: np.ndarray) -> np.ndarray:
        if self.channel_axis is None or stack.ndim < 3:
            return stack[:, None]
        return stack if self.channel_axis == 0 else np.moveaxis(stack, -1, 1)

    def _level(self, measure: str, lower: str = "lower", higher: str = "higher") -> Summary:
        """Return a summary in the unit of the field's values."""
        return Summary(self.name, measure, lower, higher, in_values=not self.holds_ids)

    def figures(self, stack: np.ndarray) -> Figures:
        count, shape = len(stack), stack.shape[1:]
        if self.dtype == TEXT:
            yield Summary(self.name, "length", "shorter", "longer"), np.full(count, shape[0])
            hashes = np.array([zlib.crc32(text.tobytes()) / 2**32 for text in stack])
            yield Summary(self.name, "hash", "other text", "other text"), hashes
        elif self.is_listed:
            for number, values in enumerate(_floats(stack).reshape(count, -1).T):
                yield self._level(f"value {number}" if stack.size > count else "value"), values
        else:
            for axis, side in enumerate(shape):
                measure = f"size along axis {axis}" if shape[1:] else "length"
                yield Summary(self.name, measure, "smaller", "larger"), np.full(count, side)
            if stack.size:
                yield from self._of_contents(self.channels_first(stack))

    def _of_contents(self, stack: np.ndarray) -> Figures:
        rows = _lines(stack, stack.ndim - 1) if stack.ndim > 2 else stack
        yield from self._levels(_floats(rows).reshape(*rows.shape[:2], -1))
        if self.holds_ids:
            yield from self._frequencies(rows.reshape(len(rows), -1).astype(np.int64))
        directions = {stack.ndim - 1: LEFT_TO_RIGHT, stack.ndim - 2: "top to bottom"}
        details = []
        for axis in range(2, min(stack.ndim, 5)):
            direction = directions.get(axis, "front to back")
            if not self.is_picture:
                direction = f"end to end of axis {axis - 2}" if stack.ndim > 3 else "end to end"
            if stack.shape[axis] > 2:
                figures = list(self._along(_floats(_lines(stack, axis)), direction))
                details += [own for one, own in figures if one.measure.startswith("detail")]
                yield from figures
        if self.is_picture and len(details) > 1:
            stretch = _share(details[-2] - details[-1], details[-2] + details[-1])
            yield Summary(self.name, "stretch", "squeezed", "stretched"), stretch
        if self.is_picture and not self.holds_ids and min(stack.shape[-2:]) > 1:
            step = max(1, stack.shape[-2] // LINES)
            upper, lower = (_floats(stack[:, :1, ..., r : r - 1 or None : step, :]) for r in (0, 1))
            slant = np.abs(upper[..., 1:] - lower[..., :-1]) - np.abs(
                upper[..., :-1] - lower[..., 1:]
            )
            yield self._level("slant", MOVED, MOVED)._replace(mirror=LEFT_TO_RIGHT), _means(slant)

    def _levels(self, values: np.ndarray) -> Figures:
        """Summarise values whose axes are the samples, the channels and all else."""
        is_image = self.is_picture and not self.holds_ids
        means = values.mean(axis=2)
        mean = means.mean(axis=1)
        yield self._level("mean", *(("darker", "brighter") if is_image else ())), mean
        words = ("lower in contrast", "higher in contrast") if is_image else ("narrower", "wider")
        yield self._level("spread", *words), values.std(axis=2).mean(axis=1)
        yield self._level("lowest value"), values.min(axis=(1, 2))
        yield self._level("highest value"), values.max(axis=(1, 2))
        zeros = Summary(self.name, "share of zeros", "less often zero", "more often zero")
        yield zeros, _means(values == 0)
        if values.shape[1] == 1:
            return
        for number, own in enumerate(means.T):
            if self.is_picture:
                other = "different in its channels"
                yield self._level(f"channel {number} less their mean", other, other), own - mean
            else:
                yield self._level(f"mean of column {number}"), own
        if is_image:
            colour = _means(np.abs(values - values.mean(axis=1, keepdims=True)))
            yield self._level("saturation", "greyer", "more saturated"), colour

    def _frequencies(self, ids: np.ndarray) -> Figures:
        for value in filter(None, self.common):
            words = f"less often {value}", f"more often {value}"
            yield Summary(self.name, f"share of {value}", *words), _means(ids == value)
        words = "made of fewer different values", "made of more different values"
        different = 1 + (np.diff(np.sort(ids)) != 0).sum(axis=1)
        yield self._level("number of different values", *words), different
        buckets = (ids * 2654435761 >> 16) % BUCKETS
        for number in range(BUCKETS):
            measure = f"share of the values in group {number}"
            yield self._level(measure, OTHER_VALUES, OTHER_VALUES), _means(buckets == number)
        if not self.is_picture:
            yield self._level("first value", OTHER_VALUES, OTHER_VALUES), ids[:, 0]
            yield self._level("last value", OTHER_VALUES, OTHER_VALUES), ids[:, -1]

    def _along(self, lines: np.ndarray, direction: str) -> Figures:
        profiles = lines.reshape(len(lines), -1, lines.shape[-1]).mean(axis=1).astype(float)
        ramp = np.linspace(-1, 1, lines.shape[-1])
        tilt = self._level(f"tilt from {direction}", MOVED, MOVED)
        yield tilt._replace(mirror=direction), profiles @ ramp / len(ramp)
        bowl, other = np.abs(ramp) - np.abs(ramp).mean(), "cropped or padded in another way"
        edges = self._level(f"edge against middle from {direction}", other, other)
        yield edges, profiles @ bowl / len(ramp)
        steps = np.diff(lines)
        if self.holds_ids:
            words = "made of longer runs", "made of shorter runs"
            yield self._level(f"share of changes from {direction}", *words), _means(steps != 0)
            return
        sizes = np.abs(steps)
        detail = _means(sizes)
        skew = Summary(self.name, f"skew of the edges from {direction}", MOVED, MOVED)
        yield skew._replace(mirror=direction), _share(_means(steps * sizes), _means(sizes * sizes))
        words = ("less detailed", "more detailed") if self.is_picture else ("smoother", "rougher")
        yield self._level(f"detail from {direction}", *words), detail
        sharpness = Summary(self.name, f"sharpness from {direction}", "blurrier", "sharper")
        yield sharpness, _share(_means(np.abs(np.diff(steps))), detail)


def _agreement(first: Field, second: Field, a: np.ndarray, b: np.ndarray) -> Figures:
    """Measure how two rows of tokens line up, as a target does with its input."""
    length = min(a.shape[1], b.shape[1])
    a, b = a[:, :length], b[:, :length]
    for where, equal in {
        "at the same place": a == b,
        "one place later": a[:, 1:] == b[:, :-1],
        "one place earlier": a[:, :-1] == b[:, 1:],
    }.items():
        less, more = (f'{how} often equal to "{first.name}" {where}' for how in ("less", "more"))
        if equal.size:
            yield (
                Summary(second.name, "share of such values", less, more, other=first.name),
                _means(equal),
            )


def _alignment(first: Field, second: Field, a: np.ndarray, b: np.ndarray) -> Figures:
    """Measure how much of one picture's change lies on another's edges, as on a mask's."""
    a, b = first.channels_first(a), second.channels_first(b)
    if a.shape[2:] != b.shape[2:] or min(*a.shape[2:], 2) < 2:
        return
    matches = []
    for axis in range(2, a.ndim):
        one, other = (np.abs(np.diff(_floats(_lines(x, axis)))).sum(axis=1) for x in (a, b))
        one = np.sign(one) if first.holds_ids else one
        other = np.sign(other) if second.holds_ids else other
        matches.append(np.log1p(_share(_means(one * other), _means(one) * _means(other))))
    worse, better = (f'{how} lined up with "{first.name}"' for how in ("less well", "better"))
    summary = Summary(second.name, "match of edges", worse, better, other=first.name)
    yield summary, np.mean(matches, axis=0)


class Summariser:
    """A summariser gives the summaries of either loader's samples."""

    def __init__(self, reference: Record, names: list[str]) -> None:
        self.fields = {name: Field(reference, name) for name in names}
        measures: list[Measure] = [([name], field.figures) for name, field in self.fields.items()]
        self._measures = measures
        arrays = [field for field in self.fields.values() if field.is_picture or field.holds_ids]
        for first, second in itertools.combinations(arrays[:MOST_RELATED_FIELDS], 2):
            names = [first.name, second.name]
            are_rows = all(len(reference.distinct(name)[0].shape) == 1 for name in names)
            if are_rows or (first.is_picture and second.is_picture):
                relation = _agreement if are_rows else _alignment
                measures.append((names, functools.partial(relation, first, second)))

    def columns(self, record: Record, samples: Sequence[Sample]) -> dict[Summary, np.ndarray]:
        """Return each summary of each sample. One that a sample lacks, as if it is empty, is 0."""
        found: dict[Summary, np.ndarray] = defaultdict(lambda: np.zeros(len(samples)))
        for names, measure in self._measures:
            for places, stacks in _stacks(record, samples, names):
                with np.errstate(all="ignore"):
                    for summary, figures in measure(*stacks):
                        found[summary][places] = np.nan_to_num(figures, posinf=0, neginf=0)
        return found

    def matrices(
        self, *sides: tuple[Record, Sequence[Sample]]
    ) -> tuple[list[Summary], list[np.ndarray]]:
        """Return the summaries that any side has, and for each side a row for each sample."""
        found = [self.columns(*side) for side in sides]
        columns = list(dict.fromkeys(itertools.chain(*found)))
        return columns, [
            np.array([own[column] for column in columns]).reshape(len(columns), len(side[1])).T
            for own, side in zip(found, sides, strict=True)
        ]


def _stacks(
    record: Record, samples: Sequence[Sample], names: list[str]
) -> Iterator[tuple[list[int], list[np.ndarray]]]:
    """Yield the places of a few samples whose fields have one form, and a stack for each field."""
    by_form: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for place, sample in enumerate(samples):
        if all(name in sample and record.is_kept(sample[name]) for name in names):
            by_form[tuple(sample[name][:2] for name in names)].append(place)

    def stack(places: list[int], name: str) -> np.ndarray:
        arrays = [np.asarray(record.array(samples[place][name])) for place in places]
        return np.array(arrays) if len(arrays) > 1 else arrays[0][None]

    for places in by_form.values():
        size = sum(math.prod(samples[places[0]][name].shape) for name in names)
        step = max(1, STACKED_VALUES // max(1, size))
        for start in range(0, len(places), step):
            part = places[start : start + step]
            yield part, [stack(part, name) for name in names]
