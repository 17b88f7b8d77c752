"""Sampling decisions, on simulated timings."""

import random
import statistics

import pytest

from tunebase._tuning.measure.sampling import contenders, final, screen
from tunebase._tuning.measure.statistics import Samples


def noisy(latencies, noise=0.02, drift=0.0):
    generator, taken = random.Random(1), []

    def sample(order):
        for candidate in order:
            taken.append(latencies[candidate] * (1 + drift * len(taken)) * generator.lognormvariate(0, noise))
        return taken[len(taken) - len(order) :]

    return sample


def winner(standings):
    return min(standings, key=lambda candidate: standings[candidate].median)


@pytest.mark.parametrize("values", [[3.0], [1.0, 2.0], [5.0, 1.0, 9.0], [4.0, 1.0, 2.0, 8.0], [2.0] * 5])
def test_the_median_is_the_usual_one_without_uneven_ties(values):
    assert Samples(values).median == pytest.approx(statistics.median(values))


def test_the_median_sees_between_the_ticks_of_a_coarse_clock():
    assert 200 < Samples([200] * 90 + [201] * 10).median < Samples([200] * 60 + [201] * 40).median < 200.5


def test_a_config_far_behind_gets_fewer_samples():
    sample = noisy({0: 0.05, 1: 0.1, 2: 2.0, 3: 500.0})
    counts = [screen(sample, each, first, best_ms=0.05).count for each, first in enumerate([1, 1, 2.2, 500])]
    assert counts == [9, 3, 1, 1]


@pytest.mark.parametrize("first_call_ms", [0.5, 20.0])
def test_one_outlier_does_not_screen_a_config_out(first_call_ms):
    timings = iter([2.0] + [0.05] * 8)
    samples = screen(lambda order: [next(timings) for _ in order], 0, first_call_ms, best_ms=0.05)
    assert samples.median == pytest.approx(0.05, rel=0.005)


def test_contenders_are_the_close_ones_and_at_least_three():
    assert contenders({0: 9.0, 1: 1.0, 2: 5.0, 3: 7.0}) == [1, 2, 3]
    assert contenders({0: 1.1, 1: 1.0, 2: 1.05, 3: 1.15, 4: 2.0}) == [1, 2, 0, 3]


def test_the_final_finds_a_one_percent_lead_through_noise_and_drift():
    latencies = {number: 0.0101 + 0.0001 * number for number in range(19)} | {19: 0.01}
    standings = final(noisy(latencies, drift=1e-5), list(latencies), baseline=None)
    assert winner(standings) == 19
    assert len({samples.count for samples in standings.values()}) == 1


def test_a_clear_lead_ends_the_final_sooner_than_a_tie():
    clear = final(noisy({0: 0.01, 1: 0.02}), [0, 1], None)
    tied = final(noisy({0: 0.01, 1: 0.01}), [0, 1], None)
    assert clear[0].count < tied[0].count <= 600


def test_the_baseline_is_in_the_final_however_slow():
    latencies = dict.fromkeys(range(8), 0.01) | {8: 1.0}
    assert final(noisy(latencies), list(range(8)), baseline=8)[8].median == pytest.approx(1, rel=0.05)
