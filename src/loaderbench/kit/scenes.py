"""A scene is a sample of aligned pictures, such as colour, depth and a mask, augmented together."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from loaderbench.kit.conversion import cache_path
from loaderbench.kit.files.errors import DataError, reading
from loaderbench.kit.files.folders import PathLike, find_files, leave_out
from loaderbench.kit.files.labels import labelled
from loaderbench.kit.sharing.packed import PackedArrays

Scene = Mapping[str, np.ndarray]
GREY = np.array([0.299, 0.587, 0.114])
MOST_CHANNELS = 512
"""OpenCV takes at most this many channels."""


@dataclass(frozen=True)
class Modality:
    name: str
    """The modality has this key in the npz files."""
    kind: Literal["colour", "continuous", "classes"]
    """Colour is jittered. Classes are resized by the nearest pixel, and the others smoothly."""
    channels: int = 1
    scale: float = 1
    """Values are multiplied by `scale`. For colour, it has to bring them to between 0 and 1."""
    channels_first: bool = False

    def resized(self, array: np.ndarray, side: int) -> np.ndarray:
        """Resize `array` to a square, with any channels last, in a dtype that OpenCV takes."""
        if self.channels_first:
            array = np.moveaxis(array, 0, -1)
        if array.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            array = array.astype(np.uint8 if array.dtype == bool else np.float32)
        method = cv2.INTER_NEAREST if self.kind == "classes" else cv2.INTER_AREA
        return cv2.resize(array, (side, side), interpolation=method)


def _guess(name: str, array: np.ndarray) -> Modality:
    first = array.ndim == 3 and array.shape[0] < min(array.shape[1:])
    channels = 1 if array.ndim == 2 else array.shape[0 if first else 2]
    named_classes = re.search("label|mask|seg|class|instance", name, re.IGNORECASE)
    if channels == 3 and not named_classes:
        if array.dtype in (np.uint8, np.uint16):
            return Modality(name, "colour", 3, 1 / np.iinfo(array.dtype).max, first)
        if re.search("rgb|colou?r|im(age|g)", name, re.IGNORECASE) and array.min() >= 0:
            return Modality(name, "colour", 3, 1 if array.max() <= 1 else 1 / 255, first)
    # The nearest pixel never invents a value, so it is the safe guess for whole numbers.
    whole = array.dtype.kind in "biu" and not re.search("depth|disp", name, re.IGNORECASE)
    return Modality(name, "classes" if named_classes or whole else "continuous", channels, 1, first)


def read_npz(path: str) -> Scene:
    """Return all the arrays of the npz file at `path`, by name.

    >>> depth = read_npz("scenes/0.npz")["depth"]
    """
    with reading(path), np.load(path) as archive:
        return dict(archive)


def find_scenes(
    path: PathLike, *, whole: bool = False
) -> tuple[list[str], np.ndarray, list[Modality]]:
    """Return the paths and labels of the npz files at `path`, and modalities guessed from one.

    The guess comes from the first file.

    The guess is printed. Where it is wrong, write the list yourself.

    >>> paths, labels, modalities = find_scenes("scenes")
    """
    paths, labels = labelled(find_files(path, {".npz"}, whole=whole), path, whole)
    modalities = []
    for name, array in read_npz(paths[0]).items():
        is_picture = array.ndim in (2, 3) and array.dtype.kind in "biuf" and array.size
        if is_picture and (modality := _guess(name, array)).channels <= MOST_CHANNELS:
            modalities.append(modality)
        else:
            leave_out(f"{name!r} of each file", "it is not a picture")
    if not modalities:
        raise DataError(f"{paths[0]}: it holds no array of 2 or 3 axes")
    print(f"Channels, in order: {modalities}", file=sys.stderr)
    return paths, labels, modalities


def random_draws(_index: int) -> Sequence[float]:
    """Return six new random numbers. DataLoader seeds torch's RNG differently in each worker."""
    return torch.rand(6).tolist()


