"""The resize and the augmentation that every strategy shares, and a data set around them."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
import torch

from loaderbench.contract import Data, Sample, Settings

MODALITIES = ("colour", "depth", "labels")
GREY = np.array([0.299, 0.587, 0.114])
Scene = Mapping[str, np.ndarray]


def read_npz(path: str) -> Scene:
    with np.load(path) as archive:
        return dict(archive)


def resized(name: str, array: np.ndarray) -> np.ndarray:
    method = cv2.INTER_NEAREST if name == "labels" else cv2.INTER_AREA
    return cv2.resize(array, (256, 256), interpolation=method)


def augment(scene: Scene, seed: int, out: np.ndarray) -> None:
    """One random resized crop for all modalities, and colour jitter, into 5×224×224 float32."""
    draws = np.random.default_rng(seed).random(6).tolist()
    side = int(128 + 128 * draws[0])
    top, left = (int((257 - side) * draw) for draw in draws[1:3])
    brightness, contrast, saturation = (0.8 + 0.4 * draw for draw in draws[3:])

    def crop(name: str, method: int) -> np.ndarray:
        part = scene[name][top : top + side, left : left + side]
        return cv2.resize(part, (224, 224), interpolation=method)

    # All three jitters are linear, so they make one matrix.
    mix = (saturation * np.eye(3) + (1 - saturation) * GREY) * (contrast * brightness / 255)
    matrix = np.column_stack([mix, np.full(3, 0.5 - 0.5 * contrast)])
    colour = cv2.transform(crop("colour", cv2.INTER_LINEAR).astype(np.float32), matrix)
    np.clip(colour.transpose(2, 0, 1), 0, 1, out=out[:3])
    np.multiply(crop("depth", cv2.INTER_LINEAR), np.float32(0.001), out=out[3], dtype=np.float32)
    out[4] = crop("labels", cv2.INTER_NEAREST)


def set_cv_threads(settings: Settings) -> None:
    """It is called for each sample, as a spawned worker does not inherit the setting."""
    if not settings.cv_threads and cv2.getNumThreads() > 1:
        cv2.setNumThreads(0)


class Scenes:
    def __init__(
        self, data: Data, settings: Settings, paths: list[str], read: Callable[[str], Scene]
    ) -> None:
        self.data, self.settings, self.paths, self.read = data, settings, paths, read

    def __len__(self) -> int:
        return len(self.paths)

    def scene(self, index: int) -> Scene:
        return {name: resized(name, array) for name, array in self.read(self.paths[index]).items()}

    def __getitem__(self, index: int) -> Sample:
        set_cv_threads(self.settings)
        x = np.empty(self.data.shape, np.float32)
        augment(self.scene(index), index, x)
        return torch.from_numpy(x), self.data.labels[index], index
