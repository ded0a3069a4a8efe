"""Each sample is a compressed npz of aligned colour, depth and labels, resized and augmented.

All are resized to 256×256, by area but for the labels. One random crop of that is resized to
224×224, and the colours are jittered. The draws are seeded by the sample's index, so that there is
one correct output. A strategy may store the first resize, but must augment in every epoch.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from loaderbench.workloads import base, images
from loaderbench.workloads.base import ScriptInputs

SHAPE = (5, 224, 224)
SIDES = (640, 480)
REGIONS = 20


def _scene(random: np.random.Generator) -> dict[str, np.ndarray]:
    width, height = (np.array(SIDES) * random.uniform(0.8, 1.2, 2)).astype(int).tolist()
    regions = Image.new("L", (width, height))
    for region in range(1, REGIONS):
        corners = (random.random(2) + random.normal(0, 0.15, (4, 2))) * (width, height)
        ImageDraw.Draw(regions).polygon(corners.ravel().tolist(), fill=region)
    labels = np.asarray(regions)
    millimetres = random.uniform(1000, 8000, REGIONS)[labels] + np.linspace(0, 900, height)[:, None]
    depth = (millimetres + random.normal(0, 8, labels.shape)).astype(np.uint16)
    colour = np.asarray(images.picture(random, width, height)) // 2
    colour += random.integers(128, size=(REGIONS, 3), dtype=np.uint8)[labels]
    return {"colour": colour, "depth": depth, "labels": labels}


def _reference(path: Path, index: int) -> np.ndarray:
    """Return the correct output for one scene.

    It is spelled out in float64, so that it does not lean on the code that the strategies share.
    """
    import cv2

    draws = np.random.default_rng(index).random(6)
    side = int(128 + 128 * draws[0])
    top, left = (int((257 - side) * draw) for draw in draws[1:3])
    brightness, contrast, saturation = 0.8 + 0.4 * draws[3:]

    def view(name: str, first: int, second: int) -> np.ndarray:
        with np.load(path) as scene:
            square = cv2.resize(scene[name], (256, 256), interpolation=first)
        crop = square[top : top + side, left : left + side]
        return cv2.resize(crop, SHAPE[1:], interpolation=second).astype(np.float64)

    colour = view("colour", cv2.INTER_AREA, cv2.INTER_LINEAR) / 255 * brightness
    colour = 0.5 + contrast * (colour - 0.5)
    grey = (colour @ [0.299, 0.587, 0.114])[..., None]
    colour = (grey + saturation * (colour - grey)).clip(0, 1)
    metres = view("depth", cv2.INTER_AREA, cv2.INTER_LINEAR) / 1000
    labels = view("labels", cv2.INTER_NEAREST, cv2.INTER_NEAREST)
    return np.stack([*colour.transpose(2, 0, 1), metres, labels])


def generate(
    folder: Path, _: str, labels: np.ndarray, random: np.random.Generator
) -> base.Manifest:
    paths = list(base.numbered(folder, labels, ".npz"))
    for path in paths:
        np.savez_compressed(folder / path, **_scene(random))  # type: ignore[arg-type]
    samples = (_reference(folder / path, index) for index, path in enumerate(paths))
    base.save_reference(folder, samples, len(paths), np.float32)
    rounding = base.Tolerance(overall=1e-5, per_sample=1e-5)
    return base.Manifest(paths, SHAPE, base.file_bytes(folder, paths), rounding)


SCRIPT = ScriptInputs(
    path_is="a folder of npz files, each with the aligned pictures of one sample",
    imports="from loaderbench.kit.scenes import Augmentation, find_scenes",
    code="paths, labels, modalities = find_scenes(path$options)\n"
    "augmentation = Augmentation(modalities, stored_side=256, side=224)",
    options=("whole",),
)
WORKLOAD = base.Workload(
    name="multimodal",
    version=2,
    variants={
        "": base.Variant(
            "Images with masks or depth",
            base.by_size(256, 512, 4096),
            base.by_size(32, 64, 64),
            4_200_000,
        )
    },
    generate=generate,
    script=SCRIPT,
    baseline="npz-compressed",
    order=50,
)
