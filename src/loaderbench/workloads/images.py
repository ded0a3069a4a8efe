"""Each sample is a JPEG, resized to 224×224 and normalised as in the usual ImageNet recipe."""

import functools
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from loaderbench.kit.files.errors import Ambiguous, BadFile
from loaderbench.kit.files.folders import IMAGE_SUFFIXES
from loaderbench.kit.files.inspection import Inspected, ReadOptions
from loaderbench.kit.images import MEAN, ORIENTATION, STD, unranged_dtype, upright_rgb
from loaderbench.system.limits import usable_cores
from loaderbench.workloads import base
from loaderbench.workloads.base import Manifest, ScriptInputs

SHAPE = (3, 224, 224)
SIDES = {"small": (500, 375), "large": (2000, 1500), "gpu": (500, 375)}
FULL_COLOUR_SHARE = 0.7
"""This share of the generated photos has a high quality and no chroma subsampling.

ImageNet's photos average 110 KB, as most are like that. This was measured on the 1,000 in
github.com/EliSchwartz/imagenet-sample-images.
"""
MOST_PIXELS = 80_000_000
TOLERANCE = base.Tolerance(
    overall=2,
    per_sample=12,
    scale=tuple(255 * std for std in STD),
    offset=tuple(255 * mean for mean in MEAN),
)


def picture(random: np.random.Generator, width: int, height: int) -> Image.Image:
    """Draw coloured shapes under texture at several scales, which compress as photographs do."""
    canvas = Image.fromarray(random.integers(256, size=(3, 4, 3), dtype=np.uint8))
    canvas = canvas.resize((width, height), Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(canvas)
    for _ in range(30):
        corners = (random.random(2) + random.normal(0, 0.12, (4, 2))) * (width, height)
        draw.polygon(corners.ravel().tolist(), fill=tuple(random.integers(256, size=3).tolist()))
    texture = np.zeros((height, width), np.int16)
    for cell, strength in ((1, 9), (3, 9), (12, 14)):
        shape = (height // cell + 1, width // cell + 1)
        noise = Image.fromarray(random.integers(2 * strength + 1, size=shape, dtype=np.uint8))
        texture += np.asarray(noise.resize((width, height), Image.Resampling.BICUBIC))
        texture -= strength
    texture = (texture * np.float32(random.uniform(0.5, 1.5))).astype(np.int16)
    return Image.fromarray((np.asarray(canvas) + texture[..., None]).clip(0, 255).astype(np.uint8))


@functools.cache
def _formats() -> list[str]:
    """Return the formats that Pillow may open here.

    That is not all that it knows, as it hands some, such as PostScript, to other programs.
    """
    known = Image.registered_extensions()
    wanted = {known[suffix] for suffix in IMAGE_SUFFIXES if suffix in known}
    return [name for name in Image.ID if name in wanted]


def _resized(path: str | Path) -> np.ndarray:
    with Image.open(path, formats=_formats()) as image:
        small = upright_rgb(image).resize(SHAPE[1:], Image.Resampling.BILINEAR)
    return np.asarray(small).transpose(2, 0, 1)


def cropped(photo: Image.Image, box: Sequence[int], flipped: bool) -> np.ndarray:
    """Return the correct output for a box of top, left, height and width."""
    top, left, height, width = box
    part = photo.crop((left, top, left + width, top + height))
    pixels = np.asarray(part.resize(SHAPE[1:], Image.Resampling.BILINEAR))
    return (pixels[:, ::-1] if flipped else pixels).transpose(2, 0, 1)


def write_photos(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    def write(path: str, seed: int) -> None:
        own = np.random.default_rng(seed)
        sides = (np.array(SIDES[variant]) * own.uniform(0.8, 1.2, 2)).astype(int).tolist()
        width, height = sides[::-1] if own.random() < 0.25 else sides
        full_colour = own.random() < FULL_COLOUR_SHARE
        quality, subsampling = (
            (95, "4:4:4") if full_colour else (int(own.integers(75, 96)), "4:2:0")
        )
        picture(own, width, height).save(folder / path, quality=quality, subsampling=subsampling)

    paths = list(base.numbered(folder, labels, ".jpg"))
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(write, paths, random.integers(2**63, size=len(paths)).tolist()))
    return Manifest(paths, SHAPE, base.file_bytes(folder, paths), TOLERANCE)


def generate(
    folder: Path, variant: str, labels: np.ndarray, random: np.random.Generator
) -> Manifest:
    manifest = write_photos(folder, variant, labels, random)
    resized = (_resized(folder / path) for path in manifest.paths)
    base.save_reference(folder, resized, len(labels), np.uint8)
    return manifest


def inspect(path: str, _: ReadOptions) -> Inspected:
    too_large = BadFile(f"it declares more than the limit of {MOST_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path, formats=_formats()) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise too_large
                kind = "JPEG" if image.format == "MPO" else image.format
                unranged = unranged_dtype(image)
                rotated = image.getexif().get(ORIENTATION, 1) != 1
                exif = Image.Exif()
                with suppress(SyntaxError):  # a damaged EXIF block spoils no pixel
                    exif.load(image.info.get("exif", b""))
                traits = {
                    f"{kind} files": kind != "JPEG",
                    "CMYK images": image.mode == "CMYK",
                    "16-bit images": image.mode.startswith("I") and not unranged,
                    "signed, 32-bit or float images": bool(unranged),
                    "EXIF-rotated images": rotated,
                    "XMP-rotated images": rotated and kind != "TIFF" and ORIENTATION not in exif,
                }
                upright_rgb(image).load()
    except Ambiguous:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise BadFile("it is not an image of a kind that this Pillow can read") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError) as error:
        if not os.access(path, os.R_OK):
            raise
        raise BadFile(f"it is damaged ({error})") from None
    return Inspected(SHAPE, {trait for trait, present in traits.items() if present})


SCRIPT = ScriptInputs(
    path_is="a folder of images, with a folder for each class if there are classes",
    imports="from loaderbench.kit import find_images",
    code="paths, labels = find_images(path$options)",
    options=("whole",),
)
WORKLOAD = base.Workload(
    name="images",
    version=2,
    variants={
        "small": base.Variant(
            "JPEGs, resized whole",
            base.by_size(256, 1024, 50_000),
            base.by_size(32, 64, 64),
            290_000,
        ),
        "large": base.Variant(
            "Large JPEGs, resized whole",
            base.by_size(128, 512, 4096),
            base.by_size(32, 64, 64),
            2_000_000,
        ),
        "gpu": base.Variant(
            "JPEGs for a GPU",
            base.by_size(4096, 16_384, 65_536),
            base.by_size(64, 256, 256),
            290_000,
        ),
    },
    generate=generate,
    script=SCRIPT,
    baseline="pillow",
    order=40,
    kind=base.Kind("image", IMAGE_SUFFIXES, rank=1),
    reader=base.Reader(
        IMAGE_SUFFIXES,
        inspect,
        lambda path, *_: _resized(path),
        np.uint8,
        TOLERANCE,
        pitfalls={
            "EXIF-rotated images": "it ignores the EXIF rotation, so the photo is not upright",
            "16-bit images": "it clips 16-bit values to white",
            "signed, 32-bit or float images": "it clips their values to the range 0 to 255",
        },
        correction="it turns photos upright, and scales deeper images to 8 bits",
    ),
)
