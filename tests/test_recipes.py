"""The printed scripts, on files that the suite did not generate."""

import ast
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import users_files
from support import ROOT, cli, lacks_ffmpeg, sets

from loaderbench import workloads
from loaderbench.contract import Settings
from loaderbench.kit import images
from loaderbench.recipes.script import script
from loaderbench.suite import catalog
from loaderbench.system import nvml

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts' server forks")
MEAN, STD = (np.reshape(values, (3, 1, 1)) for values in (images.MEAN, images.STD))
FILES = {
    "metadata": ["lines"],
    "ranks": ["lines"],
    "arrays": ["arrays"],
    "records": ["arrays"],
    "text": ["tables"],
    "rows": ["table_of_rows"],
    "images": ["images"],
    "train-images": ["maps"],
    "tokens": ["corpus"],
    "clips": ["sounds", "videos"],
    "patches": ["volumes"],
    "remote": ["images"],
    "multimodal": ["scenes"],
    "engines": ["images", "arrays"],
    "training": ["arrays"],
    "drop-in": ["arrays"],
    "transfer": ["raw_images"],
}
EVERY = [(w, name) for w in workloads.discover() for name in catalog.strategies(w)]
ONLY_ON_A_GPU = {"pin-in-loop", "pinned-ring", "pinned-dataset", "side-stream", "bare-copy"}
SPAWNED = {"lance", "grain-processes"}
EXCEPTIONS = {
    ("arrays", "dali-numpy"): ["plain_arrays"],
    ("engines", "dali"): ["images", "plain_arrays"],
    ("engines", "spdl-io"): ["images"],
    ("engines", "grain-processes"): ["arrays"],
    ("clips", "soundfile"): ["sounds"],
    ("engines", "ray-data"): [],  # it starts a cluster, so it has a test of its own
}
CASES = [(*pair, files) for pair in EVERY for files in EXCEPTIONS.get(pair, FILES[pair[0]])]


