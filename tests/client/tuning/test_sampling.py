"""Sampling decisions, on simulated timings."""

import itertools
import random
import statistics

import pytest

from tunebase._tuning.measure.sampling import contenders, final, screen
from tunebase._tuning.measure.statistics import Samples


def noisy(latencies, noise=0.02, drift=0.0, seed=1):
    generator, taken = random.Random(seed), []

    def sample(order):
        for candidate in order:
            taken.append(latencies[candidate] * (1 + drift * len(taken)) * generator.lognormvariate(0, noise))
        return taken[len(taken) - len(order) :]

    return sample


def winner(samples_of):
    return min(samples_of, key=lambda candidate: samples_of[candidate].median)


@pytest.mark.parametrize("values", [[3.0], [1.0, 2.0], [5.0, 1.0, 9.0], [4.0, 1.0, 2.0, 8.0], [2.0] * 5])
def test_the_median_is_the_usual_one_without_uneven_ties(values):
    assert Samples(values).median == pytest.approx(statistics.median(values))


def test_the_median_sees_between_the_ticks_of_a_coarse_clock():
    assert 200 < Samples([200] * 90 + [201] * 10).median < Samples([200] * 60 + [201] * 40).median < 200.5


def test_a_config_far_behind_gets_fewer_samples():
    sample = noisy({0: 0.05, 1: 0.1, 2: 2.0, 3: 500.0})
    close, behind, far_behind, huge = (
        screen(sample, each, first_call_ms, best_ms=0.05).count
        for each, first_call_ms in enumerate([1, 1, 2.2, 500])
    )
    assert close >= 2 * behind
    assert behind > far_behind >= huge == 1


@pytest.mark.parametrize("first_call_ms", [0.5, 20.0])
def test_one_outlier_does_not_screen_a_config_out(first_call_ms):
    timings = itertools.chain([2.0], itertools.repeat(0.05))
    samples = screen(lambda order: [next(timings) for _ in order], 0, first_call_ms, best_ms=0.05)
    assert samples.median == pytest.approx(0.05, rel=0.005)


def test_close_configs_contend_and_clear_losers_do_not():
    close = {number: 1.05 - 0.01 * number for number in range(6)}
    assert contenders(close | {6: 2.0, 7: 9.0}) == [5, 4, 3, 2, 1, 0]


def test_a_lone_leader_still_faces_the_next_best():
    assert contenders({0: 9.0, 1: 1.0, 2: 5.0, 3: 7.0})[:2] == [1, 2]


@pytest.mark.parametrize("seed", range(10))
def test_the_final_finds_a_one_percent_lead_through_noise_and_drift(seed):
    latencies = {number: 0.0101 + 0.0001 * number for number in range(19)} | {19: 0.01}
    samples_of = final(noisy(latencies, drift=1e-5, seed=seed), list(latencies), baseline=None)
    assert winner(samples_of) == 19
    assert len({samples.count for samples in samples_of.values()}) == 1


def test_a_clear_lead_ends_the_final_sooner_than_a_tie():
    clear = final(noisy({0: 0.01, 1: 0.02}), [0, 1], None)
    tied = final(noisy({0: 0.01, 1: 0.01}), [0, 1], None)
    assert 2 * clear[0].count < tied[0].count


def test_a_tie_of_slow_configs_gets_fewer_samples_than_one_of_fast_ones():
    fast, slow = (final(noisy({0: ms, 1: ms}), [0, 1], None)[0].count for ms in (0.01, 100.0))
    assert 1 < slow < fast / 10


def test_the_baseline_is_in_the_final_however_slow():
    latencies = dict.fromkeys(range(8), 0.01) | {8: 1.0}
    assert final(noisy(latencies), list(range(8)), baseline=8)[8].median == pytest.approx(1, rel=0.05)
