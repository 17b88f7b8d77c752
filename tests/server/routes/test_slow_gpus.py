"""A GPU is judged by its newest timings."""

from datetime import UTC, datetime, timedelta

import pytest

from support.commands import run_command
from support.records import new_run, result


@pytest.fixture
def timed(api, kernel):
    """Posts 12 timings at `factor` times the usual latency. Five peers timed them long ago."""

    def timed(host, factor, hours_ago, size=1, run=None, first_seq=0, **facts):
        members = {"key": {"M": size}}
        if hours_ago is not None:
            members["measured_at"] = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        rows = [result(first_seq + n, kernel, n, (n + 1) * factor, **members) for n in range(12)]
        api.post(run or new_run(host=host, **facts), rows)

    for number in range(5):
        for size in (1, 2):
            timed(f"peer-{number}", 1, 1000, size)
    return timed


@pytest.fixture
def judged(api, kernel):
    def judged(host, **query):
        (peer,) = api.http.get("/v1/compare/hosts", params={"kernel": kernel, "host": host, **query}).json()[
            "items"
        ]
        return peer["verdict"], peer["slowdown"] and round(peer["slowdown"], 6), peer["by_arrival"]

    return judged


@pytest.mark.parametrize("size", [1, 2], ids=["the same problem", "another problem"])
def test_one_search_shows_that_a_gpu_became_slow_or_was_repaired(timed, judged, size):
    for hours_ago in (30, 0.3, 0.2):
        timed("breaks", 1, hours_ago)
        timed("repaired", 1.5, hours_ago)
    timed("breaks", 1.4, 0.1, size)
    timed("repaired", 1, 0.1, size)
    timed("breaks", 1, 20, size)  # An old spool arrives late.
    assert judged("breaks") == ("slow", 1.4, False)
    assert judged("repaired") == ("normal", 1, False)


def test_a_long_run_is_judged_by_its_end(timed, judged):
    run = new_run(host="watched")
    for turn, factor in enumerate((1, 1, 1, 1, 1, 1, 1.3)):
        timed(None, factor, 7 - turn, run=run, first_seq=12 * turn)
    assert judged("watched") == ("slow", 1.3, False)


def test_old_timings_give_no_all_clear_and_every_answer_names_the_window(api, kernel, timed, judged):
    timed("idle", 1.5, 200)
    assert judged("idle") == judged("peer-0") == ("no recent timings", None, False)
    assert judged("idle", window="9d") == ("slow", 1.5, False)
    page = api.http.get("/fleet/slow", params={"kernel": kernel}).text
    assert "No GPU can be compared with its peers by its timings of the last 7 days." in page
    assert "6 of 6 GPUs timed nothing" in page
    assert "1.50" in api.http.get("/fleet/slow", params={"kernel": kernel, "window": "9d"}).text
    done = run_command("compare", "hosts", "--kernel", kernel, "--window", "201h", "--url", api.url)
    assert "+50.0%" in done.stdout
    assert "in the last 201 hours" in done.stderr
    for bad in ("7", "0d", "1w", "999999d"):
        assert api.http.get("/v1/compare/hosts", params={"window": bad}).status_code == 422


def test_timings_with_no_time_count_from_their_arrival_and_an_imported_log_hides_nothing(timed, judged):
    timed("undated", 1, None)
    timed("undated", 1.2, None)
    timed("logged", 1.2, None, origin="old.log")
    assert judged("undated") == judged("logged") == ("slow", 1.2, True)
    timed("live", 1.3, 5)
    timed("live", 1, None, origin="old.log")
    assert judged("live") == ("slow", 1.3, False)
    timed("dated-run", 1, None, origin="other.log", started_at="2020-01-01T00:00:00Z")
    assert judged("dated-run") == ("no recent timings", None, False)


def test_a_clock_that_is_ahead_does_not_outrank_later_timings(timed, judged):
    timed("ahead", 1, -500)
    timed("ahead", 1.3, -1)
    assert judged("ahead") == ("slow", 1.3, False)


def test_excluded_timings_do_not_count(api, kernel, timed, judged):
    timed(kernel, 1, 5)
    timed(kernel, 1.3, 1)
    since_us = int((datetime.now(UTC) - timedelta(hours=2)).timestamp() * 10**6)
    api.query(f"INSERT INTO exclusions (host, since_us, made_us) VALUES ('{kernel}', {since_us}, 0)")
    assert judged(kernel) == ("normal", 1, False)
