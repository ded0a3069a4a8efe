"""This module compares every value with the reference, on the device that holds the batch.

Only the reference travels, in its own narrow dtype, and one number for each sample comes back.
"""

import numpy as np
import torch

from loaderbench.kit.tensors import to_tensor
from loaderbench.workloads.base import Tolerance

CHUNK_VALUES = 2**22
"""With chunks of this size, each temporary takes 16 MiB of the device at any batch size."""


def _difference(got: torch.Tensor, want: torch.Tensor, relative: float) -> torch.Tensor:
    """Return the absolute difference.

    NaN equals NaN, and is infinitely far from any number.
    """
    difference = (got - want).abs_()
    same = (got == want) | (got.isnan() & want.isnan())
    if relative:
        same |= (difference <= relative * want.abs()) & want.isfinite()
    return difference.nan_to_num_(nan=torch.inf, posinf=torch.inf).masked_fill_(same, 0)


def mean_errors(
    flat: torch.Tensor, reference: np.ndarray, order: np.ndarray, tolerance: Tolerance
) -> np.ndarray:
    """Return each row's mean distance from the row of `reference` that `order` names for it."""
    scale, offset = (
        torch.tensor(values, dtype=torch.float32, device=flat.device).view(-1, 1)
        for values in (tolerance.scale, tolerance.offset)
    )
    rows, errors = max(1, CHUNK_VALUES // flat.shape[1]), []
    for start in range(0, len(flat), rows):
        part = slice(start, start + rows)
        want = to_tensor(reference[order[part]]).to(flat.device).float()
        got = flat[part].reshape(len(want), len(scale), -1) * scale + offset
        errors.append(_difference(got.flatten(1), want, tolerance.relative).mean(dim=1))
    return torch.cat(errors).cpu().numpy()
