"""Users' text files, in the dialects that people and spreadsheets write."""

import contextlib
import importlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import names_of, prepared, runnable, verdict

from loaderbench.common.errors import UserError
from loaderbench.contract import Dialect
from loaderbench.kit import DataError, find_tables
from loaderbench.kit.files.errors import Ambiguous, BadFile
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.parsers import parse_tidied, parse_vectorised
from loaderbench.kit.row_files import find_rows
from loaderbench.kit.tables.cells import read_table
from loaderbench.kit.tables.folder import inspect_table
from loaderbench.kit.tables.top import DELIMITERS
from loaderbench.suite import catalog
from loaderbench.workloads.base import Manifest

TABLE = [[1.5, -2, 30], [4, 5.25, 600]]
GAPS = [[1.5, np.nan, 30], [4, 5.25, np.nan]]
CLEAN = "1.5,-2,30\n4,5.25,600\n"
FILES = {
    "clean": CLEAN.encode(),
    "no last newline": CLEAN.strip().encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "aligned": b"  1.5   -2   30\n    4 5.25  600 \n",
    "padded": CLEAN.replace(",", ", ").encode(),
    "decimal commas": b"1,5;-2;30\n4;5,25;600\n",
    "quoted decimal commas": b'"1,5",-2,30\n4,"5,25",600\n',
    "quoted": b'"1.5","-2","30"\n"4","5.25","600"\n',
    "header": f"a,b,c\n{CLEAN}".encode(),
    "title": f"Readings, 3 May 2024\n\nx (m),y (m),t\n{CLEAN}".encode(),
    "excel title": f"Run 7,,\n,,\na,b,c\n{CLEAN},,\n".encode(),
    "blank rows": ("\n" + CLEAN.replace("\n", "\n\n")).encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": f"a,b,c\n{CLEAN}".replace("\n", "\r").encode(),
    "utf-16": f"å\tb\tc\n{CLEAN}".replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": f"°C,µm,€\n{CLEAN}".encode("cp1252"),
    "empty cells": b"1.5,,30\n4,5.25,\n",
    "empty tab cells": b"1.5\t\t30\n4\t5.25\t\n",
}


NOTED = {
    "dates": ("date,a,b,c\n2024-01-01 10:00,1.5,-2,30\n2024-01-02 11:00,4,5.25,600\n", "'date'"),
    "ids, no header": ("A1,1.5,-2,30\nA2,4,5.25,600\n", "column 1 (text such as 'A1')"),
    "hash ids": ("a,b,c,d\n#1,1.5,-2,30\n#2,4,5.25,600\n", "'#1'"),
    "commas in text": ('n,a,b,c\n"x,7,8,9,y",1.5,-2,30\n"two\nlines",4,5.25,600\n', "'n'"),
    "pandas": (",0,1,2\n0,1.5,-2.0,30.0\n1,4.0,5.25,600.0\n", "the rows' index"),
    "write.csv2": ('"";"a";"b";"c"\n"1";1,5;-2;30\n"2";4;5,25;600\n', "the rows' index"),
    "write.table": ('"a" "b" "c"\n"1" 1.5 -2 30\n"2" 4 5.25 600\n', "the rows' index"),
    "settings": (f"Device,X1\nRate,100\n\na,b,c\n{CLEAN}", "lines 1 to 2 above the table"),
    "units": (f"a,b,c\nm,-,s\n{CLEAN}", "line 2 above the table"),
    "total": (f"a,b,c\n{CLEAN}Total,3.25,630\n", "line 4 below the table"),
    "remark": (f"a,b,c\n{CLEAN}\nSource: the roof,,\n", "line 5 below the table"),
    "comments": ("Run 7\n# a,b,c\n1.5,-2,30\n# moved\n4,5.25,600\n", "line 1 above"),
    "markdown": ("|a|b|c|\n|---|---|---|\n|1.5|-2|30|\n|4|5.25|600|\n", "line 2 above"),
}
WHOLE_ROWS = {"arrow-csv", "fromstring", "threaded", "vectorised"}
PLAIN_NUMBERS = WHOLE_ROWS | {"loadtxt", "manual"}
SKIPPED_BY = {
    name: strategies
    for strategies, names in [
        ({"fromstring"}, ["blank rows"]),
        ({"arrow-csv"}, ["byte-order mark", "cr", "utf-16", "utf-16 unmarked", "windows-1252"]),
        ({"arrow-csv", "fromstring"}, ["aligned", "padded"]),
        (WHOLE_ROWS, ["dates", "ids, no header", "pandas", "markdown"]),
        (PLAIN_NUMBERS, ["decimal commas", "quoted decimal commas", "quoted"]),
        (PLAIN_NUMBERS, ["empty cells", "empty tab cells", "write.csv2", "write.table"]),
        (PLAIN_NUMBERS | {"pandas"}, ["excel title", "hash ids", "commas in text"]),
        (PLAIN_NUMBERS | {"pandas"}, ["total", "remark", "comments"]),
    ]
    for name in names
}
"""The strategies whose own parser cannot take each file, so that the suite does not time them."""


