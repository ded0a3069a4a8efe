"""This module reads the rest of a sampler's epoch in a fork, and leaves its indices for `doctor`.

A file `NAME.order` has a line of JSON and then three arrays of 64-bit integers: the indices, the
batches' sizes, and the indices of the `Subset`, if there is one. `NAME.probe` has hashes of a few
samples, which show whether the ranks hold the same Dataset.
"""

import fcntl
import itertools
import json
import os
import random
import signal
import sys
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from . import census, facts, schema
from .batches import field_hashes
from .isolation import in_a_fork
from .order import listed

LONGEST_S = 20
LEAST_READ, MOST_READ = 10**5, 10**8
"""A sampler is read for twice its Dataset's length, within these bounds for all ranks together."""
PROBED = 8

_numbers = itertools.count()


def _plain(draw: Any) -> Any:
    indices = listed(draw)
    indices = indices.tolist() if hasattr(indices, "tolist") else indices
    return [key[0] for key in indices] if indices and type(indices[0]) is tuple else indices


def _signature(dataset: Any) -> str:
    """Describe a Dataset by its class, its length and its plain attributes, such as its folder."""
    plain = {
        name: str(value)
        for name, value in census.attributes(dataset).items()
        if isinstance(value, str | bool | PurePath)
    }
    return f"{type(dataset).__name__} {len(dataset)} {plain}"


def _write_order(path: Path, name: str, dataset: Any, first: Any, draw: Callable[[], Any]) -> None:
    inner, subsets = facts.unwrapped(dataset)
    most = min(max(2 * len(dataset), LEAST_READ), MOST_READ // facts.world_size())
    ids, sizes, batch = array("q"), array("q"), _plain(first)
    while batch and len(ids) <= most:
        ids.extend(batch)
        sizes.append(len(batch))
        try:
            batch = _plain(draw())
        except StopIteration:
            batch = []
    pool = array("q", range(len(dataset)) if subsets else ())
    for subset in subsets:
        indices = _plain(subset.indices if hasattr(subset.indices, "tolist") else [*subset.indices])
        ids, pool = (array("q", map(indices.__getitem__, one)) for one in (ids, pool))
    head = {
        "name": name,
        "ended": not batch,
        "lengths": [len(ids), len(sizes), len(pool)],
        "length": len(inner),
        "object": id(inner),
        "signature": _signature(inner),
    }
    draft = path.with_suffix(".draft")
    draft.write_bytes(b"".join([json.dumps(head).encode(), b"\n", ids, sizes, pool]))
    draft.replace(path)


def _write_probe(path: Path, dataset: Any) -> None:
    """Hash a few samples twice under one seed, and keep the fields that come out the same."""
    inner = facts.unwrapped(dataset)[0]

    def hashes() -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number in range(PROBED):
            random.seed(0)
            sys.modules["torch"].default_generator.manual_seed(0)
            with suppress(KeyError):
                sys.modules["numpy"].random.seed(0)
            sample = inner[(len(inner) - 1) * number // (PROBED - 1)]
            for name, values in field_hashes(sample, 0).items():
                found.setdefault(name, []).extend(values)
        return found

    first, second = hashes(), hashes()
    path.write_text(json.dumps({n: one for n, one in first.items() if second.get(n) == one}))


def count_the_rest(name: str, dataset: Any, first: Any, draw: Callable[[], Any]) -> None:
    """Have the epoch counted that began with the batch `first`. `draw` gives the next indices."""
    folder = Path(os.environ[schema.FOLDER_VARIABLE])
    path = folder / f"{os.getpid()}-{next(_numbers)}.order"

    def work() -> None:
        with (folder / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # one at a time, as each may copy a long list
            signal.alarm(LONGEST_S)
            _write_order(path, name, dataset, first, draw)
        if facts.world_size() > 1:
            _write_probe(path.with_suffix(".probe"), dataset)

    in_a_fork(work)
