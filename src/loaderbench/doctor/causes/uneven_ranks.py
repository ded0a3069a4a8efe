from collections.abc import Iterator

from loaderbench.check import account_text
from loaderbench.doctor.agent.schema import EpochEnd
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import STUCK_S, Evidence, Loader


def _lengths(ranks: list[Loader]) -> list[int]:
    """Return the ranks' numbers of batches in the first epoch in which they differ.

    An epoch that has not ended counts as far as it got.
    """
    ended = [[end.batches for end in rank.all(EpochEnd)][:8] for rank in ranks]
    for epoch in range(max(map(len, ended))):
        known = [one[epoch] for one in ended if len(one) > epoch]
        running = (
            r.counts.in_epoch for r, one in zip(ranks, ended, strict=True) if len(one) == epoch
        )
        lengths = known + [count for count in running if count > min(known)]
        if len(set(lengths)) > 1:
            return lengths
    return []


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for ranks in (one for one in evidence.rank_groups if one[0].facts.world_size > 1):
        counted = evidence.by_indices.get(ranks[0].name)
        observed = _lengths(ranks)
        if not (lengths := counted.steps if counted and counted.is_uneven else observed):
            continue
        text = f"one rank's epoch has {min(lengths):,} batches, and another's has more"
        if counted and counted.is_uneven:
            text = account_text.steps(counted).replace("Rank", "rank", 1)
        fix = (
            "# Give every rank the same number of batches:\n"
            f"for batch in itertools.islice(loader, {min(lengths)}):\n"
            "# Or let the others go on without it: `with model.join():` around the epoch."
        )
        if observed and evidence.exit_code:
            yield Sighting(ranks[0].place, f"{text}, and the job then failed", fix=fix)
        elif observed and evidence.silent_s >= STUCK_S:
            text += f". No rank got any in the last {evidence.silent_s:.0f} s"
            yield Sighting(ranks[0].place, text, fix=fix)
        else:
            text += ". That hangs a job whose ranks meet at every step"
            yield Sighting(ranks[0].place, text, "info", fix=fix)


CAUSE = Cause(
    id="uneven-ranks",
    symptom="A distributed job hangs at the end of an epoch",
    mechanism="ranks have different numbers of batches",
    remedy="Give each the same number",
    fix="for batch in itertools.islice(loader, batches_per_rank):",
    detect=detect,
)
