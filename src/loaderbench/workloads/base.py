"""These classes and helpers define what every workload provides."""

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
from loaderbench.workloads.scan import Listing

MANIFEST_VERSION = 2
CLASSES = 10
SPARE_FILES = 1000
"""This many extra files are sampled, to take the place of files that are left out."""
DRAW_PERIOD = 2
"""Where samples are drawn anew in each epoch, this many epochs have a reference, and take turns."""
PROBE_STRIDE = 1021
"""The stride is a prime below the 1,024 float32 values of a page.

Probes therefore touch every page, and in no fixed column.
"""


@dataclass(frozen=True)
class Tolerance:
    """A tolerance is the allowed mean absolute difference from the reference, in its units."""

    overall: float = 0
    per_sample: float = 0
    relative: float = 0
    """A difference below this share of the reference value is rounding, and counts as none."""
    scale: tuple[float, ...] = (1,)
    offset: tuple[float, ...] = (0,)
    """`x * scale + offset`, per channel, is in the reference's units."""


@dataclass
class Manifest:
    """A manifest describes a prepared folder.

    The folder also holds labels.npy, reference.npy and probes.npy.
    """

    paths: list[str]
    """The paths are relative to the folder, or absolute for users' files."""
    shape: tuple[int, ...]
    payload_bytes: int
    tolerance: Tolerance = field(default_factory=Tolerance)
    ragged: bool = False
    """If true, batches may be of any size up to the batch size."""
    root: str = ""
    """This is the user's folder, to which names in messages are relative."""
    key: str | None = None
    dialects: list[Dialect] = field(default_factory=list)
    traits: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    traits_of_files: list[list[str]] = field(default_factory=list)
    """Users' files have one list of traits for each path."""
    correct_baseline: bool = False
    dtype: str = "float32"
    """A correct batch has this dtype, by torch's name for it."""
    draw_period: int = 1
    """The reference holds all the samples of this many epochs, one epoch after the other."""
    unpadded_values: int = 0
    """If set, an epoch has this many real values, and a batch may leave off trailing zeros."""
    whole_data: WholeData | None = None
    """This gives the size of all of a user's data, if that is known."""
    finding: str = ""
    """The answer reports this finding about the user's files themselves."""
    partly_read: bool = False
    """If true, the files hold more than the sample, so only reading the sample may warm them."""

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
    title: str
    """The title names the data in its users' words, for the site."""
    items: dict[str, int]
    """`items` and `batch_size` each have a value for every `--size`."""
    batch_size: dict[str, int]
    disk_per_item: int
    """A sample takes roughly this many bytes on disk, with the reference and a converted copy."""
    waits: bool = False
    """If true, reading a sample may sleep, so the cases have to be timed without pauses."""
    needs: str = ""
    """This optional library is needed to write the variant's files."""
    layout: str = ""
    """This sentence gives the shapes of the generated files, where the answer depends on them."""


def by_size(quick: int, standard: int, full: int) -> dict[str, int]:
    return {"quick": quick, "standard": standard, "full": full}


@dataclass(frozen=True)
class Kind:
    """A kind names the files for which `run --data` picks a workload, if no comparison is named."""

    noun: str
    suffixes: frozenset[str]
    rank: int
    """The lowest rank wins between kinds that have equally many files."""
    handed_to: Callable[[str, bool], str] = lambda *_: ""
    """This function names another workload for a file, from its path and whether it is alone."""


def rows_if_alone(_: str, is_alone: bool) -> str:
    return "rows" if is_alone else ""


@dataclass(frozen=True)
class Reader:
    """A reader says how a workload takes users' files."""

    suffixes: frozenset[str]
    inspect: Callable[[str, ReadOptions], Inspected]
    reference: Callable[[str, Inspected, tuple[int, ...], ReadOptions], np.ndarray]
    """This function returns the correct output for one file, given the shape of all samples."""
    dtype: Any
    tolerance: Tolerance
    limit_shape: Callable[[tuple[int, ...]], tuple[int, ...]] = tuple
    pitfalls: dict[str, str] = field(default_factory=dict)
    """This maps a file's trait to the reason why the baseline misreads such a file."""
    correction: str = "it reads them as the reference does"
    """This text says what the baseline does differently under `data.correct_baseline`."""
    reconcile: Callable[[dict[str, Inspected], ReadOptions], dict[str, str]] | None = None
    """For tables, this function makes the files agree, and says why any of them is no sample."""


