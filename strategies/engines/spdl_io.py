"""SPDL's pipeline with its own decoder, which is FFmpeg's, and which scales before going to RGB.

It needs FFmpeg's shared libraries.
"""

from collections.abc import Iterable

import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from loaderbench.kit import DataError, reading
from loaderbench.kit.ffmpeg import require_for_spdl, resizing_filters
from loaderbench.kit.images import plain_jpeg
from loaderbench.kit.kept_alive import KeptAlive, NextEpoch, Passes, returning_errors
from loaderbench.kit.samples import ImageSamples, Samples


def picture(path: str, size: tuple[int, ...]) -> torch.Tensor:
    with reading(path):
        packets = spdl.io.demux_image(plain_jpeg(path))
        whole = packets.height, packets.width
        filters = resizing_filters((0, 0, *whole), whole, size)
        frame = spdl.io.decode_packets(packets, filter_desc=filters)
        return spdl.io.to_torch(spdl.io.convert_frames(frame)).permute(2, 0, 1)


def make_loader(
    samples: Samples, batch_sampler: Iterable[list[int]], workers: int, prefetch: int
) -> KeptAlive:
    if not isinstance(samples, ImageSamples):
        raise DataError(f"{samples.paths[0]}: FFmpeg does not read arrays")
    require_for_spdl()

    def decode(indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        x = samples.floats(len(indices))
        for index, out in zip(indices, x, strict=True):
            samples.convert(picture(samples.paths[index], samples.shape[1:]), out)
        return x, torch.from_numpy(samples.labels[indices])

    def start(passes: Passes) -> NextEpoch:
        # SPDL would otherwise log a failed batch and leave it out.
        pipeline = (
            PipelineBuilder()
            .add_source(passes, continuous=True)
            .pipe(returning_errors(decode), concurrency=max(1, workers))
            .add_sink(prefetch)
            .build(num_threads=max(1, workers))
        )
        pipeline.start()
        return pipeline.get_iterator

    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    return KeptAlive(batch_sampler, start)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.engines import adapt_engine
from loaderbench.contract import About, Data, Loader, Settings, Unsupported

ABOUT = About(
    title="SPDL with FFmpeg's decoder",
    use_when="You also load video or audio.",
    avoid_when="Many files are not plain upright JPEGs, which Pillow has to encode again first.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    if data.paths[0].endswith(".npy"):
        raise Unsupported("FFmpeg does not read npy files")
    return adapt_engine(ABOUT, make_loader, data, settings)