@pytest.fixture(scope="session")
def server():
    command = [sys.executable, ROOT / "tests/recipe_server.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as one:
        yield one


@pytest.fixture(scope="session")
def data_set(tmp_path_factory):
    made = {}

    def get(kind):
        if kind not in made:
            made[kind] = getattr(users_files, kind)(tmp_path_factory.mktemp("my data"))
        return made[kind]

    return get


def save(workload, name, **settings):
    strategy = catalog.strategies(workload)[name]
    if reason := strategy.missing().replace(catalog.NO_GPU, "") or lacks_ffmpeg(strategy):
        assert not os.environ.get("CI"), "CI installs every peer"
        pytest.skip(reason)
    chosen = Settings(**{"workers": 2, "batch_size": 4, **settings})
    Path("pasted.py").write_text(script(workloads.get(workload), strategy, chosen), "utf-8")
    return strategy


def python(*arguments, code=0):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == code, done.stderr
    return done


def assert_same_samples(batches, expected, tolerance):
    got = [(int(n), one) for x, label in batches for n, one in zip(label, x, strict=True)]
    assert {(x.dtype, label.dtype) for x, label in batches} == {(np.dtype("f4"), np.dtype("i8"))}
    assert len(got) == len(expected)
    for label, values in expected:
        candidates = [x for n, x in got if n == label and np.array_equal(x != x, values != values)]
        assert min(np.nanmean(np.abs(x - values)) for x in candidates) <= tolerance


def assert_scenes_stay_aligned(batches, expected):
    """Returns each sample's values, by its id."""
    by_id = {}
    for x, label in batches:
        for (thermal, *photo, mask), number in zip(x, label, strict=True):
            assert (int(number), mask.max()) in expected
            assert set(np.unique(mask)) <= {0, mask.max()}
            assert np.mean((mask > 0) == (thermal > 0.5)) > 0.97
            assert (len(photo), 0 <= np.min(photo) < np.max(photo) <= 1) == (3, True)
            by_id[mask.max()] = np.stack([thermal, *photo])
    assert len(by_id) == len(expected)
    return by_id


def crops_of_maps(batches, expected):
    """The left and right edges of each sample's crop, by its number."""
    edges, labels = {}, []
    for x, label in batches:
        for (red, green, blue), one in zip(255 * (x * STD + MEAN), label, strict=True):
            assert green[-1].mean() - green[0].mean() > 40 > np.ptp(green[0])
            labels.append((one, round(blue.mean() / 20)))
            edges[labels[-1][1]] = red[:, 0].mean(), red[:, -1].mean()
    assert sorted(labels) == sorted(expected)
    return np.array([edges[number] for number in sorted(edges)])


def starts_of_windows(batches, expected, step):
    """A window rises by `step` for as long as its recording lasts."""
    windows = [(n, one) for x, label in batches for n, one in zip(label, x, strict=True)]
    found = []
    for label, window in windows:
        levels = window.reshape(len(window), -1).mean(axis=1) / step
        found.append((label, 1 + np.sum(np.abs(np.diff(levels) - 1) < 0.45)))
    assert sorted(found) == sorted(expected)
    return sorted(window[0].mean() for _, window in windows)


@pytest.mark.parametrize(("workload", "name", "files"), CASES)
def test_recipe_reads_a_users_files_rightly(workload, name, files, server, data_set):
    if name in ONLY_ON_A_GPU and not nvml.present():
        pytest.skip("needs a GPU")
    path, expected = data_set(files)
    before = {file: file.stat().st_mtime_ns for file in Path(path).rglob("*")}
    device = "cuda" if name in ONLY_ON_A_GPU else "cpu"
    strategy = save(workload, name, device=device, workers=1 if name in SPAWNED else 2)
    print(json.dumps([os.getcwd(), "pasted", str(path)]), file=server.stdin, flush=True)
    codes = json.loads(server.stdout.readline())
    assert codes == [0, 0], Path("as_program.2").read_text() + Path("two_epochs.2").read_text()
    assert Path("as_program.1").read_text() == f"Read {len(expected)} samples in epoch 1.\n"
    assert {file: file.stat().st_mtime_ns for file in Path(path).rglob("*")} == before

    first, second = pickle.loads(Path("epochs.pkl").read_bytes())
    if "BARE" in strategy.flags:
        return
    if files == "lines":
        assert sorted(line for batch in second for line in batch) == sorted(expected)
    elif files == "maps":
        one, two = (crops_of_maps(epoch, expected) for epoch in (first, second))
        assert np.median(np.abs(one - two)) > 10
        assert {left < right for left, right in [*one, *two]} == {False, True}
    elif files == "corpus":
        got = {n: ids for x, numbers in second for n, ids in zip(numbers, x, strict=True)}
        assert {ids.dtype for ids in got.values()} == {np.dtype("i8")}
        assert np.array_equal([got[n] for n in sorted(got)], [ids for _, ids in expected])
    elif files in ("sounds", "videos"):
        step = 4 if files == "videos" else 2**-18
        assert starts_of_windows(first, expected, step) != starts_of_windows(second, expected, step)
    elif files == "volumes":
        assert [x.tolist() for x, _ in first] != [x.tolist() for x, _ in second]
        from_their_corners = [(x - x[:, :, :1, :1, :1], label) for x, label in second]
        assert_same_samples(from_their_corners, [(n, x[None]) for n, x in expected], 0)
    elif files == "scenes":
        one, two = (assert_scenes_stay_aligned(epoch, expected) for epoch in (first, second))
        assert all(np.abs(one[key] - two[key]).mean() > 1e-3 for key in one)
    else:
        tolerance = {"images": 2.5 / 255 / 0.225, "raw_images": 2.5}.get(files, 0)
        assert_same_samples(first, expected, tolerance)
        assert_same_samples(second, expected, tolerance)


@pytest.mark.parametrize(("workload", "name"), EVERY)
def test_script_is_the_measured_code_on_public_imports(workload, name):
    strategy = catalog.strategies(workload)[name]
    text = script(workloads.get(workload), strategy, Settings(workers=2, batch_size=4))
    top = strategy.path.read_text(encoding="utf-8").partition(catalog.ADAPTER_BEGINS)[0]
    assert top[re.search("^(class|def) ", top, re.MULTILINE).start() :].strip() in text
    imported = re.findall(r"^ *(?:from|import) (\S+)", text, re.MULTILINE)
    assert all(m.startswith("loaderbench.kit") for m in imported if m.startswith(("loaderb", ".")))
    [installed] = re.findall(r"^# pip install (.*)", text, re.MULTILINE)
    libraries = {module.partition(".")[0] for module in imported} - sys.stdlib_module_names
    for module in libraries - {"PIL", "loaderbench", "numpy", "torch"}:
        assert catalog.PACKAGE_OF_MODULE.get(module, module) in installed
    assert ast.unparse(ast.parse(text).body[-1].test) == "__name__ == '__main__'"
    assert ("DistributedSampler" in text and ".set_epoch(" in text) or "world_size=" in text
    assert ("gc.freeze()" in text) == (name != "gc-collect")  # as in its trials


def test_the_command_prints_a_script_that_runs_with_its_settings(data_set):
    options = sets(workers=1, start_method="spawn", batch_size=3, step_ms=5)
    done = cli("recipe", "multimodal", "packed", *options)
    assert done.stderr == "--set step_ms changes nothing in this script.\n"
    assert "num_workers=1," in done.stdout and 'multiprocessing_context="spawn"' in done.stdout
    Path("pasted.py").write_text(done.stdout, "utf-8")
    assert python("pasted.py", data_set("scenes")[0]).stdout == "Read 11 samples in epoch 1.\n"


@pytest.mark.parametrize(
    ("workload", "name", "files", "shares"),
    [
        ("ranks", "shared-per-node", "lines", [5, 5]),  # the sampler repeats one to be even
        ("records", "webdataset", "arrays", [5, 6]),
        ("engines", "spdl", "arrays", [6, 6]),
        ("tokens", "litdata", "corpus", [4, 4]),  # it drops what does not fill a batch on each rank
    ],
)
def test_ranks_share_an_epoch_under_torchrun(workload, name, files, shares, data_set, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    save(workload, name, workers=1)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    shown = python(*launcher, "--nproc-per-node=2", "pasted.py", data_set(files)[0]).stdout
    assert sorted(map(int, re.findall(r"Read (\d+) samples", shown))) == shares


def test_the_ray_recipe_reads_a_users_files(data_set, monkeypatch):
    path, expected = data_set("arrays")
    save("engines", "ray-data", workers=1)
    look = (
        "import pasted, pickle, sys; loader, _ = pasted.open_loader(sys.argv[1]);"
        "pickle.dump([(x.numpy(), n.numpy()) for x, n in loader], open('epoch.pkl', 'wb'))"
    )
    python("-c", look, path)
    assert_same_samples(pickle.loads(Path("epoch.pkl").read_bytes()), expected, 0)


@pytest.mark.parametrize(
    ("workload", "name", "file", "content", "message"),
    [
        ("images", "threaded", "a/cut.jpg", b"\xff\xd8\xff", "cut.jpg: it is not an image"),
        ("images", "pillow", "a/page.jpg", b"<html>", "page.jpg: cannot identify"),
        ("arrays", "threaded", "a/notes.md", b"hello", "a: it holds no usable file"),
        ("metadata", "shared", "a", "café".encode("cp1252"), "a: it is not utf-8-sig text"),
    ],
)
def test_a_bad_file_is_named_without_a_traceback(workload, name, file, content, message):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_bytes(content)
    save(workload, name)
    shown = python("pasted.py", "a", code=1).stderr
    assert (message in shown, "Traceback" in shown) == (True, False), shown


@pytest.mark.parametrize(
    ("workload", "name"),
    [
        ("patches", "reopen"),
        ("arrays", "threaded"),
        ("drop-in", "kit"),
        ("engines", "threaded"),
        ("transfer", "pageable"),
    ],
)
def test_a_script_asks_only_for_what_its_user_can_give(workload, name):
    pair = {"image": np.ones((70, 70, 70), "f4"), "other": np.zeros((70, 70, 70), "f4")}
    Path("data").mkdir()
    if workload == "patches":
        with pytest.importorskip("h5py").File("data/a.h5", "w") as file:
            file.update(pair)
    else:
        np.savez("data/a.npz", **pair)
    save(workload, name)
    shown = python("pasted.py", "data", code=1).stderr
    assert "--" not in shown and "`key='NAME'`" in shown
    [finder] = re.findall(r"into the call of (\w+) in this script", shown)
    text = Path("pasted.py").read_text("utf-8")
    assert f"= {finder}(path" in text
    Path("pasted.py").write_text(re.sub("key( ?)= ?None", r"key\1=\1'image'", text), "utf-8")
    assert python("pasted.py", "data").stdout.startswith("Read ")


def test_spdl_does_not_pass_over_a_damaged_file(server):
    Path("photos").mkdir()
    Path("photos/cut.jpg").write_bytes(b"\xff\xd8\xff")
    save("engines", "spdl")
    print(json.dumps([os.getcwd(), "pasted", "photos"]), file=server.stdin, flush=True)
    assert json.loads(server.stdout.readline()) == [1, 1]
    assert "cut.jpg: it is not an image" in Path("as_program.2").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photos", "pillow"], "no workload 'photos': choose from metadata"),
        (["images", "magic"], "no strategy 'magic': choose from"),
        (["images", "pillow", "--set", "workers=1,2"], "takes one value"),
        (["images", "pillow", "--set", "repeats=2"], "belongs to `loaderbench run`"),
        (["metadata", "sleeps"], "sleeps.py: it has no recipe"),
    ],
)
def test_bad_input(arguments, message, faulty):
    assert message in cli("recipe", *arguments, code=2).stderr
