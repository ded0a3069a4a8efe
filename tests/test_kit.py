import copyreg
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from loaderbench.kit import PackedArrays, SharedDict, SharedList, borrow_npy, pack
from loaderbench.kit.decode import decode_image
from loaderbench.kit.samples import ArraySamples
from loaderbench.kit.sharing.packed import PackError

items = st.lists(
    st.one_of(st.text(st.characters()), st.binary(), st.dictionaries(st.text(), st.integers()))
)

SHARING = """
import multiprocessing, os, sys
from loaderbench.kit import SharedList

def show(shared):
    [name] = {line.split()[4] for line in open("/proc/self/maps") if "shared-list" in line}
    print(shared[1], f"links={os.fstat(shared._descriptor).st_nlink}", name, flush=True)

if __name__ == "__main__":
    shared = SharedList(["text", {"a": 1}])
    show(shared)
    multiprocessing.get_context(sys.argv[1]).Process(target=show, args=[shared]).start()
"""


@given(items, st.integers(-12, 12), st.slices(12))
def test_shared_list_behaves_like_a_list(plain, index, span):
    shared = SharedList(iter(plain))
    assert (len(shared), list(shared), shared[span]) == (len(plain), plain, plain[span])
    assert pickle.loads(pickle.dumps(shared)) == shared == plain
    assert shared != [*plain, 0]
    assert list(reversed(shared)) == plain[::-1] == shared.take(range(-1, -len(plain) - 1, -1))
    for item in [*plain, "absent"]:
        assert (item in shared, shared.count(item)) == (item in plain, plain.count(item))
    assert [shared.index(item) for item in plain] == [plain.index(item) for item in plain]
    if -len(plain) <= index < len(plain):
        assert shared[np.int64(index)] == plain[index]
    else:
        with pytest.raises(IndexError):
            shared[index]
        with pytest.raises(IndexError):
            shared.take([index])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_map_the_one_copy_which_has_no_name_to_outlive_a_kill(method):
    Path("script.py").write_text(SHARING)
    lines = subprocess.check_output([sys.executable, "script.py", method], text=True).splitlines()
    assert len(lines) == 2
    assert lines[0] == lines[1]
    assert lines[0].startswith("{'a': 1} links=0 ")


@pytest.mark.parametrize("arrays", [[np.ones(3)], [np.ones(3), np.ones(4)]])
def test_a_failed_pack_leaves_the_old_file(arrays):
    path = pack(Path("all.npy"), [np.zeros(2)], 1, "f4")
    with pytest.raises(ValueError):
        pack(path, arrays, 2, "f4")
    assert np.load(path).tolist() == [[0, 0]]
    assert list(Path().iterdir()) == [path]


