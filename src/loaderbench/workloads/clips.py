"""Each sample is a short random window of a long recording, drawn anew in each epoch.

PyAV and soundfile are optional, so they are imported only when data is prepared.
"""

import importlib.util
import itertools
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.kit import DataError, folder_labels, reading
from loaderbench.kit.draws import window_start
from loaderbench.kit.files.folders import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.stored.schema import WholeData
from loaderbench.system.limits import usable_cores
from loaderbench.workloads import base, cache, scan
from loaderbench.workloads.base import Manifest, ScriptInputs, Tolerance, Variant, by_size
from loaderbench.workloads.recording import write_sound, write_video

DISTINCT = 8
"""Only this many recordings are distinct.

The other files are copies, whose windows still differ.
"""
SOUND_TOLERANCE, VIDEO_TOLERANCE = Tolerance(1e-4, 1e-4), Tolerance(1.5, 3)
"""These tolerances allow for decoders' rounding. A window that is one frame late is off by more."""
LOSSY_SOUND = (".mp3", ".ogg", ".opus")
MOST_VIDEOS = 256
SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES


def _sound(path: str, seed: int) -> np.ndarray:
    import soundfile

    from loaderbench.kit.clips import AUDIO_WINDOW, length_of

    start = window_start(seed, length_of(path), AUDIO_WINDOW)
    with reading(path):
        whole = soundfile.read(path, start + AUDIO_WINDOW, dtype="float32", always_2d=True)[0]
    window = whole[start:].mean(axis=1)
    return np.pad(window, (0, AUDIO_WINDOW - len(window)))


def _film(path: str, seed: int) -> np.ndarray:
    """Return a video's reference window, decoded from the first frame on, with no seek."""
    import av

    from loaderbench.kit import clips

    start = window_start(seed, clips.length_of(path), clips.VIDEO_WINDOW)
    with reading(path), av.open(path) as file:
        stream = file.streams.video[0]
        frames = clips.frames_from(file.decode(stream), clips.timestamp_before(stream, start))
        small = [
            Image.fromarray(clips.upright_pixels(frame)).resize(
                clips.VIDEO_SIZE[::-1], Image.Resampling.BILINEAR
            )
            for frame in itertools.islice(frames, clips.VIDEO_WINDOW)
        ]
        small += [small[-1]] * (clips.VIDEO_WINDOW - len(small))
    return np.stack([np.asarray(one) for one in small]).transpose(0, 3, 1, 2)


def _traits(path: str) -> Iterator[str]:
    """Yield the trait of a file in which a seek gives other values than decoding from the start."""
    import av

    if path.lower().endswith(LOSSY_SOUND):
        yield "MP3, Vorbis or Opus files exactly"
    if path.lower().endswith(".avi"):
        with av.open(path) as file:
            if file.streams.video[0].codec_context.has_b_frames:
                yield "AVI files with B-frames exactly"


def _with_reference(folder: Path, paths: list[str], video: bool) -> Manifest:
    cut, dtype = (_film, np.uint8) if video else (_sound, np.float32)
    base.save_drawn_reference(
        folder, lambda index, seed: cut(str(folder / paths[index]), seed), len(paths), dtype
    )
    return Manifest(
        paths,
        np.load(folder / "reference.npy", mmap_mode="r").shape[1:],
        base.file_bytes(folder, paths),
        VIDEO_TOLERANCE if video else SOUND_TOLERANCE,
        draw_period=base.DRAW_PERIOD,
    )


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    write, suffix = (write_video, ".mp4") if variant == "video" else (write_sound, ".flac")
    paths = list(base.numbered(folder, labels, suffix))
    originals = [folder / path for path in paths[: min(DISTINCT, max(1, len(paths) // 8))]]
    randoms = map(np.random.default_rng, random.integers(2**63, size=len(originals)))
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(write, originals, randoms))
    for original, path in zip(itertools.cycle(originals), paths[len(originals) :]):
        shutil.copy(original, folder / path)
    return _with_reference(folder, paths, variant == "video")


@scan.blaming_the_files()
def prepare(files: scan.Listing, options: ReadOptions, items: int) -> Path:
    """Prepare a seeded sample of a user's videos, or of the sound files if there are more."""
    if not all(map(importlib.util.find_spec, ["av", "soundfile"])):
        raise UserError("clips needs two more packages: pip install av soundfile")
    from loaderbench.kit.clips import is_video, length_of

    videos = files.sample(VIDEO_SUFFIXES, min(items, MOST_VIDEOS))
    found = max(videos, files.sample(AUDIO_SUFFIXES, items), key=lambda one: one.found)
    found.require_one_split(options)
    paths = []
    for path in sorted(found.sample):
        try:
            length_of(path)
            paths.append(path)
        except DataError as error:
            found.note(path, str(error).removeprefix(f"{path}: "))
    if not paths:
        raise scan.nothing_usable(files.source, WORKLOAD.name, SUFFIXES, *found.problems[:20])

    def build(folder: Path) -> Manifest:
        np.save(folder / "labels.npy", folder_labels(paths, found.root))
        manifest = _with_reference(folder, paths, is_video(paths[0]))
        manifest.root, manifest.left_out = str(found.root), sorted(found.problems)
        manifest.notes = [f"Your data: a seeded sample of {len(paths):,} of {found.found:,} files."]
        manifest.whole_data = WholeData(found.found, has_paths=True)
        manifest.traits = {t: os.path.relpath(p, found.root) for p in paths for t in _traits(p)}
        return manifest

    stamps = scan.stamps(paths)
    state = [stamps, found.problems, found.found, WORKLOAD.version]
    name = f"{WORKLOAD.name}-own-{digest(state, 12)}"
    variant = WORKLOAD.variants["video" if is_video(paths[0]) else "audio"]
    return cache.build_once(cache.folder_for(name), len(paths) * variant.disk_per_item, build)


SCRIPT = ScriptInputs(
    path_is="a folder of sound files or of videos, with a folder for each class",
    imports="from loaderbench.kit.clips import find_recordings",
    code="recordings = find_recordings(path, window=None$options)"
    "  # None is 16,000 samples or 16 frames",
    options=("whole",),
    sized="recordings",
    seeded=True,
)
WORKLOAD = base.Workload(
    name="clips",
    version=1,
    variants={
        "audio": Variant("Audio files", by_size(256, 512, 4096), by_size(32, 64, 64), 5_000_000),
        "video": Variant("Video files", by_size(64, 128, 1024), by_size(8, 16, 16), 25_000_000),
    },
    generate=generate,
    script=SCRIPT,
    baseline="decode-all",
    order=44,
    kind=base.Kind("recording", SUFFIXES, rank=2),
    suffixes=SUFFIXES,
    prepare=prepare,
)
