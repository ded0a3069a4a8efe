"""Rows from Parquet and Arrow files, as pandas and pyarrow write them."""

import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import prepared, runnable, verdict, workload_for

from loaderbench.common.errors import UserError
from loaderbench.kit import DataError
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.row_files import find_rows
from loaderbench.kit.tables import arrow
from loaderbench.workloads import rows
from loaderbench.workloads.base import Manifest

pytestmark = pytest.mark.filterwarnings("ignore")
NAN = float("nan")
EXPECTED = np.array([[n / 4, NAN if n == 7 else n, n % 2, 10 + n % 3, n, -n] for n in range(50)])


@pytest.fixture(autouse=True)
def small_files_count_as_long(monkeypatch):
    monkeypatch.setattr(arrow, "BLOCK_ROWS", 8)


def frame():
    columns = {
        "x": EXPECTED[:, 0],
        "count": pd.array([None if n == 7 else n for n in range(50)], "Int64"),
        "odd": EXPECTED[:, 2].astype(bool),
        "town": pd.Categorical(["Graz", "Linz"] * 25),
        "size": pd.Categorical(EXPECTED[:, 3].astype(int)),
        "day": pd.date_range("2030-01-01", periods=50),
        "place": list(EXPECTED[:, 4:]),
        "visits": [[0.5] * (1 + n // 40) for n in range(50)],
    }
    return pd.DataFrame(columns, index=pd.Index(np.arange(50) ** 2, name="row"))


def save(name):
    if name == "table.parquet":
        frame().to_parquet(name, row_group_size=20)
    elif name == "table.feather":
        frame().reset_index(drop=True).to_feather(name)
    elif name == "table.arrow":
        table = pa.Table.from_pandas(frame())
        with pa.ipc.new_stream(name, table.schema) as writer:
            writer.write_table(table)
    else:
        for year, part in [(2030, frame()[:30]), (2031, frame()[30:].iloc[:, ::-1])]:
            Path(name, f"year={year}").mkdir(parents=True)
            part.to_parquet(f"{name}/year={year}/part-0.parquet")
        Path(name, "_SUCCESS").touch()


@pytest.mark.parametrize("name", ["table.parquet", "table.feather", "table.arrow", "parts"])
def test_the_numbers_come_through_and_the_rest_is_named(name):
    save(name)
    assert workload_for(Path(name)) == "rows"
    table = find_rows(name)
    np.testing.assert_array_equal(table.read(), EXPECTED)
    np.testing.assert_array_equal(np.load(table.as_npy(".cache")), EXPECTED)
    notes = " ".join(table.notes)
    for named in ("'town' (categories", "'day' (timestamp", "'visits' (lists", "1 in 'count'"):
        assert named in notes
    assert ("partition 'year'" in notes) == (name == "parts")


def test_every_strategy_gives_the_rows():
    save("parts")
    folder = prepared("rows", Path("parts"), ReadOptions(), 50)
    np.testing.assert_array_equal(np.load(folder / "reference.npy"), EXPECTED)
    assert {verdict("rows", strategy, folder) for strategy in runnable("rows")} == {("ok", "")}


@pytest.mark.parametrize("large", [2**24 + 1, 2**62 + 1, -(2**40) - 1])
def test_an_id_that_float32_would_change_is_asked_about(large):
    prices = [decimal.Decimal("1.25")] * 21
    pq.write_table(pa.table({"id": [None, *range(19), large], "Price": prices}), "ids.parquet")
    with pytest.raises(DataError, match=f"ids.parquet: in column 'id', .* {large}: .*`columns="):
        find_rows("ids.parquet")
    assert find_rows("ids.parquet", columns="price").read().tolist() == [[1.25]] * 21
    assert find_rows("ids.parquet", allow_rounding=True).read()[-1, 0] == np.float32(large)


def test_what_cannot_be_read_is_named():
    save("table.parquet")
    Path("cut.parquet").write_bytes(Path("table.parquet").read_bytes()[:-20])
    frame()[:0].to_parquet("none.parquet")
    for folder, second in [("splits", "test"), ("unlike", "train-2")]:
        Path(folder).mkdir()
        frame().to_parquet(f"{folder}/train-1.parquet")
        frame().drop(columns="odd").to_parquet(f"{folder}/{second}.parquet")
    for name, columns, cause in [
        ("cut.parquet", None, "cut.parquet: .*magic bytes"),
        ("none.parquet", None, "none.parquet: it has no rows"),
        ("table.parquet", "x,town", "column 'town' holds no numbers"),
        ("table.parquet", "x,visits", "'visits' .*differ in length"),
        ("table.parquet", "y", "no column 'y'"),
        ("splits", None, "look like splits"),
        ("unlike", None, "train-2.parquet: it and train-1.parquet .* 'odd'"),
    ]:
        with pytest.raises(UserError, match=cause):
            prepared("rows", Path(name), ReadOptions(columns=columns), 10)


def test_lists_of_whole_numbers_are_taken_for_tokens():
    pq.write_table(pa.table({"input_ids": [[1, 2], [3]], "score": [0.5, 1]}), "corpus.parquet")
    assert workload_for(Path("corpus.parquet")) == "tokens"


def test_the_buffers_of_a_wide_table_count_towards_its_ram():
    values = np.random.default_rng(0).normal(size=(4000, 20))
    pd.DataFrame(values).rename(columns=str).to_parquet("wide.parquet")
    whole = Manifest.load(prepared("rows", Path("wide.parquet"), ReadOptions(), 10)).whole_data
    assert whole.reader_bytes >= rows.ARROW_BYTES + values.nbytes
