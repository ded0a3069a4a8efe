"""This module cuts a short random window from each long sound or video file, in each epoch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import soundfile

from loaderbench.kit.draws import Key, window_start
from loaderbench.kit.files.errors import DataError, reading
from loaderbench.kit.files.folders import (
    AUDIO_SUFFIXES,
    VIDEO_SUFFIXES,
    PathLike,
    find_files,
)
from loaderbench.kit.files.labels import labelled

AUDIO_WINDOW, VIDEO_WINDOW, VIDEO_SIZE = 16_000, 16, (112, 112)


def is_video(path: str) -> bool:
    """Return whether `path` has the extension of a video.

    >>> is_video("walk.MOV")
    True
    """
    return path.lower().endswith(tuple(VIDEO_SUFFIXES))


def length_of(path: str) -> int:
    """Return a recording's length in audio samples or video frames, by the file's header."""
    with reading(path):
        if is_video(path):
            with av.open(path) as file:
                if not file.streams.video:
                    raise DataError("it has no video stream")
                stream = file.streams.video[0]
                length = stream.frames or sum(1 for packet in file.demux(stream) if packet.size)
        else:
            length = soundfile.info(path).frames
        if length < 1:
            raise DataError("it is empty")
    return int(length)


@dataclass(frozen=True)
class Recordings:
    """This class holds the sound or video files that `find_recordings` found.

    Sound is mixed to one channel, and frames are resized to `size`.

    >>> path, start = find_recordings("sounds", window=100).place((0, 7))
    """

    paths: Sequence[str]
    labels: np.ndarray
    lengths: np.ndarray
    window: int
    """The window is this long, in audio samples or video frames as the `lengths` are."""
    size: tuple[int, int] = VIDEO_SIZE

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def are_videos(self) -> bool:
        return is_video(self.paths[0])

    def place(self, key: Key) -> tuple[str, int]:
        """Return the path for an `(index, seed)` key, and the start of this epoch's window."""
        index, seed = key
        return self.paths[index], window_start(seed, int(self.lengths[index]), self.window)

    def sound(self, samples: np.ndarray) -> np.ndarray:
        """Return a mono float32 window of samples × channels. A short one ends in silence."""
        samples = samples[: self.window]
        window = np.zeros(self.window, np.float32)
        window[: len(samples)] = samples[:, 0] if samples.shape[1] == 1 else samples.mean(axis=1)
        return window

    def resized(self, frames: Any) -> Any:
        """Resize a T×3×H×W uint8 tensor of `frames` to `size`, with antialiasing."""
        import torch

        return torch.nn.functional.interpolate(frames, self.size, mode="bilinear", antialias=True)

    def film(self, frames: Sequence[np.ndarray]) -> Any:
        """Return a resized uint8 window of H×W×3 `frames`. A short one repeats its last frame."""
        import torch

        if not len(frames):
            raise DataError("it ends before its header says")
        kept = [frames[min(number, len(frames) - 1)] for number in range(self.window)]
        return self.resized(torch.from_numpy(np.stack(kept)).permute(0, 3, 1, 2))


def upright_pixels(frame: Any) -> np.ndarray:
    """Return a PyAV `frame` as H×W×3 uint8, rotated as a phone's video asks.

    >>> pixels = upright_pixels(next(video.decode(video=0)))
    """
    return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))


def timestamp_before(stream: Any, frame: int) -> int:
    """Return the time half a frame before frame number `frame`, in the time base of `stream`.

    >>> video.seek(timestamp_before(stream := video.streams[0], 2), stream=stream)
    """
    rate = stream.average_rate or stream.guessed_rate
    return (stream.start_time or 0) + int((frame - 0.5) / rate / stream.time_base)


def frames_from(frames: Iterable[Any], timestamp: int) -> Iterator[Any]:
    """Yield the `frames` from this `timestamp` on, or else the last one.

    >>> later = list(frames_from(video.decode(video=0), 1000))
    """
    last = None
    for frame in frames:
        if frame.pts >= timestamp:
            timestamp, last = -(2**63), None
            yield frame
        else:
            last = frame
    if last is not None:
        yield last


def find_recordings(
    path: PathLike, window: int | None = None, *, whole: bool = False
) -> Recordings:
    """Return the videos at `path`, or its sound files if there are more.

    `whole` is as for `find_files`.

    >>> find_recordings("sounds", window=100).lengths.tolist()
    [800]
    """
    found = find_files(path, AUDIO_SUFFIXES | VIDEO_SUFFIXES, whole=whole)
    are_videos = 2 * sum(map(is_video, found)) >= len(found)
    paths, labels = labelled([file for file in found if is_video(file) == are_videos], path, whole)
    lengths = np.array([length_of(file) for file in paths])
    return Recordings(
        paths, labels, lengths, window or (VIDEO_WINDOW if are_videos else AUDIO_WINDOW)
    )