def read(content, **options):
    Path("table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    seen = inspect_table("table.csv", ReadOptions(**options))
    if seen.question:
        raise Ambiguous(seen.question)
    return read_table("table.csv", seen.dialect)


def prepare():
    return prepared("text", Path("table.csv"), ReadOptions(), 10)


def assert_strategies_read_it(name, expected):
    """Just the listed strategies leave it to their slow path, and every script gives its values."""
    folder = prepare()
    [path], _, layout = find_tables("table.csv")
    for strategy in runnable("text"):
        status, reason = verdict("text", strategy, folder)
        if strategy in SKIPPED_BY.get(name, ()):
            assert (status, "table.csv" in reason) == ("skipped", True), strategy
        else:
            assert (status, reason) == ("ok", ""), strategy
        parse = names_of("text", strategy).get("parse", parse_vectorised)
        np.testing.assert_array_equal(layout.read(path, parse), expected, strategy)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FILES)
def test_file_gives_the_values_of_a_clean_one(name):
    expected = GAPS if "empty" in name else TABLE
    np.testing.assert_array_equal(read(FILES[name]), expected)
    assert_strategies_read_it(name, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_is_said_and_no_strategy_misreads_the_rest(name):
    content, note = NOTED[name]
    assert read(content).tolist() == TABLE
    folder = prepare()
    assert note in " ".join(Manifest.load(folder).notes)
    with pytest.warns(UserWarning) as warned:
        find_tables("table.csv")
    assert note in " ".join(str(warning.message) for warning in warned)
    assert_strategies_read_it(name, TABLE)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a\tb\n1 200\t3 400\n5 600\t7 800\n", [[1200, 3400], [5600, 7800]]),
        ("1 200\t3 400\n", [[1200, 3400]]),
        ("a;b\n1\xa0200,5;3\n4;5\n".encode("cp1252"), [[1200.5, 3], [4, 5]]),
        ("1\u202f200\n950\n", [[1200], [950]]),
        ("a;b\n1'200.5;12,34,567.5\n", [[1200.5, 1234567.5]]),
        ('a,b,c,d\n50%,"$1,200.50",($3),TRUE\n', [[0.5, 1200.5, -3, 1]]),
        ("a,b\n1,1\n,\n3,3\n", [[1, 1], [np.nan] * 2, [3, 3]]),
        ("a\tb\n\t\n1.0\t2.5\n\t\n", [[np.nan] * 2, [1, 2.5], [np.nan] * 2]),
        ('v\n1.5\n""\n2.5\n', [[1.5], [np.nan], [2.5]]),
        ("id,v\nA1,\nA2,2\n", [[np.nan], [2]]),
        ("Sensor 12 rate 100 Hz\n3\t9.5\n", [[3, 9.5]]),
        ("Readings, 3 May 2024\n\n2441,6,2\n", [[2441, 6, 2]]),
        ("-2,5\t0,75\n2545\t-3,25\n", [[-2.5, 0.75], [2545, -3.25]]),
        ("1780, 2, \n7, 2325, \n", [[1780, 2], [7, 2325]]),
        ('"x"\n"1" 1.5\n"2" 2.5\n', [[1.5], [2.5]]),
        ("id,v\nA1,1\nA2,2\nB7,3\n104,4\n", [[1], [2], [3], [4]]),
        (",0,1\n0,1.5,2.5\n", [[1.5, 2.5]]),
        ("label,0,1,2\n7,0,255,3\n", [[7, 0, 255, 3]]),
        ("a;b\n2,25-;\u22121\n", [[-2.25, -1]]),
        (",0\n0,5\n1,7\n", [[5], [7]]),
        ("\r\nId  CPU\r\n--  ---\r\n 1  2.5\r\n", [[1, 2.5]]),
        ("true,pred\n1,0\n", [[1, 0]]),
        ("sep=;\na;b\n1,5;2\n", [[1.5, 2]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("1,2,3\r\n" * 20 + "\x1a", [[1, 2, 3]] * 20),
        ("a,b\n1,2\n,\n", [[1, 2]]),
        ("a,b\n1,2\n#N/A,#N/A\n", [[1, 2], [np.nan] * 2]),
        ("day,a,b\n,$,-\nMon,1,2\n", [[1, 2]]),
        ("day,v\nMon,1\n,\nTue,7\n", [[1], [7]]),
        ("1;1\n2;2\n3;3\n", [[1, 1], [2, 2], [3, 3]]),
        ("a;b\n1.234;0.5\n", [[1.234, 0.5]]),
        ("a;b\n1.234;2,5\n", [[1234, 2.5]]),
        ("1.234,5.678\n2.345,0.789\n", [[1.234, 5.678], [2.345, 0.789]]),
        ("site,a\nnorth,1\nsouth,3\nTotal,9\n", [[1], [3], [9]]),
    ],
)
def test_no_row_is_dropped_and_no_cell_is_split(content, values):
    np.testing.assert_array_equal(read(content), values)
    dialect = inspect_table("table.csv", ReadOptions()).dialect
    np.testing.assert_array_equal(parse_tidied("table.csv", dialect), values)


def test_a_list_of_labels_beside_the_samples_does_not_cut_them():
    Path("data").mkdir()
    Path("data/a.csv").write_text(CLEAN)
    Path("data/labels.csv").write_text("file,label\na.csv,3\n")
    cause = "labels.csv: only 1 of its columns hold numbers, where most files have 3"
    manifest = Manifest.load(prepared("text", Path("data"), ReadOptions(), 9))
    assert (manifest.shape, manifest.left_out) == ((2, 3), [cause])
    with pytest.warns(UserWarning, match=cause):
        assert find_tables("data")[2].shape == (2, 3)


NAMED = "site,a,b\nnorth,1,2\nsouth,3,8\neast,5,5\n"
ABOVE = [[1, 2], [3, 8], [5, 5]]


@pytest.mark.parametrize(
    ("content", "answer", "values"),
    [
        ("0,1,2\n7,0,255\n", {"skip_rows": 0}, [[0, 1, 2], [7, 0, 255]]),
        ("400,410,420\n0.1,0.2,0.3\n", {"skip_rows": 1}, [[0.1, 0.2, 0.3]]),
        ("400,410,420\n523,87,1200\n", {"skip_rows": 1}, [[523, 87, 1200]]),
        ("site,2023,2024\nnorth,1,2\nsouth,4,3\n", {"skip_rows": 1}, [[1, 2], [4, 3]]),
        ("1043,87,2210\n0.5,1.5,0.25\n", {"skip_rows": 1}, [[0.5, 1.5, 0.25]]),
        ("Run 7\n12 7\n2 3\n", {"skip_rows": 1}, [[12, 7], [2, 3]]),
        *((f"{NAMED}{name},3,5\n", {"skip_footer": 1}, ABOVE) for name in ("Mean", "Ø", "")),
        (f"{NAMED}west,3,5\n", {"skip_footer": 0}, [*ABOVE, [3, 5]]),
        (f"{NAMED}Gesamt,9,15\n", {"skip_footer": 1}, ABOVE),
        ("day,v\n1 May,1\n2 May,2\nSo far,70\n", {"skip_footer": 1}, [[1], [2]]),
        ("a,b\n1.5,2.5\n,\n", {"skip_footer": 0}, [[1.5, 2.5], [np.nan] * 2]),
        ("a;b\n1.234;17\n987;3\n", {"decimal": ","}, [[1234, 17], [987, 3]]),
        ("a\tb\n1.234\t5.678\n", {"decimal": "."}, [[1.234, 5.678]]),
        ("v\n1.234\n987\n", {"decimal": ","}, [[1234], [987]]),
        ("Readings, 3 May\n\n-5,5\n5,25\n8\n", {"decimal": ","}, [[-5.5], [5.25], [8]]),
        ("1 200\n3 400\n", {"delimiter": "tab"}, [[1200], [3400]]),
        ("id,v\nA1,1\n104,4\n", {"columns": "v"}, [[1], [4]]),
        ("t,v\n1700000001,1\n1700000002,2\n", {"columns": [2]}, [[1], [2]]),
        ("t\n1700000000.25\n1700000000.5\n", {"allow_rounding": True}, [[1.7e9], [1.7e9]]),
    ],
)
def test_a_question_names_the_option_that_settles_it(content, answer, values):
    Path("table.csv").write_text(content, "utf-8")
    [name] = answer
    with pytest.raises(DataError, match=rf"table\.csv: .*`{name}="):
        find_rows("table.csv")
    np.testing.assert_array_equal(find_rows("table.csv", **answer).read(), np.float32(values))


@pytest.mark.parametrize("label", ["Total", "Mean", "合計", ""])
@pytest.mark.parametrize("statistics", ["sum", "mean", "median", "max", "mean std"])
def test_summaries_are_told_by_their_values(label, statistics):
    table = np.random.default_rng(0).normal(50, 20, (9, 3)).round(2)
    rows = [(name, *row) for name, row in zip("abcdefghi", table, strict=True)]
    rows += [(label, *getattr(np, name)(table, 0).round(2)) for name in statistics.split()]
    content = "\n".join(["who,x,y,z", *(",".join(map(str, row)) for row in rows)])
    if statistics in ("sum", "mean"):
        assert read(content).tolist() == table.tolist()
    else:
        with pytest.raises(Ambiguous, match=f"line 11 .* `skip_footer={len(rows) - 9}"):
            read(content)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("place", [0, 1], ids=["surveyed", "not surveyed"])
@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("z;y;x\n3;2;1\n6;5;4\n", None),
        ("X;extra;Z;Y\n1;0;3;2\n4;0;6;5\n", None),
        ("1;2;3\n4;5;6\n", None),
        ("1;2;3\n4;5;6\n7;8;9\n", r"shape \(3, 3\) where others have \(2, 3\)"),
        ("x;w;y\n1;2;3\n4;5;6\n", "its columns are x, w, y, where other files have x, y, z"),
        ("x;y;z\n1.000;2;3\n4;5;6\n", "decimals or thousands"),
    ],
)
def test_one_file_unlike_the_others_is_matched_or_asked_about(content, problem, place):
    Path("data").mkdir()
    for number in range(34):
        usual = "x;y;z\n1;2;3\n4;5;6\n"
        Path(f"data/{number:02}.csv").write_text(content if number == place else usual)
    for strategy in ("loadtxt", "pandas", "fromstring", "arrow-csv"):
        parse = importlib.import_module(catalog.strategies("text")[strategy].module).parse
        expected = pytest.raises(DataError, match=rf"0{place}\.csv: .*{problem}")
        with expected if problem else contextlib.nullcontext():
            paths, _, layout = find_tables("data")
            assert layout.read(paths[place], parse).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_the_other_files_show_that_an_odd_first_row_is_data():
    Path("data").mkdir()
    for name, first in {"a": "7,1,4", "b": "3,9,2", "c": "1,2,3"}.items():
        Path(f"data/{name}.csv").write_text(f"{first}\n8,0,5\n")
    assert find_tables("data")[2].shape == (2, 3)
    with pytest.raises(DataError, match="may be a header"):
        find_tables("data/c.csv")


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1251", "cp1252", "cp850", "cp932"],
)
def test_a_short_file_is_read_in_any_encoding_guessed_or_given(encoding):
    for header in ("", "°C,b,c\n"):
        content = f"{header}{CLEAN}".encode(encoding)
        assert read(content).tolist() == read(content, encoding=encoding).tolist() == TABLE
    assert read(CLEAN.encode("utf-8-sig"), encoding="utf-8").tolist() == TABLE


