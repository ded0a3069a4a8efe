"""Tables mean what their formats say: which files they have, and what float32 holds of them."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import prepared

from loaderbench.common.errors import UserError
from loaderbench.kit import DataError, find_arrays, find_tables
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.in_memory import load_rows
from loaderbench.kit.parsers import parse_loadtxt
from loaderbench.kit.row_files import find_rows
from loaderbench.kit.tokens import find_tokens

pytestmark = pytest.mark.filterwarnings("ignore")
TIMES = 1.7e9 + np.arange(500) / 4


def save(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize("seed", range(24))
def test_each_reader_gives_what_the_formats_own_library_gives(seed):
    random = np.random.default_rng(seed)
    count = int(random.choice([30, 300, 5000]))
    kinds = {
        "normal": random.normal(size=count) * 10.0 ** random.integers(-9, 7),
        "warm": random.normal(288, 9, count),
        "count": random.integers(-(10**6), 10**6, count),
        "gaps": np.where(random.random(count) < 0.2, np.nan, random.random(count)),
        "price": random.integers(0, 10**6, count) / 100,
        "settled": 1 - np.exp(-np.linspace(0, 30, count)),
    }
    frame = pd.DataFrame({name: kinds[name] for name in random.permutation(list(kinds))[:4]})
    if seed % 4 == 0:
        for part in np.array_split(range(count), random.integers(1, 4)):
            save(f"t/part-{part[0]:05}.parquet", **frame.iloc[part])
        path, expected = "t", pq.read_table("t").to_pandas()
    elif seed % 4 == 1:
        frame.to_feather(path := "t.feather", chunksize=int(random.integers(10, 999)))
        expected = pd.read_feather(path)
    elif seed % 4 == 2:
        frame.to_csv(path := "t.csv", index=False, sep=(mark := random.choice([",", ";", "\t"])))
        expected = pd.read_csv(path, sep=mark, float_precision="round_trip")
    else:
        np.save(path := "t.npy", np.asarray(frame, order=random.choice(["C", "F"])))
        expected = np.load(path)
    table, expected = find_rows(path), np.asarray(expected, np.float32)
    np.testing.assert_array_equal(table.read(), expected)
    np.testing.assert_array_equal(np.load(table.as_npy("cache")).astype("f4"), expected)


def test_a_table_has_the_files_that_pyarrow_finds():
    for name in (
        "a.parquet",
        "b_000000_0",
        "_temporary/0/a.parquet",
        "_old/a.parquet",
        "_a.parquet",
    ):
        save(f"t/{name}", x=[0.5], input_ids=[[1, 2]])
    Path("t/_SUCCESS").touch()
    assert len(find_rows("t")) == len(find_tokens("t", "cache", 2)) == len(pq.read_table("t")) == 2


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(log, kind):
    save("lake/t/data/a.parquet", x=[0.5], input_ids=[[1, 2]])
    Path("lake/t", log).parent.mkdir()
    Path("lake/t", log).write_text("{}")
    for root in ("lake", "lake/t", "lake/t/data"):
        for find in (find_rows, lambda path: find_tokens(path, "cache", 2)):
            with pytest.raises(DataError, match=f"lake/t: it is .*{kind}"):
                find(root)
    with pytest.raises(UserError, match=kind):
        prepared("rows", Path("lake/t"), ReadOptions(), 4)


def test_pandas_index_is_known_without_its_metadata():
    save("a.parquet", x=[0.5, 0.25], __index_level_0__=[7, 3])
    assert find_rows("a.parquet").read().tolist() == [[0.5], [0.25]]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([Decimal(123456789)], "would change 123456789"),
        ([Decimal("123456789.00")], "would change 123456789"),
        ([Decimal(10**20 + 10**5)], "would change 1000"),
        ([None, 123456789.0, 5.0], "would change 123456789"),
        ([None] * 5000 + list(TIMES), "same number"),
        (np.r_[np.linspace(0, 1, 9000), TIMES], "same number"),
        ([[n, time] for n, time in enumerate(TIMES)], "same number"),
        ([np.inf, *(1000 + np.arange(500) * 1e-5)], "same number"),
        ([1.0, 1e300], "infinite"),
    ],
)
def test_what_float32_would_lose_of_a_column_is_asked_about(column, cause):
    save("t/a.parquet", x=[[0.5, 0.5]] if isinstance(column[0], list) else [None])
    save("t/b.parquet", x=column)
    with pytest.raises(
        DataError, match=rf"b\.parquet: in column 'x', .*{cause}.*`allow_rounding=True`"
    ):
        find_rows("t")
    assert len(find_rows("t", allow_rounding=True)) == 1 + len(column)


def test_later_rows_and_later_files_are_checked():
    np.save("rows.npy", np.r_[np.linspace(0, 1, 300_000), TIMES])
    for folder in ("arrays", "tables"):
        Path(folder).mkdir()
    for number in range(40):
        values = np.c_[TIMES, TIMES][:50] - (0 if number == 39 else 1.7e9)
        np.save(f"arrays/{number:02}.npy", values)
        np.savetxt(f"tables/{number:02}.csv", values, "%.2f", ",")
    paths, _, layout = find_tables("tables")
    for name, read in [
        ("rows.npy", lambda: find_rows("rows.npy")),
        ("rows.npy", lambda: load_rows("rows.npy")),
        ("39.npy", lambda: find_arrays("arrays")),
        ("39.csv", lambda: layout.read(paths[39], parse_loadtxt)),
    ]:
        with pytest.raises(DataError, match=f"^[^:]*{name}: [^/]*same number in float32"):
            read()


def test_large_counts_in_a_text_table_get_a_note_and_no_question():
    Path("a.csv").write_text("people,area\n83240525,357.6\n331449281,9833.5\n")
    [note] = find_rows("a.csv").notes
    assert note == "float32 rounds the whole numbers in column 'people' (such as 83240525)"
