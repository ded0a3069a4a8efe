"""This module counts what an epoch loses and repeats when it is cut and resumed."""

from collections import Counter

from loaderbench.check.identity import Identity
from loaderbench.check.record import Epoch


def count(
    identity: Identity, unbroken: list[Epoch], cut: int, resumed: list[Epoch]
) -> tuple[int | None, int]:
    """Return the samples that are lost and repeated, against each rank's unbroken epoch.

    The state was saved after `cut` batches. Of an epoch that was not read whole, the lost ones are
    not known, as they may yet come.
    """
    before, due, got = Counter[int](), Counter[int](), Counter[int]()
    is_whole = all(epoch.ended for epoch in unbroken + resumed)
    for epoch, rest in zip(unbroken, resumed, strict=True):
        ids, place = identity.ids_of(epoch).tolist(), sum(epoch.sizes[:cut])
        before.update(ids[:place])
        due.update(ids[place:])
        got.update(identity.ids_of(rest).tolist()[: None if is_whole else len(ids) - place])
    repeated = sum(n for one, n in (got - due).items() if one in before or one in due)
    return (due - got).total() if is_whole else None, repeated
