"""What every workload provides."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.common.files import write_json
from loaderbench.contract import Data, Dialect
from loaderbench.kit import pack
from loaderbench.kit.draws import sample_seed
from loaderbench.kit.files.inspection import Inspected, ReadOptions
from loaderbench.stored.schema import WholeData

MANIFEST_VERSION = 2
CLASSES = 10
DRAW_PERIOD = 2
"""Where samples are drawn anew in each epoch, so many epochs have a reference, and take turns."""
PROBE_STRIDE = 1021
"""A prime below the 1,024 float32 values of a page: probes touch every page, in no fixed column."""


@dataclass(frozen=True)
class Tolerance:
    """Allowed mean absolute difference from the reference, in the reference's units."""

    overall: float = 0
    per_sample: float = 0
    relative: float = 0
    """A difference below this share of the reference value is rounding, and counts as none."""
    scale: tuple[float, ...] = (1,)
    offset: tuple[float, ...] = (0,)
    """`x * scale + offset`, per channel, is in the reference's units."""


@dataclass
class Manifest:
    """Describes a prepared folder, which also holds labels.npy, reference.npy and probes.npy."""

    paths: list[str]
    """Relative to the folder, or absolute for users' files."""
    shape: tuple[int, ...]
    payload_bytes: int
    tolerance: Tolerance = field(default_factory=Tolerance)
    ragged: bool = False
    """Whether batches may be of any size up to the batch size."""
    root: str = ""
    """The user's folder, to which names in messages are relative."""
    key: str | None = None
    dialects: list[Dialect] = field(default_factory=list)
    traits: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    traits_of_files: list[list[str]] = field(default_factory=list)
    """For users' files, one list for each path."""
    correct_baseline: bool = False
    dtype: str = "float32"
    """Of a correct batch, by torch's name for it."""
    draw_period: int = 1
    """The reference holds all the samples of so many epochs, one epoch after the other."""
    unpadded_values: int = 0
    """If set, an epoch has so many real values, and a batch may leave off any trailing zeros."""
    whole_data: WholeData | None = None
    """For users' files, if their size is known."""
    finding: str = ""
    """What the answer is to say of the user's files themselves."""
    partly_read: bool = False
    """Whether the files hold more than the sample, so that only reading that may warm them."""

    def save(self, folder: Path) -> None:
        write_json(folder / "manifest.json", {"format_version": MANIFEST_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        fields = json.loads((folder / "manifest.json").read_text())
        del fields["format_version"]
        fields["shape"] = tuple(fields["shape"])
        fields["tolerance"] = Tolerance(**fields["tolerance"])
        fields["dialects"] = [Dialect(**dialect) for dialect in fields["dialects"]]
        if fields.get("whole_data"):
            fields["whole_data"] = WholeData(**fields["whole_data"])
        return cls(**fields)

    def data(self, folder: Path, scratch: Path) -> Data:
        paths = [str(folder / path) for path in self.paths]
        labels = np.load(folder / "labels.npy")
        reading = self.key, self.dialects, self.traits, self.correct_baseline
        return Data(paths, labels, self.shape, scratch, *reading, self.draw_period)

    def name_of(self, index: int, items: int) -> str:
        if len(self.paths) != items or Path(self.paths[0]).suffix == ".json":
            return f"sample {index}"
        path = Path(self.paths[index])
        return str(path.relative_to(self.root) if self.root else path)


@dataclass(frozen=True)
class Variant:
    items: dict[str, int]
    """By size, and so is `batch_size`."""
    batch_size: dict[str, int]
    disk_per_item: int
    """Roughly, with the reference and one converted copy."""
    waits: bool = False
    """Whether reading a sample may sleep, so that its cases have to be timed whole."""
    needs: str = ""
    """An optional library that writes its files."""


def by_size(quick: int, standard: int, full: int) -> dict[str, int]:
    return {"quick": quick, "standard": standard, "full": full}


@dataclass(frozen=True)
class Kind:
    """The files for which `run --data` chooses a workload, if no comparison is named."""

    noun: str
    suffixes: frozenset[str]
    rank: int
    """The lowest wins between kinds that have as many files."""
    handed_to: Callable[[str, bool], str] = lambda *_: ""
    """Another workload for such a file, given its path and whether it is the only one."""


def rows_if_alone(_: str, is_alone: bool) -> str:
    return "rows" if is_alone else ""


@dataclass(frozen=True)
class Reader:
    """How a workload takes users' files."""

    suffixes: frozenset[str]
    inspect: Callable[[str, ReadOptions], Inspected]
    reference: Callable[[str, Inspected, tuple[int, ...], ReadOptions], np.ndarray]
    """The correct output for one file, given the shape that all samples share."""
    dtype: Any
    tolerance: Tolerance
    limit_shape: Callable[[tuple[int, ...]], tuple[int, ...]] = tuple
    pitfalls: dict[str, str] = field(default_factory=dict)
    """Why the baseline misreads a file, by the trait of the file."""
    correction: str = "it reads them as the reference does"
    """What the baseline does differently under `data.correct_baseline`."""
    reconcile: Callable[[dict[str, Inspected], ReadOptions], dict[str, str]] | None = None
    """For tables. It makes the files agree, and says why any of them is no sample."""


@dataclass(frozen=True)
class ScriptInputs:
    """How a printed recipe gets from the user's PATH to the arguments of `make_loader`."""

    path_is: str
    imports: str
    code: str
    """`make_loader` gets each variable of this code that it has a parameter for. The user's
    options for reading take the place of `$key`, `$patch` and `$options`."""
    options: tuple[str, ...] = ()
    """Those of `ReadOptions` that the code takes."""
    for_differing_shapes: str = ""
    """The flag among its `$options` that lets files differ in shape."""
    sized: str = "paths"
    """The variable whose length is the number of samples."""
    loop: str = (
        "for x, label in loader:\n"
        "    x = x.to(DEVICE, non_blocking=True)  # your training step goes below\n"
        "    samples += len(label)"
    )
    code_of_variant: dict[str, tuple[str, str]] = field(default_factory=dict)
    """A piece of `code`, and what stands in its place for this variant."""
    seeded: bool = False
    """Whether the sampler gives `(index, seed)`, for a sample that is drawn anew in each epoch."""


@dataclass(frozen=True)
class Workload:
    name: str
    version: int
    """Raise it whenever the data or the correct output changes."""
    variants: dict[str, Variant]
    generate: Callable[[Path, str, np.ndarray, np.random.Generator], Manifest]
    """Write the files of a variant, one sample for each label, and call `save_reference`."""
    reader: Reader | None = None
    """With one, it takes `--data`."""
    script: ScriptInputs | None = None
    baseline: str = ""
    """The strategy that people usually write. With one, `advise` covers the workload."""
    in_ram: bool = False
    """Whether every strategy holds all of the data."""
    across_ranks: str = ""
    """The workload with the strategies that keep one copy of the same data for all of a node."""
    keeps_size: bool = False
    """Whether a larger file gives a larger sample, as it does not where samples are resized."""
    served: bool = False
    """Whether its files are objects on an S3 server, which the suite starts for it."""
    order: int = 100
    """Its place in lists and on the site."""
    prepare: Callable[[Path, ReadOptions, int], Path] | None = None
    """Takes `--data` in place of a `reader`, and prepares a folder of up to so many items."""
    prepared_as: str = ""
    """A workload whose reader comes first. `prepare` then gets the folder which that has made."""
    with_patch: Callable[[Path, str], Path] | None = None
    """Takes the setting `patch`, and prepares a generated folder again for it."""
    kind: Kind | None = None

    @property
    def takes_data(self) -> bool:
        return bool(self.reader or self.prepare)


def probe_positions(shape: tuple[int, ...]) -> np.ndarray:
    """The values of a flattened sample that the consumer reads in every epoch."""
    size = math.prod(shape)
    return np.unique([*range(0, size, PROBE_STRIDE), size - 1])


def save_reference(folder: Path, samples: Iterable[np.ndarray], count: int, dtype: Any) -> None:
    reference = np.load(pack(folder / "reference.npy", samples, count, dtype), mmap_mode="r")
    positions = probe_positions(reference.shape[1:])
    np.save(folder / "probes.npy", reference.reshape(count, -1)[:, positions])


def save_drawn_reference(
    folder: Path, sample: Callable[[int, int], np.ndarray], count: int, dtype: Any
) -> None:
    """`sample(index, seed)` is the correct output for a key of the kit's `SeededSampler`."""
    keys = ((i, sample_seed(epoch, i)) for epoch in range(DRAW_PERIOD) for i in range(count))
    save_reference(folder, (sample(*key) for key in keys), DRAW_PERIOD * count, dtype)


def numbered(folder: Path, labels: np.ndarray, suffix: str) -> Iterator[str]:
    """Relative names for a file per sample, in a folder per class."""
    for label in range(CLASSES):
        (folder / f"class{label}").mkdir()
    return (f"class{label}/{index:07}{suffix}" for index, label in enumerate(labels))


def file_bytes(folder: Path, paths: Iterable[str]) -> int:
    return sum((folder / path).stat().st_size for path in paths)