def augment(
    scene: Scene, modalities: Sequence[Modality], draws: Sequence[float], out: np.ndarray
) -> None:
    """Crop and resize all squares of `scene` alike, and jitter colour, into float32 `out`."""
    whole = len(scene[modalities[0].name])
    side = int(whole / 2 + whole / 2 * draws[0])
    top, left = (int((whole + 1 - side) * draw) for draw in draws[1:3])
    brightness, contrast, saturation = (0.8 + 0.4 * draw for draw in draws[3:])
    channel = 0
    for modality in modalities:
        planes, channel = out[channel : channel + modality.channels], channel + modality.channels
        part = scene[modality.name][top : top + side, left : left + side]
        method = cv2.INTER_NEAREST if modality.kind == "classes" else cv2.INTER_LINEAR
        crop = cv2.resize(part, out.shape[:0:-1], interpolation=method)
        if modality.kind == "colour":  # all three jitters are linear, so they make one matrix
            mix = saturation * np.eye(3) + (1 - saturation) * GREY
            mix *= contrast * brightness * modality.scale
            matrix = np.column_stack([mix, np.full(3, 0.5 - 0.5 * contrast)])
            colour = cv2.transform(crop.astype(np.float32), matrix)
            np.clip(colour.transpose(2, 0, 1), 0, 1, out=planes)
        else:
            crop = np.atleast_3d(crop).transpose(2, 0, 1)
            np.multiply(crop, np.float32(modality.scale), out=planes, dtype=np.float32)


@dataclass(frozen=True)
class Augmentation:
    """Each of the `modalities` is resized to `stored_side`, and a random crop of that to `side`.

    >>> squares = Augmentation([Modality("depth", "continuous")]).squares(read_npz("scenes/0.npz"))
    """

    modalities: Sequence[Modality]
    stored_side: int = 256
    side: int = 224
    draws: Callable[[int], Sequence[float]] = random_draws
    """This function gives six random numbers, between 0 and 1, for the sample with an index."""

    def squares(self, scene: Scene) -> Scene:
        return {m.name: m.resized(scene[m.name], self.stored_side) for m in self.modalities}


class Scenes(Dataset, ABC):
    """This Dataset gives augmented scenes with their `labels`.

    `cv_threads` lets OpenCV use threads.

    >>> class Flat(Scenes):
    ...     def squares(self, index): return {"depth": np.ones((256, 256), np.float32)}
    >>> x, label = Flat(np.array([7]), augmentation)[0]
    """

    def __init__(
        self, labels: np.ndarray, augmentation: Augmentation, cv_threads: bool = True
    ) -> None:
        self.labels, self.augmentation, self.cv_threads = labels, augmentation, cv_threads
        channels = sum(modality.channels for modality in augmentation.modalities)
        self.example = np.empty((channels, augmentation.side, augmentation.side), np.float32), 0
        self._limit_threads()

    @abstractmethod
    def squares(self, index: int) -> Scene:
        """Return one sample's modalities, each resized to a square of `stored_side`."""

    def _limit_threads(self) -> None:
        if not self.cv_threads and cv2.getNumThreads() > 1:
            cv2.setNumThreads(0)

    def _fill(self, index: int, x: np.ndarray) -> None:
        how = self.augmentation
        augment(self.squares(index), how.modalities, how.draws(index), x)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        self._limit_threads()  # a spawned worker does not inherit the setting
        x = np.empty_like(self.example[0])
        self._fill(index, x)
        return torch.from_numpy(x), self.labels[index]

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        self._fill(index, out[0])
        out[1][...] = self.labels[index]


class NpzScenes(Scenes):
    """This Dataset reads scenes from the npz files at `paths`, and resizes them on every read.

    >>> x, label = NpzScenes(["scenes/0.npz"], np.array([7]), augmentation)[0]
    """

    def __init__(
        self,
        paths: Sequence[str],
        labels: np.ndarray,
        augmentation: Augmentation,
        cv_threads: bool = True,
    ) -> None:
        super().__init__(labels, augmentation, cv_threads)
        self.paths = paths

    def squares(self, index: int) -> Scene:
        with reading(self.paths[index]), np.load(self.paths[index]) as archive:
            return self.augmentation.squares(archive)


class PackedScenes(Scenes):
    """This Dataset resizes the npz files' modalities once, each into a packed file in `cache_dir`.

    >>> x, label = PackedScenes(["scenes/0.npz"], np.array([7]), augmentation, "cache")[0]
    """

    def __init__(
        self,
        paths: Sequence[str],
        labels: np.ndarray,
        augmentation: Augmentation,
        cache_dir: PathLike,
        cv_threads: bool = True,
    ) -> None:
        super().__init__(labels, augmentation, cv_threads)
        side = augmentation.stored_side

        def pack(number: int, modality: Modality) -> PackedArrays:
            def convert(path: str) -> np.ndarray:
                with np.load(path) as archive:
                    return modality.resized(archive[modality.name], side)

            place = cache_path(cache_dir, f"modality{number}", paths)
            return PackedArrays.cached(place, paths, convert)

        self.packs = {m.name: pack(n, m) for n, m in enumerate(augmentation.modalities)}

    def squares(self, index: int) -> Scene:
        return {name: pack[index] for name, pack in self.packs.items()}
