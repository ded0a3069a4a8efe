"""This module writes the sound and video files of `clips`.

Every module here is imported to find the workloads, so the optional libraries are imported late.
"""

from pathlib import Path

import numpy as np

from loaderbench.workloads.images import picture

AUDIO_S, SAMPLE_RATE = 60, 16_000
VIDEO_S, FRAME_RATE, WIDTH, HEIGHT = 20, 30, 340, 256
KEY_FRAME_S = 2
"""Key frames are this far apart, as item 1.13 of Apple's HLS authoring specification asks."""


def write_sound(path: Path, random: np.random.Generator) -> None:
    """Write tones that change ten times a second, over noise, as 16-bit FLAC."""
    import soundfile

    pitch, loudness = (
        np.repeat(random.uniform(low, high, 10 * AUDIO_S), SAMPLE_RATE // 10)
        for low, high in ((80.0, 900.0), (0.0, 0.3))
    )
    tone = np.sin(2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE)
    noise = random.normal(0, 0.003, len(tone))
    soundfile.write(path, loudness * tone + noise, SAMPLE_RATE, "PCM_16")


def write_video(path: Path, random: np.random.Generator) -> None:
    """Write a camera's circles over a picture, as H.264 with B-frames at x264's usual quality."""
    import av

    scene = np.asarray(picture(random, 2 * WIDTH, 2 * HEIGHT))
    options = {"preset": "veryfast", "sc_threshold": "0", "g": str(KEY_FRAME_S * FRAME_RATE)}
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", FRAME_RATE, options)
        stream.width, stream.height = WIDTH, HEIGHT
        stream.pix_fmt, stream.thread_count = "yuv420p", 1
        for number in range(VIDEO_S * FRAME_RATE):
            top = round(HEIGHT * (1 + np.sin(number / 37)) / 2)
            left = round(WIDTH * (1 + np.cos(number / 43)) / 2)
            view = np.ascontiguousarray(scene[top : top + HEIGHT, left : left + WIDTH])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(view, format="rgb24")))
        file.mux(stream.encode())
