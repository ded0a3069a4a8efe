"""This module brings the records of a capture in format 1 into today's form.

There, a sample had one hash, and a stream's samples were hashed in its first two workers.
"""

import itertools
import zlib
from typing import Any

Plain = dict[str, Any]


def _rows(name: str, hashes: list[int]) -> Plain:
    fields = {"sample": hashes} if hashes else {}
    return {"@": "Rows", "name": name, "epoch": 1, "fields": fields, "id_fields": []}


def _batches_of(worker: Plain, batch_size: int) -> list[list[int]]:
    """Return a worker's hashes. Without any, equal batches stand for equal samples."""
    records = worker.get("records", [])
    digests = (one["fingerprint"] for one in records if one.get("fingerprint"))
    return [one["hashes"] for one in records if one["@"] == "StreamRows" and one["hashes"]] or [
        [zlib.crc32(f"{digest} {row}".encode()) for row in range(batch_size)] for digest in digests
    ]


def _delivered(facts: Plain, records: list[Plain], processes: dict[str, Plain]) -> list[Plain]:
    """Return the batches of a stream's first workers, in the turns in which they were delivered."""
    started = (one for one in records if one["@"] == "WorkersStarted")
    pids: list[int] = next((one["pids"] for one in started if one["name"] == facts["name"]), [])
    of_workers = [
        _batches_of(processes.get(str(pid), {}), facts["batch_size"] or 1) for pid in pids
    ]
    turns = itertools.zip_longest(*of_workers, fillvalue=list[int]())
    return [_rows(facts["name"], hashes) for turn in turns for hashes in turn]


def from_format_1(processes: dict[str, Plain]) -> None:
    for process in processes.values():
        records = [
            _rows(one["name"], one["hashes"]) if one["@"] == "Rows" else one
            for one in process["records"]
        ]
        hashed = {one["name"] for one in records if one["@"] == "Rows"}
        for facts in [one for one in records if one["@"] == "LoaderFacts"]:
            if facts["name"] not in hashed:
                records += _delivered(facts, records, processes)
        process["records"] = records
    for process in processes.values():
        process["records"] = [
            {name: value for name, value in one.items() if name != "fingerprint"}
            for one in process["records"]
            if one["@"] != "StreamRows"
        ]
