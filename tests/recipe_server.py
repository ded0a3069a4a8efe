"""Runs saved scripts, each in a fork of this process, so that slow imports happen only once.

A request is a line of JSON: the folder, the script's name, and PATH. The fork first runs the script
as `python SCRIPT PATH` would. A second one imports it, and pickles two epochs of its loader.
"""

import gc
import importlib
import json
import multiprocessing
import os
import pickle
import runpy
import sys
from contextlib import suppress

import numpy as np

SLOW_TO_IMPORT = (
    *("torch", "torchvision", "pandas", "cv2", "datasets", "litdata", "grain", "chardet"),
    *("nvidia.dali.plugin.pytorch", "torchcodec", "webdataset", "loaderbench.kit"),
    *("blosc2", "h5py", "monai.data", "nibabel", "zarr"),
)


def as_program(name, path):
    sys.argv = [os.path.abspath(f"{name}.py"), path]
    runpy.run_path(sys.argv[0], run_name="__main__")


def two_epochs(name, path):
    loader, _ = importlib.import_module(name).open_loader(path)
    epochs = [
        [[part if isinstance(part, str) else np.array(part) for part in batch] for batch in loader]
        for _ in range(2)
    ]
    with open("epochs.pkl", "wb") as file:
        pickle.dump(epochs, file)


def in_folder(folder, work, *arguments):
    os.chdir(folder)
    sys.path[0] = folder
    for number in (1, 2):
        os.dup2(os.open(f"{work.__name__}.{number}", os.O_WRONLY | os.O_CREAT), number)
    multiprocessing.set_start_method(None, force=True)
    work(*arguments)


def serve():
    for name in SLOW_TO_IMPORT:
        with suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        folder, *arguments = json.loads(line)
        codes = []
        for work in (as_program, two_epochs):
            fork = multiprocessing.get_context("fork").Process(
                target=in_folder, args=(folder, work, *arguments)
            )
            fork.start()
            fork.join(120)
            fork.kill()
            codes.append(fork.exitcode)
        print(json.dumps(codes), flush=True)


if __name__ == "__main__":  # a spawned worker imports this file too
    serve()