PER_NODE = """
import ctypes, multiprocessing, os, warnings
import torch.distributed as dist
from loaderbench.kit import SharedList

def rank(number):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", GROUP_RANK=str(number // 2))
    dist.init_process_group("gloo", f"file://{os.getcwd()}/meet", rank=number, world_size=3)
    shared = SharedList.per_node(lambda: [f"made by {number}"])
    try:
        SharedList.per_node(lambda: [1 / (2 - number)])
    except Exception as error:
        os.write(1, f"{number}: {shared[0]}, {error}\\n".encode())
    # The kernel then refuses its descriptors to others, as it does between user namespaces.
    if number == 0:
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE := 4, 0, 0, 0, 0)
    with warnings.catch_warnings(record=True) as caught:
        if os.getuid() == 0:
            os.seteuid(65534)
        shared = SharedList.per_node(lambda: [f"made by {number}"])
    os.write(1, f"then {number}: {shared[0]}, {len(caught)} warning\\n".encode())

for number in range(3):
    multiprocessing.get_context("fork").Process(target=rank, args=[number]).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="one copy per node needs /proc")
def test_each_nodes_first_rank_builds_and_its_failure_reaches_all():
    shown = subprocess.check_output([sys.executable, "-c", PER_NODE], text=True, timeout=120)
    failure = "rank 2 could not make the list: ZeroDivisionError: division by zero"
    assert sorted(shown.splitlines()) == [
        f"0: made by 0, {failure}",
        f"1: made by 0, {failure}",
        "2: made by 2, division by zero",
        "then 0: made by 0, 0 warning",
        "then 1: made by 1, 1 warning",
        "then 2: made by 2, 0 warning",
    ]


@pytest.mark.parametrize("kind", ["list", "uniform", "ragged"])
def test_take_reads_masks_and_indices_as_numpy_does(kind):
    arrays = [np.array([10]), np.array([11] * (2 if kind == "ragged" else 1)), np.array([12])]
    source = SharedList(arrays) if kind == "list" else PackedArrays.write("pack", arrays)
    mask = [True, False, True]
    for selection in (mask, np.array(mask), torch.tensor(mask), iter(mask), torch.tensor([0, -1])):
        assert np.ravel(source.take(selection)).tolist() == [10, 12]
    assert len(source.take([False] * 3)) == len(source.take([])) == 0
    for selection in ([True, False], [0.5], np.array([1.0]), ["1"], [3]):
        with pytest.raises(IndexError):
            source.take(selection)


def test_write_replaces_only_a_pack_or_an_empty_file():
    Path("empty").touch()
    for value in (1, 2):
        assert PackedArrays.write("empty", [np.array(value)])[0] == value
    newer = bytearray(Path("empty").read_bytes())
    newer[8] = 99
    for content in (b"precious", bytes(newer)):
        Path("mine").write_bytes(content)
        with pytest.raises(PackError, match="mine: "):
            PackedArrays.write("mine", [np.ones(1)])
        assert Path("mine").read_bytes() == content


@pytest.mark.parametrize(
    "item_of",
    [
        lambda table, n: table[n],
        lambda table, n: table[:, n],
        lambda table, n: {"x": (table[n].requires_grad_(),)},
        lambda table, n: torch.nn.Parameter(table[n]),
    ],
)
def test_a_view_is_stored_without_the_rest_of_its_tensor(item_of):
    table = torch.arange(40_000.0).view(200, 200)
    items = [item_of(table, n) for n in range(10)]
    shared = SharedList(items)
    assert len(shared._buffer) < table.nbytes / 5
    torch.testing.assert_close(list(shared), items, rtol=0, atol=0)
    assert repr(shared[1]) == repr(items[1])


atoms = st.none() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
keys = st.recursive(
    atoms, lambda inner: st.tuples(inner, inner) | st.frozensets(inner), max_leaves=4
)


@given(st.dictionaries(keys, st.integers()), keys)
def test_shared_dict_behaves_like_a_dict(plain, other):
    for shared in (SharedDict(plain), pickle.loads(pickle.dumps(SharedDict(plain)))):
        assert list(shared.items()) == list(plain.items())
        assert [shared.get(key) for key in (other, 1.0, *plain)] == [
            plain.get(key) for key in (other, 1.0, *plain)
        ]


@pytest.mark.parametrize("key", ["a", ("a", 1), Path("a"), None])
def test_a_shared_dict_finds_its_keys_in_a_process_with_other_hashes(key):
    look = "import pickle, sys; shared, key = pickle.load(sys.stdin.buffer); print(shared[key])"
    stored = pickle.dumps((SharedDict({"b": 0, key: 7}), key))
    done = subprocess.run([sys.executable, "-c", look], input=stored, capture_output=True)
    assert done.stdout == b"7\n", done.stderr


def test_a_shared_dict_refuses_a_key_that_it_would_lose():
    with pytest.raises(TypeError, match="equals none"):
        SharedDict({object(): 1})


def test_a_checkpoint_holds_a_shared_list_but_cannot_forge_its_buffer(monkeypatch):
    def saved_and_loaded(value):
        torch.save(value, file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), weights_only=True)

    shared = SharedList(["a", b"b", {"c": 1}])
    assert saved_and_loaded({"paths": shared})["paths"] == ["a", b"b", {"c": 1}]
    forged = copyreg.__newobj__, (SharedList,), {"_buffer": b"p"}
    monkeypatch.setattr(SharedList, "__reduce__", lambda _: forged)
    with pytest.raises(pickle.UnpicklingError, match="no other state"):
        saved_and_loaded(shared)


def test_a_jpeg_is_decoded_no_larger_than_needed_and_a_cut_one_is_refused():
    Image.effect_noise((1000, 500), 30).save("grey.jpg")
    assert [decode_image("grey.jpg", side).shape for side in (100, 250, 251)] == [
        (125, 250, 3),
        (250, 500, 3),
        (500, 1000, 3),
    ]
    Path("cut.jpg").write_bytes(Path("grey.jpg").read_bytes()[:5000])
    Path("empty.jpg").touch()
    for name in ("cut.jpg", "empty.jpg"):
        with pytest.raises(ValueError, match=f"{name}: "):
            decode_image(name, 100)


def test_borrowing_refuses_pickles_and_cut_files():
    np.save("objects.npy", np.array([{}]))
    np.save("whole.npy", np.arange(100))
    Path("cut.npy").write_bytes(Path("whole.npy").read_bytes()[:-8])
    Path("empty.npy").touch()
    assert borrow_npy("whole.npy").tolist() == list(range(100))
    for name in ("objects.npy", "cut.npy", "empty.npy"):
        with pytest.raises(ValueError, match=f"{name}: it is truncated, or not"):
            borrow_npy(name)


def test_a_worker_fills_its_narrow_batch_in_shared_memory(tmp_path):
    arrays = np.arange(24, dtype=np.float16).reshape(2, 3, 4)
    paths = [str(tmp_path / f"{number}.npy") for number in range(2)]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    samples = ArraySamples(paths, np.arange(2), (3, 4), np.float16)

    def collate(indices):
        x, _ = samples.narrow_batch(indices)
        return x.is_shared(), x.tolist()

    options = {"num_workers": 1, "collate_fn": collate, "multiprocessing_context": "fork"}
    assert list(torch.utils.data.DataLoader(range(2), 2, **options)) == [(True, arrays.tolist())]
    assert collate([1]) == (False, arrays[1:].tolist())