def test_one_comma_in_a_row_is_ambiguous_until_something_settles_it():
    with pytest.raises(Ambiguous):
        read("1,5\n2,25\n")
    with pytest.raises(UserError, match=r"table.csv: line 2 .* --delimiter comma .* --decimal ,"):
        prepare()
    assert read("1,5\n2,25\n", delimiter="comma").tolist() == [[1, 5], [2, 25]]
    assert read("1,5\n2,25\n", decimal=",").tolist() == [[1.5], [2.25]]
    assert read("x,y\n1,5\n2,25\n").tolist() == [[1, 5], [2, 25]]
    with pytest.raises(Ambiguous):
        read("My readings\n1,5\n2,25\n")


@pytest.mark.parametrize("content", ["1,234;5\n", "1,234\t5\n", '"1,234",5\n'])
def test_thousands_are_never_taken_for_decimals(content):
    with pytest.raises(Ambiguous, match="decimals or thousands"):
        read(content)
    assert read(content, decimal=",").tolist() == [[1.234, 5]]
    assert read(content, decimal=".").tolist() == [[1234, 5]]


@pytest.mark.parametrize(("header", "columns"), [("", 2), ("a;b;\n", 2), ("a;b;c\n", 3)])
def test_a_trailing_separator_is_no_column_unless_it_is_named(header, columns):
    read(f"{header}1;2;\n3;4;\n")
    folder = prepare()
    assert np.load(folder / "reference.npy").shape == (1, 2, columns)
    assert verdict("text", "binary-cache", folder) == ("ok", "")


