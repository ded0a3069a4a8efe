"""Each way to read a window of a recording, on the encodings and in the processes that it meets."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import users_files
from support import prepared, runnable

from loaderbench.kit.files.inspection import ReadOptions

soundfile = pytest.importorskip("soundfile")
clips = pytest.importorskip("loaderbench.kit.clips")

WAV_ENCODINGS = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"]
ENCODINGS = [*(("wav", name) for name in WAV_ENCODINGS), ("flac", "PCM_24"), ("m4a", "alac")]

READ_AND_THEN_FORK = """
import gc, os, signal, sys
from pathlib import Path
from support import build, consume

gc.disable()
for strategy in sys.argv[2:]:
    consume(*build("clips", strategy, Path(sys.argv[1]), workers=0), epochs=[False])
    if not os.fork():
        signal.alarm(60)
        gc.collect()
        os._exit(0)
    assert os.wait()[1] == 0, f"a worker cannot free what {strategy} left behind"
"""


def write_sound(samples, suffix, encoding):
    """Returns the file, and the samples that it really holds."""
    path = f"sound.{suffix}"
    if encoding != "alac":
        soundfile.write(path, samples, 16_000, encoding)
        return path, soundfile.read(path, dtype="float32", always_2d=True)[0]
    # FFmpeg decodes ALAC to one array for each channel, and the others to interleaved samples.
    whole_numbers = (samples * 2**15).astype(np.int16)
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    with clips.av.open(path, "w") as file:
        stream = file.add_stream("alac", 16_000, layout=layout, format="s16p")
        frame = clips.av.AudioFrame.from_ndarray(whole_numbers.T.copy(), "s16p", layout)
        frame.sample_rate, frame.pts = 16_000, 0
        file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path, whole_numbers / 2**15


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(("suffix", "encoding"), ENCODINGS)
def test_pyav_gives_the_stored_samples_in_every_encoding(suffix, encoding, channels):
    noise = np.random.default_rng(0).uniform(-0.9, 0.9, (30_000, channels))
    path, stored = write_sound(noise, suffix, encoding)
    recordings = clips.Recordings([path], np.zeros(1), np.array([len(noise)]), window=9_000)
    pyav = importlib.import_module("loaderbench.strategies.clips.pyav")
    window = pyav.read_sound(recordings, path, 12_345)
    np.testing.assert_allclose(window, stored[12_345:21_345].mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("files", ["sounds", "videos"])
def test_a_worker_forked_after_a_read_in_the_main_process_does_not_hang(files, monkeypatch):
    """Garbage that owns threads hangs the forked process that happens to collect it."""
    path, _ = getattr(users_files, files)(Path("mine"))
    folder = prepared("clips", path, ReadOptions(), 100)
    strategies = [name for name in runnable("clips") if files == "sounds" or name != "soundfile"]
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    command = [sys.executable, "-c", READ_AND_THEN_FORK, folder, *strategies]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
