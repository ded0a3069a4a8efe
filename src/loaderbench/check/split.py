"""This module notices an iterable Dataset that is not split, so that each worker yields it all."""

from collections import Counter

from loaderbench.check.profile import Profile


def _is_unsplit(profile: Profile) -> bool:
    record, workers = profile.record, profile.record.stream_workers
    if not profile.first.ended:  # a Dataset with a length will end, once for each worker
        return record.workers_never_ask and record.stream_length is not None
    counts = Counter(profile.first.contents(sorted(profile.fixed)))
    if len(counts) > 1 and set(counts.values()) == {workers}:
        return True
    # Labels alone come many times anyway, so they count only beside the other evidence.
    come_in_multiples = len(counts) > 1 and not any(n % workers for n in counts.values())
    exceeds_its_length = counts.total() >= 2 * (record.stream_length or counts.total())
    return record.workers_never_ask and (come_in_multiples or exceeds_its_length)


def fault(profile: Profile) -> str:
    """Say if the workers repeat each other, which is wrong whatever the reference."""
    workers = profile.record.stream_workers
    if workers > 1 and _is_unsplit(profile):
        return (
            f"each of its {workers} workers yields the whole iterable Dataset, so every sample is "
            "repeated. Split it by get_worker_info()"
        )
    return ""


def remark(profile: Profile) -> str:
    """Warn of workers that could be repeating each other in an epoch that was not read whole."""
    record = profile.record
    if record.stream_workers > 1 and record.workers_never_ask and not profile.first.ended:
        return (
            "Its Dataset never asks get_worker_info(), so several workers are right only if it "
            "draws its samples at random."
        )
    return ""