def test_a_header_of_numbers_needs_the_flag():
    assert read("2023,2024,2025\n1,2,3\n", skip_rows=1).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,2,3\n4,5", "line 2 has 2 values where other rows have 3"),
        ("1,2,3\n4,x,6\n", "line 2: 'x' is not a number"),
        ("1,x,3\n4,5,6\n", "line 1: 'x' is not a number"),
        ("a,b\n?,1\n2,3\n4,5\n", r"line 2: '\?' is not a number"),
        ("a,b\nERR,1\n<0.1,2\n4,5\n", "line 2: 'ERR' is not a number"),
        ("a,b\n?,?\n2,3\n", r"line 2: '\?' is not a number"),
        ("ERR,1\n2,3\n", "line 1: 'ERR' is not a number"),
        ("v\nERR\n1\n2\n", "line 2: 'ERR' is not a number"),
        ("a,b\nfoo,\n1,2\n3,4\n", "line 2: 'foo' is not a number"),
        ("a;b\n1,5;ERR\n2,5;3\n", "line 2: 'ERR' is not a number"),
        ("a,b\n1,2\n3,4\n5\n", "line 4 has 1 values"),
        ("v\n#DIV/0!\n2\n", "line 2: '#DIV/0!' is not a number"),
        ("a;b\n1;2\n####;3\n", "line 3: '####' is not a number"),
        ("v\nabout 1.5\n2\n", "line 2: 'about 1.5' is not a number"),
        ("ERR;ERR\n1;2\n3;4\n", "line 1: 'ERR' is not a number"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3: 'a' is not a number"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 values"),
        ("a;b\n1,5;2\n2.5;3\n", "line 3: '2.5' is not a number"),
        ('a,b\n1,"open\n2,x\n3,y\n', "line 2 opens a quote"),
        ("Recorded in 2024 on the roof.\n", "no row of numbers"),
        ("name,town\nAda,London\n", "no row of numbers"),
        ("a,b,c\n#DIV/0!,2,3\n4,5,6\n", "line 2: '#DIV/0!' is not a number"),
        ("only,a,header\n", "no row of numbers"),
        (bytes(range(1, 256)), "it is not text"),
    ],
)
def test_a_file_that_is_no_table_is_named_with_its_line(content, cause):
    with pytest.raises(BadFile, match=cause):
        read(content)


