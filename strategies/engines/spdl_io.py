"""SPDL's pipeline with its own decoder, which is FFmpeg's, and which scales before going to RGB.

It needs FFmpeg's shared libraries. It pays most for video and audio.
"""

import spdl.io
import torch
from spdl.dataloader import DataLoader

from loaderbench.contract import Batch, Data, Loader, Settings, Unsupported

from ._work import Work, shuffled_batches

SCALING = "bilinear+full_chroma_int"
"""Plain bilinear scaling halves the colour resolution, and fails the output check."""


def loader(data: Data, settings: Settings) -> Loader:
    work = Work(data)
    if data.paths[0].endswith(".npy"):
        raise Unsupported("FFmpeg does not read npy files")
    try:
        spdl.io.utils.get_ffmpeg_versions()
    except RuntimeError:
        raise Unsupported("FFmpeg's shared libraries are missing: install ffmpeg") from None
    _, height, width = data.shape
    scale = spdl.io.get_video_filter_desc(
        scale_width=width, scale_height=height, scale_algo=SCALING, scale_mode=None
    )

    def decode(indices: list[int]) -> Batch:
        paths = [data.paths[index] for index in indices]
        buffer = spdl.io.load_image_batch(paths, width=None, height=None, filter_desc=scale)
        x, index = torch.empty(len(paths), *data.shape), torch.tensor(indices)
        for small, out in zip(spdl.io.to_torch(buffer), x, strict=True):
            work.files.convert(small.permute(2, 0, 1), out)
        return x, torch.from_numpy(data.labels)[index], index

    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    return DataLoader(
        shuffled_batches(data, settings),
        preprocessor=decode,
        num_threads=max(1, settings.workers),
        buffer_size=settings.prefetch,
    )
