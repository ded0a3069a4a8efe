"""This module gives the account of a script's epoch, from its samplers or else from its batches."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from loaderbench.check import account
from loaderbench.check.account import Account, Share
from loaderbench.doctor.agent.schema import EpochEnd, Rows, SameOrder
from loaderbench.doctor.evidence import Evidence, Loader

DISTINCT_SHARE = 0.98
"""A field tells samples apart if this share of one worker's values are different."""


@dataclass
class Epoch:
    """This class holds the account of one epoch of a loader, on all the ranks that were seen."""

    ranks: list[Loader]
    account: Account
    is_exact: bool
    """This is false if samples are known by their values alone, which augmentation changes."""


def _batches(loader: Loader) -> tuple[list[Rows], bool]:
    """Return the hashed batches of the epoch that has most, and whether those are all of it."""
    by_epoch: defaultdict[int, list[Rows]] = defaultdict(list)
    for rows in loader.all(Rows):
        by_epoch[rows.epoch].append(rows)
    batches = max(by_epoch.values(), key=len, default=[])
    return batches, any(end.batches == len(batches) for end in loader.all(EpochEnd)[:1])


def _hashes(batches: list[Rows], name: str) -> np.ndarray:
    return np.array([one for rows in batches for one in rows.fields.get(name, ())], np.int64)


def _key_fields(of_readers: list[list[Rows]], names: list[str]) -> list[str]:
    """Return the field that best tells a sample in spite of its augmentation, and then its labels.

    Of the fields whose values differ within each reader, a steady one is shared by most.
    """
    columns = {name: [_hashes(batches, name) for batches in of_readers] for name in names}
    variety = {name: len(np.unique(np.concatenate(parts))) for name, parts in columns.items()}
    own = {name: [(len(np.unique(p)), len(p)) for p in parts] for name, parts in columns.items()}
    telling = [name for name in names if all(n >= DISTINCT_SHARE * of for n, of in own[name])]
    if not telling:
        return names
    id_fields = of_readers[0][0].id_fields
    best = min(telling, key=lambda name: (variety[name], name not in id_fields))
    labels = [
        name for name in id_fields if name in names and all(1 < n < of / 2 for n, of in own[name])
    ]
    return [best, *labels]


def by_batches(ranks: list[Loader]) -> Epoch | None:
    """Count the samples that were delivered, by the hashes of their fields."""
    seen, facts = [_batches(loader) for loader in ranks], ranks[0].facts
    if not all(batches for batches, _ in seen):
        return None
    filled = [rows for batches, _ in seen for rows in batches if rows.fields]
    names = sorted(set.intersection(*(set(rows.fields) for rows in filled))) if filled else []
    if not names:
        return None
    turns = max(1, facts.workers) if facts.iterable else 1
    readers = [batches[turn::turns] for batches, _ in seen for turn in range(turns)]
    keys = _key_fields([batches for batches in readers if batches], names)
    shares = []
    for batches, ended in seen:
        ids = np.bitwise_xor.reduce([_hashes(batches, name) + n for n, name in enumerate(keys)])
        sizes = np.array([len(rows.fields.get(keys[0], ())) for rows in batches], np.int64)
        shares.append(Share(ids, sizes, ended, facts.workers))
    total = None
    if facts.stream_length and facts.batch_size and len(ranks) >= facts.world_size:
        # A length may be that of the whole data, of this rank's share, or a number of batches.
        is_met = all(
            len(share.ids) > facts.stream_length - facts.batch_size * turns for share in shares
        )
        total = None if is_met and len(ranks) > 1 else facts.stream_length
        if len(np.unique(np.concatenate([share.ids for share in shares]))) > facts.stream_length:
            total = None
    found = account.count(shares, total=total, is_stream=facts.iterable, ids_are_places=False)
    found.repeated_examples = []  # a hash names no sample
    return Epoch(ranks, found, set(keys) <= set(filled[0].id_fields) or found.has_overlap)


def of_training(evidence: Evidence) -> Epoch | None:
    if not (ranks := evidence.training_ranks):
        return None
    if not (found := evidence.by_indices.get(ranks[0].name)):
        return by_batches(ranks)
    if ranks[0].all(SameOrder):
        found = replace(found, is_reshuffled=False)
    return Epoch(ranks, found, is_exact=True)


def gaps(evidence: Evidence, epoch: Epoch | None) -> Iterator[str]:
    """Yield what the training loader's account leaves open, as lines for "Not examined"."""
    if not (ranks := evidence.training_ranks):
        return
    opening, facts = "Whether every sample comes exactly once", ranks[0].facts
    if not epoch:
        what = (
            "its batches have nothing to compare" if facts.iterable else "its sampler was not read"
        )
        yield f"{opening} in {facts.name}: {what}."
    elif not epoch.is_exact:
        yield (
            f"{opening}: the values of {epoch.account.samples:,} samples show no overlap, but "
            "augmentation would hide one. Put each sample's index or name into the batch."
        )
    if facts.name in evidence.unlike_datasets:
        yield "Whether the ranks' Datasets overlap: they hold different samples under one index."
    if len(ranks) < facts.world_size:
        yield f"The other ranks: doctor saw {len(ranks)} of {facts.world_size}."
