"""This module makes a workload of a user's own files, which are only ever read."""

import math
import os
import stat
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.contract.data import dtypes_among
from loaderbench.kit import folder_labels
from loaderbench.kit.codecs.array_files import storage_dtype
from loaderbench.kit.files.errors import Ambiguous, BadFile
from loaderbench.kit.files.folders import describe_passed_over
from loaderbench.kit.files.inspection import Inspected, ReadOptions, summarise_notes
from loaderbench.kit.images import PIXEL_RANGE
from loaderbench.stored.schema import WholeData
from loaderbench.workloads import cache, scan
from loaderbench.workloads.base import (
    SPARE_FILES,
    Manifest,
    Reader,
    Workload,
    file_bytes,
    save_reference,
)

READING_VERSION = 5
"""Raise this version when a user's file is read in another way, so no stale reference is used."""


def _inspect(
    found: scan.Scan, reader: Reader, options: ReadOptions, items: int
) -> dict[str, Inspected]:
    good: dict[str, Inspected] = {}
    for path in found.sample:
        if len(good) == items:
            break
        try:
            info = os.stat(path)
            if not stat.S_ISREG(info.st_mode):
                raise BadFile("it is not a regular file")
            if not info.st_size:
                raise BadFile("it is empty")
            good[path] = reader.inspect(path, options)
        except BadFile as error:
            found.note(path, error)
        except OSError as error:
            found.note(path, error.strerror)
        except Ambiguous as error:
            raise UserError(f"{path}: {error}") from None
    axes = Counter(len(seen.shape) for seen in good.values()).most_common(1)
    for path, seen in list(good.items()):
        if len(seen.shape) != axes[0][0]:
            found.note(path, f"it has {len(seen.shape)} axes where most files have {axes[0][0]}")
            del good[path]
    for path, cause in reader.reconcile(good, options).items() if reader.reconcile else ():
        found.note(path, cause)
        del good[path]
    return dict(sorted(good.items()))


@scan.blaming_the_files()
def prepare(workload: Workload, files: scan.Listing, options: ReadOptions, items: int) -> Path:
    """Return the prepared folder for up to `items` of the files.

    Its name ends in their fingerprint.
    """
    reader = workload.reader
    assert reader
    found = files.sample(reader.suffixes, items + SPARE_FILES)
    found.require_one_split(options)
    good = _inspect(found, reader, options, items)
    passed_over = describe_passed_over(found.passed_over)
    if not good:
        why = [*found.problems[:20], passed_over]
        raise scan.nothing_usable(files.source, workload.name, reader.suffixes, *why)
    names = {path: os.path.relpath(path, found.root) for path in good}
    shapes = {seen.shape for seen in good.values()}
    shape = reader.limit_shape(tuple(map(min, zip(*shapes, strict=True))))
    traits = {trait: names[path] for path in reversed(good) for trait in sorted(good[path].traits)}
    notes = [f"Your data: a seeded sample of {len(good):,} of {found.found:,} files."]
    if len(shapes) > 1:
        smallest = min(good, key=lambda path: math.prod(good[path].shape))
        traits["differing shapes"] = names[smallest]
        notes.append(
            f"Shapes differ, so each sample is read whole and cut to {'×'.join(map(str, shape))}. "
            f"The smallest is {names[smallest]}."
        )
    notes += summarise_notes({names[path]: seen.notes for path, seen in good.items()})
    if passed_over:
        notes.append(passed_over)
    usable = max(len(good), found.found - len(found.problems))
    dtypes = dtypes_among(traits)
    stored = storage_dtype(dtypes) if dtypes else np.dtype(reader.dtype)

    def build(folder: Path) -> Manifest:
        np.save(folder / "labels.npy", folder_labels(list(good), found.root))
        samples = (reader.reference(path, seen, shape, options) for path, seen in good.items())
        save_reference(folder, samples, len(good), reader.dtype)
        return Manifest(
            paths=list(good),
            shape=shape,
            payload_bytes=file_bytes(folder, good),
            tolerance=reader.tolerance,
            root=str(found.root),
            key=options.key,
            dialects=[seen.dialect for seen in good.values() if reader.reconcile],
            traits=traits,
            notes=notes,
            left_out=sorted(found.problems),
            traits_of_files=[sorted(seen.traits) for seen in good.values()],
            whole_data=WholeData(usable, math.prod(shape), stored.itemsize, has_paths=True),
        )

    state = [scan.stamps(good), sorted(found.problems), notes, asdict(options), workload.version]
    state += [READING_VERSION, os.environ.get(PIXEL_RANGE)]
    folder = cache.folder_for(f"{workload.name}-own-{digest(state, 12)}")
    reference_bytes = len(good) * math.prod(shape) * np.dtype(reader.dtype).itemsize
    return cache.build_once(folder, 2 * reference_bytes, build)


def derive(
    source: Path, notes: list[str], without: Collection[str] = (), correct_baseline: bool = False
) -> Path:
    """Return a prepared folder like `source`, less the files in `without`, with more `notes`."""
    manifest, reference = Manifest.load(source), np.load(source / "reference.npy", mmap_mode="r")
    kept = [index for index, path in enumerate(manifest.paths) if path not in without]

    def build(folder: Path) -> Manifest:
        paths = [manifest.paths[index] for index in kept]
        traits_of_files = [manifest.traits_of_files[index] for index in kept]
        traits = {
            trait: os.path.relpath(path, manifest.root)
            for path, found in reversed(list(zip(paths, traits_of_files, strict=True)))
            for trait in found
        }
        if "differing shapes" in manifest.traits:
            traits["differing shapes"] = manifest.traits["differing shapes"]
        whole = manifest.whole_data
        np.save(folder / "labels.npy", np.load(source / "labels.npy")[kept])
        save_reference(
            folder, (reference[index, ...] for index in kept), len(kept), reference.dtype
        )
        return replace(
            manifest,
            paths=paths,
            payload_bytes=file_bytes(folder, paths),
            dialects=[manifest.dialects[index] for index in kept if manifest.dialects],
            traits=traits,
            traits_of_files=traits_of_files,
            notes=manifest.notes + notes,
            correct_baseline=correct_baseline,
            whole_data=whole and replace(whole, items=whole.items - len(without)),
        )

    stem, _, fingerprint = source.name.rpartition("-")
    folder = source.with_name(f"{stem}-{digest([fingerprint, kept, correct_baseline], 12)}")
    return cache.build_once(folder, 2 * reference.nbytes, build)
