"""One table or array whose rows are the samples."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import cli, prepared, runnable, sets, verdict, workload_for

from loaderbench.common.errors import UserError
from loaderbench.kit import DataError, row_files
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.row_files import find_rows
from loaderbench.kit.tables import cells, top

pytestmark = pytest.mark.filterwarnings("ignore")
VALUES = np.arange(1500).reshape(500, 3) / 4


@pytest.fixture(autouse=True)
def small_files_count_as_long(monkeypatch):
    monkeypatch.setattr(cells, "BLOCK", 300)
    monkeypatch.setattr(top, "TOP_ROWS", 20)
    monkeypatch.setattr(row_files, "BLOCK_VALUES", 100)


def csv_lines():
    body = [f'"note\n{n}",{a},{b},{c}\n' for n, (a, b, c) in enumerate(VALUES)]
    return [
        "Readings\n",
        "text,a,b,c\n",
        *body,
        f"Total,{','.join(map(str, VALUES.sum(axis=0)))}\n",
    ]


def save(name):
    fields = np.rec.fromarrays([*VALUES.T, VALUES[:, 0].astype(str)])
    stored = {
        "fields.npy": fields,
        "fortran.npy": np.asfortranarray(VALUES.astype(">f4")),
        "vector.npy": VALUES[:, 0],
        "pictures.npy": (4 * VALUES).astype("u2").reshape(250, 2, 3),
    }
    if name == "big.csv":
        Path(name).write_text("".join(csv_lines()))
    elif name == "big.npz":
        np.savez_compressed(name, VALUES)
    else:
        np.save(name, stored[name])
    return stored[name] if name in ("vector.npy", "pictures.npy") else VALUES


@pytest.mark.parametrize(
    "name", ["big.csv", "big.npz", "fields.npy", "fortran.npy", "vector.npy", "pictures.npy"]
)
def test_every_row_is_a_sample(name):
    values = save(name)
    assert workload_for(Path(name)) == workload_for(Path()) == "rows"
    table = find_rows(name)
    np.testing.assert_array_equal(table.read(), values)
    np.testing.assert_array_equal(np.load(table.as_npy(".cache"), mmap_mode="r"), values)
    folder = prepared("rows", Path(name), ReadOptions(), 40)
    sample = {str(row.tolist()) for row in np.load(folder / "reference.npy")}
    assert len(sample) == 40
    assert sample <= {str(row.tolist()) for row in values}
    assert {verdict("rows", strategy, folder) for strategy in runnable("rows")} == {("ok", "")}


def test_a_bad_cell_and_a_seldom_filled_column_are_found_outside_the_excerpt():
    lines = csv_lines()
    lines[303] = "x,1,ERR,3\n"
    Path("big.csv").write_text("".join(lines))
    with pytest.raises(UserError, match=r"big\.csv: line 605: 'ERR' is not a number"):
        prepared("rows", Path("big.csv"), ReadOptions(), 10)
    Path("big.csv").write_text("".join(f"1.5,2.5,{'7' * (n == 301)}\n" for n in range(500)))
    assert find_rows("big.csv").read()[301].tolist() == [1.5, 2.5, 7]


def test_files_that_hold_no_rows_are_named():
    np.save("one.npy", 1.0)
    save("fortran.npy")
    Path("cut.npy").write_bytes(Path("fortran.npy").read_bytes()[:-4])
    np.savez("pair.npz", x=VALUES, y=VALUES)
    causes = {"one.npy": "no rows", "cut.npy": "truncated", "pair.npz": "--key", ".": "holds 4"}
    for name, cause in causes.items():
        with pytest.raises(UserError, match=f"{name}: .*{cause}"):
            prepared("rows", Path(name), ReadOptions(), 10)
        with pytest.raises(DataError, match=f"{name}: .*{cause}".replace("--key", "`key=")):
            find_rows(name)
    Path("sheet.xlsx").touch()
    with pytest.raises(UserError, match=r"sheet\.xlsx: its extension"):
        workload_for(Path("sheet.xlsx"))


def test_run_measures_a_lone_table_by_rows():
    save("big.csv")
    options = sets(strategy="gathered", workers=0, seconds=0)
    shown = cli("run", "--data", "big.csv", *options, "--json", "out.json").stdout
    assert "500 of the 500 rows of big.csv" in shown
    assert "left out column 'text'" in shown
    [row] = json.loads(Path("out.json").read_text())["rows"]
    assert (row["status"], row["params"]["items"], row["mean_error"]) == ("ok", 500, 0)
