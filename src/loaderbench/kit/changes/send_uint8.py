"""This change lets a batch travel from its worker as uint8, and normalises it on arrival."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import get_worker_info

from loaderbench.kit.changes.join_normalize import JoinNormalize, normalised
from loaderbench.kit.loading import private


@dataclass
class _Pending:
    """These pixels, of a sample or of a batch, have yet to be normalised."""

    pixels: torch.Tensor
    mean: torch.Tensor
    std: torch.Tensor


class _Travelling(_Pending):
    """This batch becomes its normalised tensor where it is unpickled, in the main process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.pixels, self.mean.tolist(), self.std.tolist())


def _arrived(pixels: torch.Tensor, mean: list[Any], std: list[Any]) -> torch.Tensor:
    return normalised(pixels, torch.tensor(mean), torch.tensor(std))


def _collate(samples: list[_Pending], *, collate_fn_map: Any = None) -> Any:
    pixels = private.collate([one.pixels for one in samples], collate_fn_map=collate_fn_map)
    finish: Any = _Travelling if get_worker_info() else normalised
    return finish(pixels, samples[0].mean, samples[0].std)


private.default_collate_fn_map[_Pending] = _collate


class SendUint8(JoinNormalize):
    """This change sends a quarter of the bytes from each worker. The batches' values are equal.

    A sample is only finished by torch's default collate function.

    >>> [(x, label)] = DataLoader(rewritten(photos, SendUint8()), len(photos))
    >>> x[0].equal(photos[0][0])
    True
    """

    label, needs_default_collate = "uint8", True

    def finish(self, pixels: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> Any:
        return _Pending(pixels, mean, std)
