"""SPDL's pipeline on threads, with FFmpeg's decoder and filters.

It needs FFmpeg's shared libraries. Its docs are at https://facebookresearch.github.io/spdl/latest/.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from loaderbench.kit import reading
from loaderbench.kit.decode import normalise
from loaderbench.kit.draws import Key, is_flipped, training_crop
from loaderbench.kit.ffmpeg import require_for_spdl, resizing_filters
from loaderbench.kit.images import plain_jpeg
from loaderbench.kit.kept_alive import KeptAlive, NextEpoch, Passes, returning_errors
from loaderbench.kit.tensors import Buffers


def augmented(path: str, seed: int, size: tuple[int, int]) -> torch.Tensor:
    with reading(path):
        packets = spdl.io.demux_image(plain_jpeg(path))
        whole = packets.height, packets.width
        filters = resizing_filters(training_crop(seed, *whole), whole, size)
        if is_flipped(seed):
            filters += ",hflip"
        frame = spdl.io.decode_packets(packets, filter_desc=filters)
        return spdl.io.to_torch(spdl.io.convert_frames(frame)).permute(2, 0, 1)


def make_loader(
    paths: Sequence[str],
    labels: np.ndarray,
    batch_sampler: Iterable[list[Key]],
    workers: int,
    prefetch: int,
    size: tuple[int, int] = (224, 224),
) -> KeptAlive:
    require_for_spdl()
    buffers = Buffers()

    def load(keys: list[Key]) -> tuple[torch.Tensor, torch.Tensor]:
        x = buffers.floats((len(keys), 3, *size))
        for (index, seed), out in zip(keys, x, strict=True):
            normalise(augmented(paths[index], seed, size), out)
        return x, torch.from_numpy(labels[[index for index, _ in keys]])

    def start(passes: Passes) -> NextEpoch:
        # SPDL would otherwise log a failed batch and leave it out.
        pipeline = (
            PipelineBuilder()
            .add_source(passes, continuous=True)
            .pipe(returning_errors(load), concurrency=max(1, workers))
            .add_sink(prefetch)
            .build(num_threads=max(1, workers))
        )
        pipeline.start()
        return pipeline.get_iterator

    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    return KeptAlive(batch_sampler, start)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.seeded import adapt_seeded
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="SPDL with FFmpeg's decoder",
    use_when="You also load video or audio, or stages need different concurrency.",
    avoid_when="Many files are not plain upright JPEGs, which Pillow has to encode again first.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_seeded(ABOUT, make_loader, data, settings)
