"""This module names the generated scenes' modalities, and seeds their draws by sample index.

Each sample therefore has one correct output.
"""

from collections.abc import Sequence

import numpy as np

from loaderbench.kit.scenes import Augmentation, Modality


def _draws_from_index(index: int) -> Sequence[float]:
    return np.random.default_rng(index).random(6).tolist()


AUGMENTATION = Augmentation(
    [
        Modality("colour", "colour", 3, 1 / 255),
        Modality("depth", "continuous", scale=0.001),
        Modality("labels", "classes"),
    ],
    draws=_draws_from_index,
)
