"""Where one copy of a Dataset stands. Its reader reports the changes, and a state holds the sum."""

import pickle
from typing import Any, NamedTuple

from loaderbench.kit.loading.seeds import RandomState

Changes = dict[str, Any]
"""Fields of a `Place`."""


def has_mark(batch: int) -> bool:
    """Whether a place keeps the fingerprint of the batch with this number, counted from 1."""
    return batch & (batch - 1) == 0


class Anchor(NamedTuple):
    """A point that a stream can be put back to, and read on from."""

    batches: int
    random: RandomState | None
    saved: bytes
    """A pickled dict, with the states of the "dataset", its "iterator" and its "generators"."""


class Place(NamedTuple):
    random: RandomState | None = None
    """Of a worker's global generators."""
    saved: bytes | None = None
    """As an anchor's. The remaining fields are for streams."""
    is_earlier: bool = True
    """Whether it is that of an earlier pass, as nothing of this one has been delivered."""
    batches: int = 0
    ended: bool = False
    marks: tuple[int, ...] = ()
    """Fingerprints of the batches number 1, 2, 4, 8 and so on."""
    start: Anchor | None = None
    previous: Anchor | None = None
    latest: Anchor | None = None
    first_random: RandomState | None = None
    """Without workers, the loop may draw random numbers between `iter` and the first batch."""
    tells_position: bool | None = None
    """Whether the Dataset's state changes with every batch, once that is known."""
    changes_itself: bool = False
    """Whether a pass changes the Dataset's attributes, so that the next one may depend on it."""

    @property
    def leads_on(self) -> bool:
        """Whether the next pass is best reached from the end of this one."""
        return self.changes_itself if self.tells_position is None else self.tells_position

    def after(self, changes: Changes) -> "Place":
        place = self._replace(**changes)
        if not (latest := changes.get("latest")):
            return place
        is_later = (
            "previous" not in changes and self.latest and self.latest.batches < latest.batches
        )
        return place._replace(
            latest=latest._replace(random=latest.random or place.random),
            previous=self.latest if is_later else place.previous,
        )

    def plain(self) -> dict[str, Any]:
        """With nothing pickled, so that loading a checkpoint can check what is in it."""
        fields = self._asdict() | {"saved": self.saved and pickle.loads(self.saved)}
        for name in _ANCHORS:
            if anchor := fields[name]:
                fields[name] = [anchor.batches, anchor.random, pickle.loads(anchor.saved)]
        return fields

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Place":
        fields: dict[str, Any] = plain | {"marks": tuple(plain["marks"])}
        fields["saved"] = None if plain["saved"] is None else pickle.dumps(plain["saved"])
        for name in _ANCHORS:
            if anchor := plain[name]:
                fields[name] = Anchor(anchor[0], anchor[1], pickle.dumps(anchor[2]))
        return cls(**fields)


_ANCHORS = "start", "previous", "latest"
