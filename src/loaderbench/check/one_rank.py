"""This module gives the account of an epoch from the record of a loader in one process."""

import numpy as np

from loaderbench.check import account, account_text
from loaderbench.check.identity import Identity
from loaderbench.check.record import Record

NOT_COUNTED = (
    "Nothing tells its samples apart, so its epoch was not counted. Put each sample's index or "
    "name into the batch."
)


def account_of(record: Record, dataset_length: int | None) -> str:
    """Count the sampler's indices against the Dataset, or else the samples by a steady field."""
    identity = Identity(record, [record])
    first = identity.profile.first
    [share] = identity.shares([first], record.stream_workers)
    length = dataset_length or 0
    if first.indices and all(type(one) is int and 0 <= one < length for one in first.indices):
        share.ids = np.array(first.indices, np.int64)
        found = account.count([share], np.ones(length, np.int8))
    elif identity.is_exact:
        declared = record.stream_length or 0  # which may count batches, or be a guess
        found = account.count(
            [share],
            total=declared if declared >= len(np.unique(share.ids)) else None,
            is_stream=record.stream_workers > 0,
            ids_are_places=identity.ids_are_places,
            name_of=identity.name_of,
        )
    else:
        return NOT_COUNTED
    found.is_reshuffled = identity.profile.shuffles
    return account_text.describe(found)
