"""This change resizes uint8 tensors in place of Pillow images."""

from collections.abc import Callable
from typing import Any

import torch
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.v2 import functional

from loaderbench.kit.draws import Box
from loaderbench.kit.rewriting.pipeline import (
    Change,
    DoesNotFit,
    Pipeline,
    Step,
    Transform,
    replacement,
)
from loaderbench.kit.rewriting.pixels import Pixels, as_image, as_pixels

EQUAL_ON_TENSORS = "RandomHorizontalFlip", "RandomVerticalFlip", "CenterCrop"


def box_of(crop: Any, height: int, width: int) -> Box:
    """Draw the box that a `RandomResizedCrop` would, from the same random numbers."""
    shaped = torch.empty(1, 1, 1).expand(1, height, width)
    top, left, rows, columns = RandomResizedCrop.get_params(shaped, crop.scale, crop.ratio)
    return top, left, rows, columns


def resized(pixels: torch.Tensor, transform: Any) -> Pixels:
    """Resize as `transform` does a Pillow image, which is always with antialiasing."""
    # torch's fast kernel takes only the layout in which a pixel's channels lie together.
    dense = pixels.permute(1, 2, 0).contiguous().permute(2, 0, 1)
    size, most = transform.size, getattr(transform, "max_size", None)
    return Pixels(functional.resize(dense, size, transform.interpolation, most, antialias=True))


def is_resize(step: Step) -> bool:
    if not (isinstance(step, Transform) and step.is_torchvisions("Resize", "RandomResizedCrop")):
        return False
    mode = step.transform.interpolation
    return getattr(mode, "value", mode) in ("bilinear", "bicubic")


def _resizing(transform: Any) -> Callable[[Any], Any]:
    def resize(value: Any) -> Any:
        if not isinstance(value, Pixels):
            return transform(value)
        pixels = value.tensor
        if hasattr(transform, "scale"):
            top, left, rows, columns = box_of(transform, *pixels.shape[1:])
            pixels = pixels[:, top : top + rows, left : left + columns]
        return resized(pixels, transform)

    return resize


def _on_tensors(transform: Any) -> Callable[[Any], Any]:
    return lambda one: Pixels(transform(one.tensor)) if isinstance(one, Pixels) else transform(one)


class ResizeTensors(Change):
    """This change does `Resize` and `RandomResizedCrop` with torch's kernel for uint8.

    The crops are the same, and the values differ from Pillow's by rounding.

    >>> x, label = rewritten(photos, JoinNormalize(), ResizeTensors())[0]
    """

    label, order, rounds = "tensors", 20, True

    def _rewrite(self, pipeline: Pipeline, step: Transform) -> None:
        steps = pipeline.steps
        last: Step = replacement(step, step.name, _resizing(step.transform))
        pipeline.replace(step, replacement(step, "The picture as uint8", as_pixels), last)
        for later in steps[steps.index(last) + 1 :]:
            if getattr(later, "function", None) is as_pixels:
                return
            if not (isinstance(later, Transform) and later.is_torchvisions(*EQUAL_ON_TENSORS)):
                break
            last = replacement(later, later.name, _on_tensors(later.transform))
            pipeline.replace(later, last)
        pipeline.replace(last, last, replacement(step, "The picture for Pillow", as_image))

    def apply(self, pipeline: Pipeline) -> None:
        resizes: list[Any] = list(filter(is_resize, pipeline.steps))
        if not resizes:
            raise DoesNotFit(f"{type(self).__name__} needs a Resize or a RandomResizedCrop")
        for step in resizes:
            self._rewrite(pipeline, step)
