"""This change does `ToTensor` and `Normalize` in one buffer, with the same arithmetic."""

import itertools
from typing import Any

import torch

from loaderbench.kit.rewriting.pipeline import (
    Change,
    DoesNotFit,
    Pipeline,
    Step,
    Transform,
    replacement,
)
from loaderbench.kit.rewriting.pixels import Pixels, as_pixels


def _is_to_tensor(step: Step) -> bool:
    if not isinstance(step, Transform):
        return False
    kind = type(step.transform)
    is_timms = (kind.__module__, kind.__name__) == ("timm.data.transforms", "MaybeToTensor")
    return is_timms or step.is_torchvisions("ToTensor")


def normalised(pixels: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    return torch.empty(pixels.shape).copy_(pixels).div_(255).sub_(mean).div_(std)


class JoinNormalize(Change):
    """This change joins `ToTensor` with the `Normalize` that follows it. The values are equal.

    >>> rewritten(photos, JoinNormalize())[0][0].equal(photos[0][0])
    True
    """

    label, order = "join", 10

    def finish(self, pixels: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> Any:
        return normalised(pixels, mean, std)

    def _join(self, pipeline: Pipeline, first: Transform, second: Transform) -> None:
        to_tensor, normalize = first.transform, second.transform
        mean, std = (
            torch.as_tensor(one, dtype=torch.get_default_dtype()).view(-1, 1, 1)
            for one in (normalize.mean, normalize.std)
        )

        def joined(value: Any) -> Any:
            if isinstance(value, Pixels):
                return self.finish(value.tensor, mean, std)
            return normalize(to_tensor(value))

        pipeline.replace(first, replacement(first, "ToTensor as uint8", as_pixels))
        pipeline.replace(second, replacement(second, second.name, joined))

    def apply(self, pipeline: Pipeline) -> None:
        pairs: list[Any] = [
            (first, second)
            for first, second in itertools.pairwise(pipeline.steps)
            if isinstance(second, Transform) and second.is_torchvisions("Normalize")
            if _is_to_tensor(first)
        ]
        if not pairs:
            raise DoesNotFit(f"{type(self).__name__} needs a ToTensor right before a Normalize")
        for first, second in pairs:
            self._join(pipeline, first, second)
