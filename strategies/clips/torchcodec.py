"""TorchCodec, which seeks by the file's header and decodes only from there.

It needs FFmpeg's shared libraries, and follows
https://meta-pytorch.org/torchcodec/stable/generated_examples/decoding/performance_tips.html.
"""

from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from torchcodec.decoders import AudioDecoder, VideoDecoder, WavDecoder

from loaderbench.kit import MappedBatches, reading
from loaderbench.kit.clips import Recordings
from loaderbench.kit.draws import Key
from loaderbench.kit.ffmpeg import require_for_torchcodec
from loaderbench.kit.tensors import as_floats


def read_sound(recordings: Recordings, path: str, start: int) -> np.ndarray:
    try:
        decoder = WavDecoder(path) if path.lower().endswith(".wav") else AudioDecoder(path)
    except RuntimeError:  # the faster one does not read a compressed wav file
        decoder = AudioDecoder(path)
    rate = decoder.metadata.sample_rate
    window = decoder.get_samples_played_in_range(start / rate, (start + recordings.window) / rate)
    return recordings.sound(window.data.numpy().T)


def read_film(recordings: Recordings, path: str, start: int) -> torch.Tensor:
    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1)
    frames = recordings.resized(decoder[start : start + recordings.window])
    return frames[torch.arange(recordings.window).clamp(max=len(frames) - 1)]


class Windows(Dataset):
    def __init__(self, recordings: Recordings) -> None:
        self.recordings = recordings

    def __len__(self) -> int:
        return len(self.recordings)

    def __getitem__(self, key: Key) -> tuple[Any, int]:
        path, start = self.recordings.place(key)
        with reading(path):
            read = read_film if self.recordings.are_videos else read_sound
            return read(self.recordings, path, start), self.recordings.labels[key[0]]


def make_loader(recordings: Recordings, **options: Any) -> MappedBatches:
    require_for_torchcodec()
    return as_floats(DataLoader(Windows(recordings), **options))


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.clips import adapt_clips
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Seeking with TorchCodec",
    use_when="You want PyTorch's own decoder, or to decode on the GPU later.",
    avoid_when="The frame rate varies, or the files' headers are wrong.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("MP3, Vorbis or Opus files exactly", "AVI files with B-frames exactly")
    return adapt_clips(ABOUT, make_loader, data, settings)
