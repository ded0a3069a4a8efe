"""The kit's PackedArrays."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from loaderbench.kit import PackedArrays, PackError


@st.composite
def array_lists(draw):
    dtype, axes = draw(st.sampled_from(["u1", "f2", ">i4", "c8", "?"])), draw(st.integers(0, 3))
    shapes = npst.array_shapes(min_dims=axes, max_dims=axes, min_side=0, max_side=3)
    return draw(st.lists(npst.arrays(dtype, draw(shapes) if draw(st.booleans()) else shapes)))


@given(array_lists())
def test_it_gives_back_what_was_written(arrays):
    packed = pickle.loads(pickle.dumps(PackedArrays.write("all", iter(arrays))))
    assert len(packed) == len(arrays)
    for got, wanted in zip(packed, arrays, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
        assert not got.flags.writeable
    if arrays:
        np.testing.assert_array_equal(packed.take([-1, -1]), np.stack([arrays[-1]] * 2))


@pytest.fixture
def sources(empty_folder):
    Path("data").mkdir()
    for n in range(3):
        np.save(f"data/{n}.npy", np.full(1000, n))
    return sorted(Path("data").iterdir())


def packed_anew(sources, path="data/all", **options):
    calls = []
    packed = PackedArrays.cached(path, sources, lambda p: calls.append(p) or np.load(p), **options)
    assert [array[0] for array in packed] == [np.load(source)[0] for source in sources]
    return bool(calls)


def test_it_packs_again_only_after_a_change(sources):
    assert [packed_anew(sources), packed_anew(sources)] == [True, False]
    held = pickle.dumps(PackedArrays("data/all"))
    assert len(held) < 1000
    Path("data").rename("moved")
    assert not packed_anew([Path("moved", source.name) for source in sources], "moved/all")
    Path("moved").rename("data")
    np.save(sources[1], np.full(1000, 7))
    os.utime(sources[1], (1, 1))
    assert packed_anew(sources)
    with pytest.raises(PackError, match="packed again while in use"):
        pickle.loads(held)
    assert packed_anew(sources[::-1])
    assert packed_anew(sources[::-1], recipe="other")
    os.truncate("data/all", 5000)
    with pytest.raises(PackError, match="all: it is truncated"):
        PackedArrays("data/all")
    assert packed_anew(sources[::-1], recipe="other")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"my thesis", "not a file of packed arrays"), (b"LBPACKED\x09", "format 9 is newer")],
)
def test_a_foreign_or_newer_file_is_never_overwritten(sources, content, message):
    Path("data/all").write_bytes(content)
    with pytest.raises(PackError, match=f"all: .*{message}"):
        packed_anew(sources)
    assert Path("data/all").read_bytes() == content


def test_a_failure_or_a_kill_leaves_the_old_pack(sources):
    packed_anew(sources[:1])
    with pytest.raises(PackError, match=r"0\.npy: ZeroDivisionError"):
        PackedArrays.cached("data/all", sources, lambda path: 1 / 0)
    script = (
        "import os; from loaderbench.kit import PackedArrays;"
        "PackedArrays.cached('data/all', ['data/2.npy'], lambda _: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert not packed_anew(sources[:1])
    assert list(Path("data").glob(".*.tmp"))
    assert packed_anew(sources)
    assert not list(Path("data").glob(".*.tmp"))


def test_of_several_processes_one_packs(sources):
    script = (
        "import time, numpy; from loaderbench.kit import PackedArrays;"
        "convert = lambda path: print('packing') or time.sleep(0.5) or numpy.load(path);"
        "print(PackedArrays.cached('data/all', ['data/2.npy'], convert)[0][0])"
    )
    runs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "abc"]
    assert sorted(run.communicate()[0] for run in runs) == [b"2\n", b"2\n", b"packing\n2\n"]


def test_format_1_opens():
    """These bytes are what users have on disk, so they never change."""
    description = b'{"dtype": "<i2", "count": 2, "shape": [1], "fingerprint": "", "table": 72}'
    head = b"LBPACKED" + np.array([1, 104, len(description), 0, 0, 0, 0], "<u8").tobytes()
    body = np.array([5, 6, 7, 0], "<i2").tobytes() + np.array([64, 1, 66, 2], "<i8").tobytes()
    Path("old").write_bytes(head + body + description)
    assert [array.tolist() for array in PackedArrays("old")] == [[5], [6, 7]]