cells = st.one_of(st.integers(-(10**6), 10**6), st.floats(-1e9, 1e9), st.none())
tables = st.integers(1, 5).flatmap(
    lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=5)
)


def spelled(cell, decimal, thousands):
    text = "" if cell is None else f"{cell:,}" if thousands else repr(cell)
    return text.translate(str.maketrans({".": decimal, ",": thousands}))


@given(
    table=tables,
    marks=st.sampled_from([",.", ";.", ";,", ";,.", "|.,", "\t.", "\t,", "\t, ", " .", " ,"]),
    top=st.sampled_from(["", "header", "title"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_dialect_is_read_right_or_asked_about(table, marks, top, newline, encoding):
    delimiter, decimal, thousands = marks[0], marks[1], marks[2:]
    assume(all(any(cell is not None for cell in row) for row in table))
    assume(top or any(row[-1] is not None for row in table))  # or it is a trailing separator
    assume(delimiter != " " or all(None not in row for row in table))
    lines = ["Mesures d'été 2024", ""] * (top == "title")
    lines += [delimiter.join(f"col{n}" for n in range(len(table[0])))] * bool(top)
    lines += [delimiter.join(spelled(c, decimal, thousands) for c in row) for row in table]
    content = newline.join(lines).encode(encoding)
    try:
        values = read(content)
    except Ambiguous:
        name = {mark or " ": name for name, mark in DELIMITERS.items()}[delimiter]
        answers = {"delimiter": name, "decimal": decimal, "skip_footer": 0, "allow_rounding": True}
        values = read(content, **answers, skip_rows=None if top else 0)
    np.testing.assert_array_equal(values, np.array(table, float))


@given(
    table=st.lists(
        st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=2, max_size=2),
        min_size=2,
        max_size=5,
    ),
    text=st.sampled_from([None, "2024-05-0{}", "A{}", "Lee, {} Ann", 'a "{}"\nb;', "12 May 202{}"]),
    marks=st.sampled_from([",.", ";,", "\t.", "|."]),
    names=st.sampled_from([None, ["x (m)", "°C"]]),
    index=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_whatever_pandas_saves_gives_its_numbers(table, text, marks, names, index, encoding):
    import pandas as pd

    assume(not np.isnan(table).all(axis=0).any())
    assume(not np.isnan(table[-2:]).all())  # several empty rows at the end may be padding
    frame = pd.DataFrame(table, columns=names)
    if text:
        frame.insert(0, "label", [text.format(n + 1) for n in range(len(table))])
    frame.to_csv("saved.csv", sep=marks[0], decimal=marks[1], index=index, encoding=encoding)
    content = Path("saved.csv").read_bytes()
    try:
        values = read(content)
    except Ambiguous:
        answers = {"decimal": marks[1], "skip_footer": 0, "allow_rounding": True}
        values = read(content, **answers, skip_rows=1)
    np.testing.assert_array_equal(values, table)


@given(
    st.lists(st.lists(st.integers(-3, 10**9), min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from([",", ";", "\t", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_vectorised_parser_reads_any_integers(table, delimiter, newline):
    lines = (delimiter.join(map(str, row)) + newline for row in table)
    Path("table.csv").write_bytes("".join(lines).encode())
    dialect = Dialect(delimiter=None if delimiter == " " else delimiter[0])
    assert parse_vectorised("table.csv", dialect).tolist() == table


@given(st.one_of(st.binary(min_size=1), st.text('019.,;-e" \t\r\nx', min_size=1).map(str.encode)))
def test_any_bytes_give_a_table_or_a_cause(content):
    try:
        assert read(content).ndim == 2
    except (BadFile, Ambiguous) as error:
        assert str(error)


def test_a_last_row_without_numbers_stays_below_a_cell_of_two_lines():
    content = b'label,x,y\n"one\nline more",1.5,2.5\n"two\nlines more",,\n'
    np.testing.assert_array_equal(read(content), [[1.5, 2.5], [np.nan, np.nan]])
