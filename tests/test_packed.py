"""The kit's PackedArrays."""

import os
import pickle
import subprocess
import sys
import types
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from loaderbench.kit import DataError, PackedArrays, PackError, pack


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


def pack_id(path):
    with suppress(FileNotFoundError, PackError):
        return pickle.dumps(PackedArrays(path))
    return None


def packed_anew(sources, path="data/all", **options):
    before = pack_id(path)
    packed = PackedArrays.cached(path, sources, np.load, **options)
    assert [array[0] for array in packed] == [np.load(source)[0] for source in sources]
    return pack_id(path) != before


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


SCRIPT = """
import functools, sys, threading
import numpy as np, helpers
from loaderbench.kit import PackedArrays

SCALE, KINDS = {scale}, {{"a", "b", "c", None}}

class Options:
    rank, shift, lock = {rank}, {shift}, threading.Lock()

    def __init__(self):
        self.power = np.array([{power}])

    @property
    def exponent(self):
        return self.power

@functools.lru_cache
def sign():
    return {sign}

def make(offset, options):
    def convert(path, factor={factor}, *, extra):
        with options.lock:
            x = np.load(path)[:1] * SCALE * factor * sign() + options.shift + offset + len(KINDS)
        return helpers.finish(x + extra) ** Options().exponent
    return functools.partial(convert, extra={extra})

print(PackedArrays.cached("all", ["data/2.npy"], make({offset}, Options()))[0])
"""


def test_it_packs_again_when_the_conversion_or_anything_that_it_uses_changes(sources):
    values = dict.fromkeys(["scale", "shift", "power", "sign", "factor", "extra", "offset"], 1)
    values |= {"rank": 0, "helper": 1}

    def output():
        Path("helpers.py").write_text(f"def finish(x): return x + {values['helper']}")
        command = [sys.executable, "-B", "-c", SCRIPT.format(**values)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    seen = [output()]
    first = pack_id("all")
    values["rank"] = 1
    assert [*seen, output()] == ["[10]\n"] * 2 and pack_id("all") == first
    for name in values.keys() - {"rank"}:
        values[name] = 2
        seen.append(output())
    assert len(set(seen)) == 9


def test_what_the_conversion_does_not_read_or_changes_itself_keeps_the_pack(sources):
    arguments, calls = types.SimpleNamespace(rank=0, scale=2), 0

    def convert(path):
        nonlocal calls
        calls += 1
        return np.load(path) * arguments.scale

    packs = []
    for arguments.rank, arguments.scale in [(0, 2), (1, 2), (1, 3)]:
        assert PackedArrays.cached("all", sources, convert)[1][0] == arguments.scale
        packs.append(pack_id("all"))
    assert packs[0] == packs[1] != packs[2]


def test_a_few_conversions_show_a_changed_side_file(sources):
    calls = []

    def convert(path):
        calls.append(path)
        return np.load(path) * np.loadtxt("scale.txt")

    for scale, most_calls in [(2, 61), (2, 8), (3, 77)]:
        Path("scale.txt").write_text(str(scale))
        calls.clear()
        assert PackedArrays.cached("all", sources * 20, convert)[59][0] == 2 * scale
        assert len(calls) == most_calls


def test_a_setting_that_changes_only_one_source_of_many_is_seen(sources):
    many = [sources[0], sources[2], *[sources[0]] * 40]

    def clipped(limit):
        return PackedArrays.cached("all", many, lambda path: np.load(path).clip(0, limit))[1][0]

    assert [clipped(2), clipped(1)] == [2, 1]


def test_a_conversion_that_does_not_repeat_itself_needs_a_recipe(sources):
    random = np.random.default_rng(0)

    def noise(*recipe):
        return PackedArrays.cached("all", sources, lambda _: random.random(2), *recipe)[0].tolist()

    with pytest.raises(DataError, match=r'0\.npy: .*same array each time.*recipe="v1"'):
        noise()
    assert noise("v1") == noise("v1") != noise("v2")


@pytest.mark.parametrize(
    "write",
    [
        lambda array: PackedArrays.write("all", [array])[0],
        lambda array: np.load(pack("all", [array], 1, array.dtype))[0],
    ],
)
def test_what_a_mask_hides_never_becomes_data(write):
    np.testing.assert_array_equal(write(np.ma.masked_equal([1.0, -9999], -9999)), [1, np.nan])
    with pytest.raises(ValueError, match="no NaN for masked values"):
        write(np.ma.masked_equal([1, -9999], -9999))


def test_pack_replaces_only_its_own_files_and_wraps_no_number():
    np.save("mine.npy", np.arange(3))
    Path("notes.txt").write_text("mine")
    for name in ("mine.npy", "notes.txt"):
        before = Path(name).read_bytes()
        with pytest.raises(DataError, match=f"{name}: pack has not written this file"):
            pack(Path(name), [np.ones(2)], 1, "f4")
        assert Path(name).read_bytes() == before
    for value in (1, 2):
        assert np.load(pack(Path("all.npy"), [np.full(1, value)], 1, "u1")).tolist() == [[value]]
    with pytest.raises(ValueError, match="uint8 cannot hold"):
        pack(Path("all.npy"), [np.full(1, 300)], 1, "u1")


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
        "import pickle, time, numpy; from loaderbench.kit import PackedArrays;"
        "convert = lambda path: time.sleep(0.3) or numpy.load(path);"
        "print(pickle.dumps(PackedArrays.cached('data/all', ['data/2.npy'], convert)))"
    )
    runs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "abc"]
    shown = {run.communicate()[0].decode().strip() for run in runs}
    assert shown == {str(pack_id("data/all"))}


def test_format_1_opens():
    """These bytes are what users have on disk, so they never change."""
    description = b'{"dtype": "<i2", "count": 2, "shape": [1], "fingerprint": "", "table": 72}'
    head = b"LBPACKED" + np.array([1, 104, len(description), 0, 0, 0, 0], "<u8").tobytes()
    body = np.array([5, 6, 7, 0], "<i2").tobytes() + np.array([64, 1, 66, 2], "<i8").tobytes()
    Path("old").write_bytes(head + body + description)
    assert [array.tolist() for array in PackedArrays("old")] == [[5], [6, 7]]
