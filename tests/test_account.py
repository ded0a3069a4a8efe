"""The account of an epoch, held against a plain count of what torch's samplers and streams give."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import BatchSampler, DistributedSampler

from loaderbench.check import account, account_text, mixing
from loaderbench.check.account import Share


def share_of(batches, **more):
    ids = np.array([one for batch in batches for one in batch], np.int64)
    return Share(ids, np.array([len(batch) for batch in batches], np.int64), **more)


def distributed(length, ranks, size, seed_of=lambda rank: 0, drops=(False, False)):
    samplers = (
        DistributedSampler(range(length), ranks, rank, seed=seed_of(rank), drop_last=drops[0])
        for rank in range(ranks)
    )
    return [list(BatchSampler(sampler, size, drops[1])) for sampler in samplers]


def streamed(parts, size):
    """The batches of one rank, whose workers deliver in turn."""
    batches = [list(BatchSampler(part, size, False)) for part in parts]
    return [one[n] for n in range(max(map(len, batches))) for one in batches if n < len(one)]


def counted(of_ranks, length, **options):
    workers = options.pop("workers", 0)
    shares = [share_of(batches, workers=workers) for batches in of_ranks]
    found = account.count(shares, np.ones(length, np.int8), **options)
    times = Counter(one for batches in of_ranks for batch in batches for one in batch)
    assert found.missing == length - len(times)
    assert found.repeated == times.total() - len(times)
    assert found.steps == [len(batches) for batches in of_ranks]
    return found


SIZES = st.integers(200, 3000), st.integers(1, 8), st.integers(1, 16)


@given(*SIZES, st.tuples(st.booleans(), st.booleans()))
def test_a_sound_split_is_counted_and_not_blamed(length, ranks, size, drops):
    found = counted(distributed(length, ranks, size, drops=drops), length)
    assert found.is_sound and not account_text.fault(found)
    assert found.repeats in ("none", "padding")
    assert found.mixing == (1 if size > 1 else None)


@given(*SIZES, st.booleans())
def test_seeds_of_each_rank_are_an_overlap(length, ranks, size, drop_last):
    found = counted(distributed(length, ranks + 1, size, lambda r: r, (False, drop_last)), length)
    assert (found.repeats, found.between, found.is_sound) == ("overlap", "ranks", False)


@given(*SIZES, st.integers(1, 4), st.sampled_from(["both", "rank", "worker", "twice"]))
def test_a_stream_is_sound_only_if_it_is_split_once_by_both(length, ranks, size, workers, split):
    def part(rank, worker):
        data = list(range(length * workers))
        data = data if split == "worker" else data[rank::ranks]
        data = data if split == "rank" else data[worker::workers]
        return data[worker::workers] if split == "twice" else data

    length *= ranks * workers
    of_ranks = [streamed([part(r, w) for w in range(workers)], size) for r in range(ranks)]
    found = counted(of_ranks, length * workers, workers=workers, is_stream=True)
    is_harmless = split == "both" or (ranks if split == "worker" else workers) == 1
    assert found.is_sound == is_harmless
    if split == "rank" and not is_harmless:
        assert (found.repeats, found.between) == ("copies", "workers")


@given(*SIZES, st.booleans())
def test_replacement_is_described_without_blame_unless_all_ranks_draw_alike(n, ranks, size, alike):
    def draws(rank):
        generator = torch.Generator().manual_seed(0 if alike else rank)
        return torch.randint(n * 4, (n,), generator=generator).tolist()

    found = counted([list(BatchSampler(draws(r), size, False)) for r in range(ranks + 1)], n * 4)
    assert (found.repeats, found.is_sound) == (("copies", False) if alike else ("chance", True))


def test_the_sentences_of_a_large_split():
    found = counted(distributed(1_281_167, 8, 64), 1_281_167)
    found.is_reshuffled = True
    assert account_text.describe(found) == (
        "Of 1,281,167 samples, each reaches exactly one of 8 ranks, and 1 is repeated as padding. "
        "Every rank takes 2,503 steps. The order is new in each epoch, and batches are as mixed as "
        "a full shuffle's."
    )


def test_a_fault_names_samples_ranks_workers_and_steps():
    found = counted([[[0, 1], [2, 3], [4, 5]], [[8, 9], [3, 10]]], 12, workers=2)
    assert account_text.fault(found) == (
        "of 12 samples, 3 are never read (25%), such as sample 6 and sample 7, and 1 is repeated "
        "between the ranks, such as sample 3 (rank 0 worker 1, rank 1 worker 1). Rank 1 takes 2 "
        "steps, and rank 0 takes 3, which hangs a job whose ranks meet at every step"
    )


def test_an_epoch_that_was_cut_says_what_was_covered():
    found = account.count([share_of([[n, n + 1]], ended=False) for n in (0, 2)])
    assert (found.missing, found.is_sound) == (None, True)
    assert account_text.describe(found).startswith("Of the first 4 samples of an epoch, each")


@pytest.mark.parametrize("run", [1, 4, 16, 64])
@pytest.mark.parametrize("by", ["place", "label"])
def test_a_batch_of_shuffled_runs_is_worth_one_sample_for_each_run(run, by):
    order = np.random.default_rng(0).permutation(np.arange(2**16).reshape(-1, run)).reshape(-1)
    given = (order, None) if by == "place" else (None, order // 4096)
    assert mixing.of_batches(np.full(2**10, 64), *given) == pytest.approx(1 / run, rel=0.15)
