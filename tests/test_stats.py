import numpy as np
import pytest
from scipy.special import stdtrit
from scipy.stats import ttest_1samp

from loaderbench.report.paired import PairedNoise
from loaderbench.report.stats import Noise, mean_range, peaks_differ, student_bound


@pytest.mark.parametrize(("repeats", "spread"), [(1, 0.2), (3, 0.05), (3, 0.3), (5, 0.1)])
def test_equal_cases_are_called_different_about_once_in_a_hundred_at_most(repeats, spread):
    tables = np.random.default_rng(0).lognormal(0, spread, (1000, 6, repeats)).tolist()
    calls = [Noise(table).ratio(table[0], table[1]).differs_from_one for table in tables]
    assert np.mean(calls) <= 0.015


def test_repeats_resolve_what_one_trial_cannot():
    slow, fast = [100, 102, 98], [130, 128, 133]
    assert Noise([slow, fast]).ratio(fast, slow).low > 1.15
    once = Noise([slow[:1], fast[:1]])
    assert not once.measured
    assert not once.ratio(fast[:1], slow[:1]).differs_from_one
    assert once.ratio([300], [100]).differs_from_one


def test_a_noisy_case_answers_for_its_own_noise():
    steady, wild = [[100, 101, 99]] * 20, [60, 150, 300]
    assert not Noise([*steady, wild]).ratio(wild, steady[0]).differs_from_one


def test_peaks_tie_when_close_or_overlapping():
    assert not peaks_differ([100], [104])
    assert not peaks_differ([100, 140], [130, 150])
    assert peaks_differ([100, 101], [110, 111])


@pytest.mark.parametrize("degrees", [1, 2, 4, 5, 17, 300])
def test_students_bound_is_scipys(degrees):
    assert student_bound(degrees) == pytest.approx(stdtrit(degrees, 0.995))


def test_the_range_of_a_mean_is_scipys():
    losses = [0.03, -0.01, 0.02, 0.05, -0.02]
    assert mean_range(losses) == pytest.approx(ttest_1samp(losses, 0).confidence_interval(0.99))


def test_cases_that_never_met_are_compared_through_those_that_met_both():
    slow, fast = {"a": 100, "b": 50}, {"c": 600, "d": 150}
    between = [{"a": 10, "d": 5}, {"b": 10, "c": 40}]
    assert PairedNoise([slow, fast, *between]).ratio(fast, slow).value == pytest.approx(3)
    assert PairedNoise([slow, fast]).ratio(fast, slow) is None


def test_ranges_hold_when_each_repeat_is_split_into_two_heats():
    random, misses = np.random.default_rng(0), 0
    for _ in range(500):
        table = [{} for _ in range(10)]
        for repeat in range(4):
            for half, members in enumerate(random.permutation(10).reshape(2, 5)):
                drift = random.lognormal(0, 0.3)
                for member in members:
                    table[member][f"{repeat} {half}"] = drift * random.lognormal(0, 0.03)
        ratio = PairedNoise(table).ratio(table[0], table[1])
        misses += ratio.differs_from_one
        assert ratio.high / ratio.value < 1.2
    assert misses <= 8


def test_a_table_of_two_takes_its_spread_from_the_whole_run():
    tables = [
        [{f"{table} {repeat}": speed + repeat for repeat in range(4)} for speed in (100, 110)]
        for table in range(3)
    ]
    slow, fast = tables[0]
    whole_run = PairedNoise(case for table in tables for case in table)
    assert not PairedNoise([slow, fast]).ratio(fast, slow).differs_from_one
    assert PairedNoise([slow, fast], whole_run).ratio(fast, slow).differs_from_one
