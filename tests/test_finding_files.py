"""The parts of the kit that take a recipe from a user's PATH to its samples."""

import contextlib
import tracemalloc
import types
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import names_of

from loaderbench.kit import DataError, centre_crop, converted, find_arrays, find_tables, read_lines
from loaderbench.kit.parsers import parse_loadtxt, parse_vectorised
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.folder import TableLayout
from loaderbench.suite import catalog

pytestmark = pytest.mark.filterwarnings("ignore")
line = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))
CONTAINERS = [name for name in catalog.strategies("metadata") if name != "empty"]


def strategy(workload, name):
    return SimpleNamespace(**names_of(workload, name))


@given(st.lists(line, min_size=1).filter(lambda x: x[-1]), st.sampled_from(["\n", "\r\n", "\r"]))
@settings(max_examples=30)
def test_every_container_gives_back_any_lines(lines, ending):
    Path("lines.txt").write_bytes(ending.join(lines).encode())
    for name in CONTAINERS:
        recipe = strategy("metadata", name)
        loader = recipe.make_loader(recipe.Lines(read_lines("lines.txt")), batch_size=3)
        assert [text for batch in loader for text in batch] == lines


@pytest.mark.parametrize("name", ["batched", "numpy"])
def test_short_paths_beside_one_long_line_take_less_room_than_a_list(name):
    def size(container):
        tracemalloc.start()
        held = container(f"{n}.jpg" if n else "x" * 10_000 for n in range(20_000))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(held) == 20_000
        return peak

    assert size(strategy("metadata", name).Lines) < size(list) / 2


def test_another_encoding_is_named_and_then_read():
    Path("lines.txt").write_bytes("café\nthé\n".encode("utf-16-le"))
    with pytest.raises(DataError, match=r"lines\.txt: it is not utf-8-sig text: give"):
        list(read_lines("lines.txt"))
    assert list(read_lines("lines.txt", "utf-16-le")) == ["café", "thé"]


cell = st.one_of(st.integers(0, 999), st.integers(-9, 10**12), st.floats(-99, 99), st.none())


@given(
    table=st.lists(st.lists(cell, min_size=3, max_size=3), min_size=2, max_size=2),
    usual=st.sampled_from([",", ";", "\t"]),
    form=st.sampled_from(["plain", "padded", "quoted", "header", "blank rows", "other", "bom"]),
)
def test_a_file_unlike_the_surveyed_ones_is_still_read_rightly(table, usual, form):
    table[0][1] = table[1][1] = 7  # no row is empty
    mark = {"padded": f"{usual} ", "other": "|"}.get(form, usual)
    spell = '"{}"'.format if form == "quoted" else str
    rows = [mark.join("" if c is None else spell(c) for c in row) for row in table]
    rows = [mark.join("abc"), *rows] if form == "header" else rows
    text = ("\n\n" if form == "blank rows" else "\n").join(rows)
    Path("odd.csv").write_text(text, "utf-8-sig" if form == "bom" else "utf-8")
    layout = TableLayout((2, 3), Dialect(delimiter=usual, dtype="float64"))
    modules = [strategy("text", name) for name in catalog.strategies("text")]
    for parse in [parse_vectorised, *(m.parse for m in modules if hasattr(m, "parse"))]:
        try:
            values = layout.read("odd.csv", parse)
        except DataError as error:  # refusing is right only where the survey itself cannot decide
            with pytest.raises(DataError):
                assert "odd.csv: " in str(error)
                assert find_tables("odd.csv")[2].shape != (2, 3)
                raise error
        else:
            np.testing.assert_allclose(values, np.array(table, float), 1e-9, 1e-12)


def test_a_table_of_another_shape_is_never_cut_without_a_word():
    Path("data").mkdir()
    for number in range(64):
        Path(f"data/{number:02}.csv").write_text("1,2,3\n" * (3 if number == 33 else 2))
    paths, _, layout = find_tables("data")
    with pytest.raises(DataError, match=r"33\.csv: .* \(3, 3\) where others have \(2, 3\)"):
        layout.read(paths[33], parse_loadtxt)
    with pytest.warns(UserWarning, match=r"cut to \(2, 3\)"):
        paths, _, layout = find_tables("data", survey_all=True)
    assert layout.read(paths[33], parse_loadtxt).tolist() == [[1, 2, 3]] * 2


@pytest.mark.parametrize(
    ("dtypes", "stored"), [("u1 u1", "u1"), ("u1 i1", "i2"), ("f2 i2", "f4"), (">f2 f2", "f2")]
)
def test_arrays_are_stored_in_a_dtype_that_holds_them_all(dtypes, stored):
    for number, dtype in enumerate(dtypes.split()):
        np.save(f"{number}.npy", np.ones((3 + number, 5 - number), dtype))
    with pytest.warns(UserWarning, match=r"cut to its middle \(3, 4\)"):
        assert find_arrays(".")[2:] == ((3, 4), np.dtype(stored))


def test_an_npz_of_several_arrays_needs_a_key_and_a_crop_has_to_fit():
    np.savez("pair.npz", image=np.ones(4), mask=np.ones(2))
    with pytest.raises(DataError, match=r"pair\.npz: .*image, mask.*`key="):
        find_arrays(".")
    assert find_arrays(".", "mask")[2] == (2,)
    with pytest.raises(ValueError, match=r"shape \(2,\) has no middle of \(3,\)"):
        centre_crop(np.ones(2), (3,))


def test_a_converted_copy_is_made_again_only_when_it_is_stale_or_unfinished():
    writes = []

    def convert(sources, recipe="", fail=False):
        def write(folder):
            writes.append(sources)
            (folder / "all").write_text("".join(Path(source).read_text() for source in sources))
            assert not fail

        return (converted("cache", "joined", sources, write, recipe) / "all").read_text()

    for name in "ab":
        Path(name).write_text(name)
    assert [convert(["a"]), convert(["b"]), convert(["a"]), len(writes)] == ["a", "b", "a", 2]
    Path("a").write_text("changed")
    assert (convert(["a"]), len(writes)) == ("changed", 3)
    with contextlib.suppress(AssertionError):
        convert(["a"], "other", fail=True)
    assert (convert(["a"], "other"), len(writes)) == ("changed", 5)


def test_a_converted_copy_follows_the_values_that_its_function_names():
    Path("a").touch()
    args, writes = types.SimpleNamespace(rank=0, kinds={"x", "y"}, weights=torch.ones(2)), []

    def write(folder):
        writes.append(folder)
        (folder / "all").write_text(f"{len(args.kinds)} {int(args.weights.sum())}")

    def read():
        return (converted("cache", "copy", ["a"], write) / "all").read_text(), len(writes)

    assert read() == ("2 2", 1)
    args.rank, args.weights = 1, torch.ones(2)
    assert read() == ("2 2", 1)
    args.weights = torch.ones(3)
    assert read() == ("2 3", 2)
    args.kinds = dict.fromkeys("xyz").keys()
    with pytest.raises(DataError, match=r'cannot be seen.*dict_keys.*recipe="v1"'):
        read()
    assert (converted("cache", "copy", ["a"], write, "v1") / "all").read_text() == "3 3"