@dataclass(frozen=True)
class ScriptInputs:
    """These fields say how a printed recipe gets `make_loader`'s arguments from the user's PATH."""

    path_is: str
    imports: str
    code: str
    """`make_loader` gets each variable of this code that it has a parameter for. The user's
    options for reading take the place of `$key`, `$patch` and `$options`."""
    options: tuple[str, ...] = ()
    """The code takes these fields of `ReadOptions`."""
    for_differing_shapes: str = ""
    """This flag among the code's `$options` lets files differ in shape."""
    sized: str = "paths"
    """The length of this variable of the code is the number of samples."""
    loop: str = (
        "for x, label in loader:\n"
        "    x = x.to(DEVICE, non_blocking=True)  # your training step goes below\n"
        "    samples += len(label)"
    )
    code_of_variant: dict[str, tuple[str, str]] = field(default_factory=dict)
    """This maps a variant to a piece of `code`, and the text that replaces it."""
    libraries_for_files: str = ""
    """This sentence names the libraries that only some files need, and so no import shows."""
    seeded: bool = False
    """If true, the sampler gives `(index, seed)`, for samples that are drawn anew in each epoch."""


@dataclass(frozen=True)
class Workload:
    name: str
    version: int
    """Raise the version whenever the data or the correct output changes."""
    variants: dict[str, Variant]
    generate: Callable[[Path, str, np.ndarray, np.random.Generator], Manifest]
    """This function writes a variant's files, a sample per label, and calls `save_reference`."""
    reader: Reader | None = None
    """A workload with a reader takes `--data`."""
    script: ScriptInputs | None = None
    baseline: str = ""
    """The baseline is the strategy that people usually write.

    With one, `advise` covers the workload.
    """
    in_ram: bool = False
    """If true, every strategy holds all of the data in RAM."""
    across_ranks: str = ""
    """This names the workload whose strategies keep one copy of the same data for a whole node."""
    keeps_size: bool = False
    """If true, a larger file gives a larger sample, which is not so where samples are resized."""
    served: bool = False
    """If true, the files are objects on an S3 server, which the suite starts."""
    order: int = 100
    """This number sets the workload's place in lists and on the site."""
    suffixes: frozenset[str] = frozenset()
    """`prepare` takes the files with these suffixes. A `reader` has its own."""
    most_files: int = 0
    """`prepare` takes up to this many files. With 0, a file is one item."""
    prepare: Callable[[Listing, ReadOptions, int], Path] | None = None
    """This function takes `--data` in place of a `reader`.

    It prepares a folder of up to the given number of items.
    """
    derived_from: tuple[str, Callable[[Path], Path]] | None = None
    """This is a workload that takes `--data`, and a function that makes ours from its folder."""
    with_patch: Callable[[Path, str], Path] | None = None
    """This function prepares a generated folder again, for a value of the setting `patch`."""
    kind: Kind | None = None

    @property
    def takes_data(self) -> bool:
        return bool(self.reader or self.prepare or self.derived_from)

    def files_wanted(self, items: int) -> dict[str, int]:
        """Return how many of a user's files of each suffix it takes to prepare so many items."""
        suffixes = self.reader.suffixes if self.reader else self.suffixes
        return dict.fromkeys(suffixes, self.most_files or items + SPARE_FILES)


def probe_positions(shape: tuple[int, ...]) -> np.ndarray:
    """Return the positions in a flattened sample that the consumer reads in every epoch."""
    size = math.prod(shape)
    return np.unique([*range(0, size, PROBE_STRIDE), size - 1])


def save_reference(folder: Path, samples: Iterable[np.ndarray], count: int, dtype: Any) -> None:
    reference = np.load(pack(folder / "reference.npy", samples, count, dtype), mmap_mode="r")
    positions = probe_positions(reference.shape[1:])
    np.save(folder / "probes.npy", reference.reshape(count, -1)[:, positions])


def save_drawn_reference(
    folder: Path, sample: Callable[[int, int], np.ndarray], count: int, dtype: Any
) -> None:
    """Save the reference of `DRAW_PERIOD` epochs, for samples that are drawn anew in each.

    `sample(index, seed)` is the correct output for a key of the kit's `SeededSampler`.
    """
    keys = ((i, sample_seed(epoch, i)) for epoch in range(DRAW_PERIOD) for i in range(count))
    save_reference(folder, (sample(*key) for key in keys), DRAW_PERIOD * count, dtype)


def numbered(folder: Path, labels: np.ndarray, suffix: str) -> Iterator[str]:
    """Make a folder for each class, and return a relative file name for each sample."""
    for label in range(CLASSES):
        (folder / f"class{label}").mkdir()
    return (f"class{label}/{index:07}{suffix}" for index, label in enumerate(labels))


def file_bytes(folder: Path, paths: Iterable[str]) -> int:
    return sum((folder / path).stat().st_size for path in paths)
