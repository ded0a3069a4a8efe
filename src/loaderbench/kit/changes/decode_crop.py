"""This change decodes only the part of a JPEG that `RandomResizedCrop` keeps."""

import ast
import copy
import functools
import importlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torchvision
from PIL import Image
from torchvision.datasets import folder

from loaderbench.kit.changes.resize_tensors import ResizeTensors, box_of, is_resize, resized
from loaderbench.kit.codecs import turbojpeg
from loaderbench.kit.draws import Box
from loaderbench.kit.files.errors import reading
from loaderbench.kit.images import open_upright
from loaderbench.kit.rewriting.pipeline import (
    DoesNotFit,
    Pipeline,
    Statement,
    Step,
    Transform,
    needed_by,
    replacement,
)
from loaderbench.kit.rewriting.pixels import Pixels


class _Decode(NamedTuple):
    file: ast.expr
    is_upright: bool = False


def _decode_in(step: Statement, value: ast.expr) -> _Decode | None:
    """Recognise `Image.open(file).convert("RGB")`, and the loaders of torchvision and the kit."""
    match value:
        case ast.Call(
            ast.Attribute(ast.Call(opener, [file], []), "convert"), [ast.Constant("RGB")], []
        ) if step.scope.value_of(opener, step.relies_on) is Image.open:
            return _Decode(file)
        case ast.Call(called, [file], []) if torchvision.get_image_backend() == "PIL":
            loader = step.scope.value_of(called, step.relies_on)
            if any(
                loader is one for one in (folder.pil_loader, folder.default_loader, open_upright)
            ):
                return _Decode(file, is_upright=loader is open_upright)
    return None


def _decoding(steps: list[Step], crop: Transform) -> tuple[Statement, _Decode] | None:
    """Return the statement that decodes a crop's picture, and how it does that.

    There is none if anything but the crop looks at that picture.
    """
    variable, reader = crop.call.variable, steps.index(crop)
    for place in reversed(range(reader)):
        step = steps[place]
        if variable not in step.reads | step.writes:
            continue
        if not (isinstance(step, Statement) and isinstance(step.node, ast.Assign)):
            return None
        [target, *others], value = step.node.targets, step.node.value
        is_used_later = variable in needed_by(steps[reader + 1 :]) - steps[reader].writes
        if others or not isinstance(target, ast.Name) or step.writes != {variable} or is_used_later:
            return None
        if not isinstance(value, ast.Name):
            return (step, decode) if (decode := _decode_in(step, value)) else None
        variable, reader = step.scope.key(value.id), place
    return None


def _crop_as_stored(file: Any, choose: Callable[[int, int], Box]) -> np.ndarray:
    """Decode a box of the pixels as they are stored, since Pillow ignores EXIF rotation too."""
    with reading(str(file)):
        encoded = file.read() if hasattr(file, "read") else Path(file).read_bytes()
        image, pixels = Image.open(io.BytesIO(encoded)), None
        top, left, rows, columns = box = choose(image.height, image.width)
        if image.format == "JPEG" and image.mode in ("L", "RGB"):
            pixels = turbojpeg.decode_region(encoded, image.width, *box)
        if pixels is None:
            return np.array(image.convert("RGB"))[top : top + rows, left : left + columns]
        return pixels


def _cropping(crop: Any, *, is_upright: bool) -> Callable[[Any], Pixels]:
    decode = (
        importlib.import_module("loaderbench.kit.crops").decode_crop
        if is_upright
        else _crop_as_stored
    )
    choose = functools.partial(box_of, crop)
    return lambda file: resized(Pixels.of_array(decode(file, choose)).tensor, crop)


class DecodeCrop(ResizeTensors):
    """This change is `ResizeTensors`, and also decodes no more of a JPEG than its random crop.

    Without libjpeg-turbo 3, and for other formats, Pillow decodes the whole picture.

    >>> x, label = rewritten(cropped_photos, JoinNormalize(), DecodeCrop())[0]
    """

    label = "crop"

    def apply(self, pipeline: Pipeline) -> None:
        crops = (
            step
            for step in pipeline.steps
            if isinstance(step, Transform) and step.is_torchvisions("RandomResizedCrop")
        )
        crop = next(filter(is_resize, crops), None)
        if not crop or not (found := _decoding(pipeline.steps, crop)):
            raise DoesNotFit("DecodeCrop needs a RandomResizedCrop right after Pillow's decode")
        super().apply(pipeline)
        statement, decode = found
        naming_the_file: Any = copy.copy(statement.node)
        naming_the_file.value = decode.file
        pipeline.replace(statement, statement.scope.statement(naming_the_file, ""))
        converting, resizing, *_ = (
            s for s in pipeline.steps if getattr(s, "original", None) is crop
        )
        cropping = _cropping(crop.transform, is_upright=decode.is_upright)
        pipeline.replace(converting)
        pipeline.replace(resizing, replacement(crop, "Decode the crop", cropping))
