import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.kit import SharedList, pack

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
