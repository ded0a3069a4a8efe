"""The kit's public names, the examples in their docstrings, and the private names that it uses."""

import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from support import ROOT

from loaderbench import kit, workloads
from loaderbench.kit.parsers import parse_loadtxt
from loaderbench.kit.patch_dataset import Patches
from loaderbench.kit.patches import find_volumes
from loaderbench.kit.row_files import find_rows
from loaderbench.kit.scenes import Augmentation, Modality

pytestmark = pytest.mark.filterwarnings("ignore")


def public_names():
    """Those that the kit exports, that a recipe imports, or that its page names."""
    texts = [path.read_text("utf-8") for path in ROOT.glob("strategies/*/*.py")]
    texts += [one.script.imports for one in workloads.discover().values() if one.script]
    imports = re.findall(r"from loaderbench\.kit\.(\S+) import (\([^)]*|.*)", "\n".join(texts))
    names = {(m, n) for m, found in imports for n in re.findall(r"(?<!as )\b\w+", found)}
    page = re.findall(r"`(\w+)\.(\w+)[(`]", (ROOT / "docs/kit.md").read_text("utf-8"))
    names |= {(m, n) for m, n in page if Path(kit.__file__).with_name(f"{m}.py").exists()}
    names |= {("", name) for name in [*kit.__all__, *kit.NEED_TORCH]} | {("threads", "SampleError")}
    aliases = {"as", "Box", "Key", "NextEpoch", "Photo", "Scene", "Stored"}
    return sorted((m, n) for m, n in names if n not in aliases and not n.isupper())


def files_for(example):
    for number in range(4):
        Path(f"photos/{number // 2}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 48)).save(f"photos/{number // 2}/{number}.jpg")
        for folder in ("arrays", "readings", "scenes", "sounds"):
            Path(folder).mkdir(exist_ok=True)
        np.save(f"arrays/{number}.npy", np.ones((2, 3), np.float32))
        Path(f"readings/{number}.csv").write_text("x,y,z\n1,2,3\n4,5,6\n")
    np.save("rows.npy", np.arange(12, dtype=np.float32).reshape(4, 3))
    np.savez("scenes/0.npz", depth=np.ones((8, 8), np.float32))
    pq.write_table(table := pa.table({"n": range(4)}), "rows.parquet")
    Path("notes.txt").write_text("one\ntwo\n")
    Path("ids.jsonl").write_text("[5, 6, 7]\n[8]\n")
    photo, rows = (str(Path(name).absolute()) for name in ("photos/0/0.jpg", "rows.npy"))
    names = {"photo": photo, "rows": rows, "schema": table.schema, "find_rows": find_rows}
    names["augmentation"] = Augmentation([Modality("depth", "continuous")])
    if "rewritten(" in example or "tuned(" in example:
        from torchvision import datasets, transforms

        names |= {name: getattr(kit, name) for name in kit.NEED_TORCH}
        first = {"photos": transforms.Resize(8), "cropped_photos": transforms.RandomResizedCrop(8)}
        for name, step in first.items():
            steps = [step, transforms.ToTensor(), transforms.Normalize([0.5], [0.2])]
            names[name] = datasets.ImageFolder("photos", transforms.Compose(steps))
    if "sounds" in example:
        pytest.importorskip("soundfile").write("sounds/a.wav", np.zeros(800), 8000)
    if "scans" in example:
        Path("scans").mkdir()
        with pytest.importorskip("h5py").File("scans/a.h5", "w") as file:
            for name in ("image", "mask"):
                file.create_dataset(name, data=np.arange(512).reshape(8, 8, 8), compression="gzip")
        names |= {"scans": find_volumes("scans", "image", 4), "Patches": Patches}
    if "video" in example:
        av = pytest.importorskip("av")
        with av.open("a.mp4", "w") as file:
            stream = file.add_stream("libx264", 25, width=16, height=16)
            file.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode()])
        names["video"] = av.open("a.mp4")
    if "on_cpu" in example:
        from loaderbench.kit.dali import pipeline_options, reader_options

        names["on_cpu"] = pipeline_options(1, 1, 1, "cpu")
        names["photos"] = reader_options(0, 1) | {"files": [photo]}
    return names


@pytest.mark.parametrize(("module", "name"), public_names())
def test_a_public_name_has_an_example_that_runs(module, name):
    assert "." not in module, "recipes import from the top of the kit"
    home = pytest.importorskip(f"loaderbench.kit.{module}".rstrip("."))
    found = getattr(home, name)
    assert not module or found.__module__ == home.__name__
    text = inspect.cleandoc(vars(found).get("__doc__") or found.__doc__)
    names = {"np": np, "torch": torch, "Path": Path, "shutil": shutil, "Image": Image}
    names |= {"DataLoader": torch.utils.data.DataLoader, "parse_loadtxt": parse_loadtxt}
    names |= vars(kit) | vars(inspect.getmodule(found)) | files_for(text)
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.IGNORE_EXCEPTION_DETAIL).run(example)
    assert (failed, tried > 0) == (0, True)


def test_the_private_names_of_torch_and_pandas_are_where_we_look_for_them():
    ours = importlib.import_module("loaderbench.kit.loading.private")
    agents = importlib.import_module("loaderbench.doctor.agent.private")
    data, tensor = torch.utils.data, torch.ones(2, requires_grad=True)
    loader = data.DataLoader(range(2), num_workers=1, persistent_workers=True)
    batches = iter(loader)
    checks = {
        "the iterator's class": lambda: (
            isinstance(batches, ours.Iterator)
            and (ours.Iterator.__module__, ours.Iterator.__name__) == agents.ITERATOR
        ),
        "the kept iterator": lambda: getattr(loader, agents.KEPT_ITERATOR) is batches,
        "the workers": lambda: len(getattr(batches, agents.WORKERS)) == 1,
        "a stream's length": lambda: ours.promised_length(loader) is None,
        "shared storage": lambda: ours.shared_storage(8).is_shared(),
        "the fetchers": lambda: all(kind.fetch for kind in agents.fetchers(data)),
        "a view's base": lambda: getattr(tensor[:1], agents.VIEWED) is tensor,
        "a node's number": lambda: hasattr(tensor.sum().grad_fn, agents.NODE_NUMBER),
        "a module's call": lambda: hasattr(torch.nn.Module, agents.MODULE_CALL),
        "submodules": lambda: agents.SUBMODULES in vars(torch.nn.ReLU()),
        "a frame's arrays": lambda: agents.arrays_of(pd.Series([7]))[0].tolist() == [7],
        "the worker's info": lambda: (
            ours.set_worker_info(7) or agents.worker_info() == data.get_worker_info() == 7
        ),
    }
    try:
        for what, holds in checks.items():
            with kit.reading(f"{what} has moved, so update private.py"):
                assert holds()
    finally:
        ours.set_worker_info(None)
