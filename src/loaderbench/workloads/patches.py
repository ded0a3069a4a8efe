"""Each sample is a random patch of a large array and its mask, drawn anew in each epoch."""

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from loaderbench.common.files import digest
from loaderbench.common.units import GIB, show_bytes
from loaderbench.contract import volumes as volumes_file
from loaderbench.kit import DataError
from loaderbench.kit.codecs.array_files import storage_dtype
from loaderbench.kit.codecs.volume_files import files_of
from loaderbench.kit.files.folders import describe_passed_over
from loaderbench.kit.files.inspection import ReadOptions, summarise_notes
from loaderbench.kit.files.patch_axes import parse_patch, spelled, with_axes
from loaderbench.kit.files.volume_search import Search, Volume
from loaderbench.kit.patches import (
    VOLUME_SUFFIXES,
    Stored,
    Volumes,
    covering_count,
    find_volumes,
    open_array,
)
from loaderbench.stored.schema import WholeData
from loaderbench.workloads import base, cache, phantoms, scan, userdata, volume_sample
from loaderbench.workloads.base import Kind, Manifest, ScriptInputs, Variant, by_size

SCAN, SMALL_SCAN, PATCH = (192, 384, 384), (70, 90, 80), (64, 64, 64)
PATCHES_IN_A_SCAN = math.prod(SCAN) // math.prod(PATCH)
KEY, MASK, SCANS = "image", "mask", "scans"
MOST_FILES = 10**6
MOST_REFERENCE_BYTES = 2 * GIB
LEAST_PATCHES = 8


def _reference_dtype(arrays: Sequence[Volume]) -> np.dtype:
    return storage_dtype(
        "f4" if one.is_encoded else one.dtype for volume in arrays for one in volume
    )


def _with_reference(folder: Path, volumes: Volumes, share: float = 1) -> Manifest:
    """Save the reference patches and the volumes' description, and return the manifest.

    NumPy cuts each patch from the whole volume, so the reference depends on no chunk.
    """

    @functools.lru_cache(len(volumes.arrays[0]))
    def channels_first(stored: Stored) -> np.ndarray:
        whole = stored.decoded(np.asarray(open_array(stored)[tuple(map(slice, stored.shape))]))
        moved = np.moveaxis(whole, stored.axes, range(-len(stored.axes), 0))
        return moved.reshape(-1, *stored.extent)

    def patch(index: int, seed: int) -> np.ndarray:
        volume, corner = volumes.place((index, seed))
        box = [slice(at, at + side) for at, side in zip(corner, volumes.patch, strict=True)]
        return np.concatenate([channels_first(stored)[(slice(None), *box)] for stored in volume])

    base.save_drawn_reference(folder, patch, len(volumes), _reference_dtype(volumes.arrays))
    volumes_file.save(folder, volumes, share)
    files = map(Path, dict.fromkeys(f for stored in volumes.all_arrays for f in files_of(stored)))
    paths = [str(f.relative_to(folder) if f.is_relative_to(folder) else f) for f in files]
    return Manifest(
        [volumes_file.FILE, *paths],
        volumes.shape,
        base.file_bytes(folder, paths),
        base.Tolerance(relative=1e-6),
        draw_period=base.DRAW_PERIOD,
    )


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    """Write scans with as many voxels as an epoch has, or two small ones for a short epoch.

    An epoch is short if it has under half of one scan's voxels.
    """
    count = round(len(labels) / PATCHES_IN_A_SCAN)
    (folder / SCANS).mkdir()
    for number in range(count or 2):
        arrays = phantoms.phantom(SCAN if count else SMALL_SCAN, random)
        phantoms.write(folder / SCANS / f"{number:03}", variant, arrays)
    return _with_reference(folder, find_volumes(folder / SCANS, KEY, PATCH, len(labels), mask=MASK))


def with_patch(generated: Path, patch: str) -> Path:
    options = ReadOptions(KEY, mask=MASK, patch=parse_patch(patch))
    files = scan.look_into(generated / SCANS, WORKLOAD.files_wanted(0))
    return prepare(files, options, len(np.load(generated / "labels.npy")))


def _notes(chosen: list[Volume], every: Sequence[Volume], volumes: Volumes) -> list[str]:
    size, whole = (show_bytes(volume_sample.nbytes(some)) for some in (chosen, every))
    is_cut = any(volume not in every for volume in chosen)
    return [
        f"Your data: {'a corner' if is_cut else 'a seeded sample'} of {len(chosen):,} of "
        f"{len(every):,} volumes, which is {size} of {whole} before compression.",
        f"A sample is {spelled(volumes.shape)}: the channels of the image"
        f"{' and then of the mask' if len(chosen[0]) > 1 else ', with no mask'}, and the patch.",
    ]


