"""Tokenised documents, in the files that people keep them in."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from loaderbench.kit import DataError
from loaderbench.kit.tokens import find_tokens

DOCUMENTS = [[5, 0, 50_256], [7], [1, 262, 3, 4, 60_000, 6]]
FLAT = [token for document in DOCUMENTS for token in document]
TABLE = pa.table({"text": list("abcd"), "input_ids": [*DOCUMENTS[:2], None, DOCUMENTS[2]]})


def read(path, **options):
    return [row.tolist() for row in find_tokens(path, "cache", **options)]


def json_lines(path):
    lines = [json.dumps({"text": "é", "tokens": ids}, ensure_ascii=False) for ids in DOCUMENTS]
    path.write_bytes("\r\n\r\n".join([*lines, '{"tokens": []}', ""]).encode("utf-8-sig"))


def arrow_stream(path):
    with pa.ipc.new_stream(str(path), TABLE.schema) as writer:
        writer.write_table(TABLE)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jsonl", json_lines),
        ("a.ndjson", lambda path: path.write_text("\n".join(map(json.dumps, DOCUMENTS)))),
        (
            "b.jsonl",
            lambda path: path.write_text("\n".join(f"{[*map(float, d)]}" for d in DOCUMENTS)),
        ),
        ("a.parquet", lambda path: pq.write_table(TABLE, path, row_group_size=3)),
        ("a.arrow", arrow_stream),
        ("b.arrow", lambda path: pyarrow.feather.write_feather(TABLE, path)),
    ],
)
def test_documents_keep_their_ends(name, write):
    write(Path(name))
    assert read(name, length=4, ragged=True) == [ids[:4] for ids in DOCUMENTS]
    assert read(name, length=4) == [FLAT[:4], FLAT[4:8]]


@pytest.mark.parametrize("dtype", ["<u2", "<u4", "<i8"])
@pytest.mark.parametrize("header", [b"", (20240520).to_bytes(1024, "little")])
def test_the_width_of_a_raw_file_is_found(dtype, header):
    ids = FLAT if dtype == "<u2" else [*FLAT[:-1], 151_935]
    Path("train.bin").write_bytes(header + np.array(ids, dtype).tobytes())
    assert read("train.bin", length=10) == [ids]


def test_a_raw_file_of_a_tiny_vocabulary_has_16_bits():
    np.array([3, 1, 0, 2, 2, 1], "<u2").tofile("dna.bin")
    assert read("dna.bin", length=6) == [[3, 1, 0, 2, 2, 1]]


def save(files):
    for name, token in files.items():
        (path := Path("data", name)).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            pq.write_table(pa.table({"input_ids": [[token]]}), path)
        else:
            (np.save if path.suffix == ".npy" else lambda p, x: x.tofile(p))(
                path, np.uint16([token])
            )


@pytest.mark.parametrize(
    "names",
    [
        "train.bin val.bin",
        "fineweb_train_000001.bin fineweb_val_000000.bin",
        "data/train-00000-of-00002.parquet data/validation-00000-of-00001.parquet",
        "shard0.npy test/shard0.npy",
        "part.npy offsets.npy",
    ],
)
def test_files_that_may_not_belong_together_are_asked_about(names):
    save(dict.fromkeys(names.split(), 5))
    with pytest.raises(DataError, match=r"^data: .*`whole=True`"):
        read("data", length=1)
    assert read("data", length=1, whole=True) == [[5], [5]]


def test_of_bare_arrays_only_the_ids_are_read():
    save({"input_ids/0.npy": 5, "input_ids/1.npy": 6, "attention_mask/0.npy": 1})
    with pytest.warns(UserWarning, match="attention_mask"):
        assert read("data", length=1) == [[5], [6]]
        assert read("data", length=1, key="attention_mask") == [[1]]


def test_what_datasets_has_saved_is_read_once_and_by_split():
    datasets = pytest.importorskip("datasets")
    parts = {name: datasets.Dataset.from_dict({"input_ids": [[n]]}) for n, name in enumerate("ab")}
    datasets.DatasetDict(parts).save_to_disk("data")
    datasets.load_from_disk("data/b").map(lambda row: {"n": 1})
    with pytest.raises(DataError, match="a/ and b/"):
        read("data", length=1)
    assert (len(list(Path("data/b").glob("*.arrow"))), read("data/b", length=1)) == (2, [[1]])


def test_a_batch_is_padded_with_the_users_id():
    json_lines(Path("a.jsonl"))
    rows = find_tokens("a.jsonl", "cache", ragged=True, pad=9)
    assert rows.batch([1, 0]).tolist() == [[7, 9, 9], [5, 0, 50_256]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text": "hello"}', "it has no field input_ids or .*, only text"),
        ("a.jsonl", b'{"ids": [1]}\n{"ids": [1', "line 2 is not JSON"),
        ("a.jsonl", b'{"tokens": ["he", "llo"]}', "document 1 is not a list of token ids"),
        ("a.jsonl", b'{"ids": [1, 0.5]}', "document 1 is not a list of token ids"),
        ("a.jsonl", b'{"ids": [1, -100]}', "document 1 has a token id outside"),
        ("a.jsonl", b'{"ids": [1, 2]}', "its 2 tokens do not make one row"),
        ("a.jsonl", b'{"ids": []}', "its 0 tokens do not make one row"),
        ("a.bin", b"abc", "its size is odd"),
        ("a.parquet", b"PAR1", "Parquet"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        read(name)
