import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from loaderbench.kit import SharedList, borrow_npy, pack
from loaderbench.kit.decode import decode_image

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
import multiprocessing, os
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
    ]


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