@scan.blaming_the_files()
def prepare(files: scan.Listing, options: ReadOptions, items: int) -> Path:
    """Return the prepared folder for up to `items` patches of a sample of the user's volumes."""
    source, found = files.source, files.sample(VOLUME_SUFFIXES, MOST_FILES)

    def on_bad(path: str, error: DataError) -> None:
        found.note(path, str(error).removeprefix(path).lstrip(":, "))

    search = Search(os.path.abspath(source), options, on_bad)
    usable = search.volumes(sorted(found.sample)) if found.sample else []
    every, patch = with_axes(usable, options) if usable else ((), ())
    chosen = volume_sample.sample(every, patch, items, on_bad)
    if not chosen:
        raise scan.nothing_usable(source, WORKLOAD.name, VOLUME_SUFFIXES, *found.problems[:20])
    values = math.prod(Volumes(every, patch, np.zeros(1)).shape)
    reference_bytes = base.DRAW_PERIOD * values * _reference_dtype(chosen).itemsize
    count = min(items, max(LEAST_PATCHES, MOST_REFERENCE_BYTES // reference_bytes))
    volumes = Volumes(tuple(chosen), patch, np.arange(count) * len(chosen) // count)
    sampled, whole = volume_sample.nbytes(chosen), volume_sample.nbytes(every)
    notes = _notes(chosen, every, volumes)
    if not options.patch:
        sides = "x".join(map(str, patch))
        notes.append(
            f"The answer depends on the patch. If yours is another, change --set patch={sides}."
        )
    notes += summarise_notes({found.name_of(p): n for p, n in search.notes.items()})
    notes += filter(None, [describe_passed_over(found.passed_over)])

    def build(folder: Path) -> Manifest:
        np.save(folder / "labels.npy", volumes.labels)
        manifest = _with_reference(folder, volumes, sampled / whole)
        manifest.notes, manifest.left_out = notes, sorted(found.problems)
        manifest.finding = volume_sample.chunk_advice(every, patch)
        in_files = {stored.path for stored in volumes.all_arrays if stored.format != "zarr"}
        held = sum(one.nbytes for volume in every for one in volume if one.path in in_files)
        if held > sampled or manifest.payload_bytes > sampled + volume_sample.MOST_BYTES:
            manifest.partly_read = True
            share = sampled / max(held, manifest.payload_bytes)
            manifest.payload_bytes = round(manifest.payload_bytes * share)
        manifest.whole_data = WholeData(
            covering_count(every, patch),
            unsampled_bytes=whole - sampled,
            items_of_the_sample=covering_count(chosen, patch),
        )
        return manifest

    stamps = scan.stamps(file for stored in volumes.all_arrays for file in files_of(stored))
    state = [stamps, notes, found.problems, asdict(options), count, whole]
    state += [WORKLOAD.version, userdata.READING_VERSION]
    folder = cache.folder_for(f"{WORKLOAD.name}-own-{digest(state, 12)}")
    return cache.build_once(folder, count * reference_bytes + 2 * sampled, build)


SCRIPT = ScriptInputs(
    path_is="an HDF5 file, a Zarr store or a NIfTI file, or a folder of them",
    libraries_for_files="HDF5 files need h5py, a Zarr store zarr, and NIfTI files nibabel.",
    imports="from loaderbench.kit.patches import find_volumes",
    code="# `key` names the array, and mask=NAME adds one that is cut alike, as the last channel.\n"
    "volumes = find_volumes(path, key=$key, patch=$patch$options)",
    options=("key", "mask", "whole", "allow_rounding", "ignore_affine"),
    sized="volumes",
    seeded=True,
    loop="for x, number in loader:  # the patches, and the number of the volume of each\n"
    "    x = x.to(DEVICE, non_blocking=True)  # your training step goes below\n"
    "    samples += len(number)",
)
_BATCHES, _DISK_PER_ITEM = by_size(8, 8, 8), 3_300_000


def _layout(files: str) -> str:
    return (
        f"A patch is {spelled(PATCH)}, from int16 scans of {spelled(SCAN)} with their masks. The "
        f"scans are {files}. A copy has chunks of 32×32×32, or 80×80×80 where they are called "
        "large, and Blosc2's blocks are 16×16×16."
    )


WORKLOAD = base.Workload(
    name="patches",
    version=1,
    variants={
        "hdf5": Variant(
            "HDF5 or Zarr patches",
            by_size(216, 432, 1728),
            _BATCHES,
            _DISK_PER_ITEM,
            needs="h5py",
            layout=_layout("gzip HDF5 with the chunks of 12×48×48 that h5py guesses"),
        ),
        "slices": Variant(
            "HDF5 with a chunk for each slice",
            by_size(108, 108, 432),
            _BATCHES,
            _DISK_PER_ITEM,
            needs="h5py",
            layout=_layout("gzip HDF5 with chunks of 1×384×384"),
        ),
        "nifti": Variant(
            "NIfTI patches",
            by_size(108, 108, 432),
            _BATCHES,
            _DISK_PER_ITEM,
            needs="nibabel",
            layout=_layout(".nii.gz files, which have no chunks"),
        ),
    },
    generate=generate,
    script=SCRIPT,
    baseline="reopen",
    keeps_size=True,
    order=25,
    suffixes=VOLUME_SUFFIXES,
    most_files=MOST_FILES,
    prepare=prepare,
    with_patch=with_patch,
    kind=Kind("volume", VOLUME_SUFFIXES, rank=3),
)
