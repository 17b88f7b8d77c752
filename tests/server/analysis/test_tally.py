import itertools
import random
from statistics import quantiles

from tunebase_server.analysis.winners.tally import StoredResult, TalliedRun, interquartile_range, tally_of


def test_the_interquartile_range_is_that_of_the_standard_library():
    noise = random.Random(0)
    for count in range(2, 20):
        values = [noise.random() for _ in range(count)]
        low, _, high = quantiles(values, n=4, method="inclusive")
        assert interquartile_range(values) == high - low


def test_the_shortcut_for_one_screen_gives_the_usual_tally():
    """An `unfinished` result before it changes nothing, but takes the long way."""
    run = TalliedRun(1, "gpu-01", 10, 7)
    started = StoredResult("unfinished", "screen", None, None, None, None, None, None, 1)
    members = (None, 0.1), (None, 1, 9), (None, 0, 1), (None, "config"), (None, -5, 5, 15)
    for *given, has_finals in itertools.product(*members, (False, True)):
        timed = StoredResult("ok", "screen", 2.0, *given, 20)
        assert tally_of(run, [timed], has_finals) == tally_of(run, [started, timed], has_finals)
