"""The pages of jobs and models, and the fleet's savings."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from support.markup import get, rows, words
from support.records import new_kernel, new_run, new_search, result
from tunebase_server.web.rendering import UNKNOWN


@pytest.fixture(scope="module")
def model(shared_server):
    """A job tuned a kernel in 40 s. The next reused it on two ranks, missed another and predicted a third."""
    name = new_kernel()
    facts = {"model": name, "versions": {"triton": "3.6.0"}}
    timings = enumerate((0.04, 0.02, 0.01))
    shared_server.post(
        new_run(group=f"{name}-1", tuner="triton", **facts),
        [result(n, name, block=n, latency_ms=ms, elapsed_s=13 * (n + 1), compile_s=10) for n, ms in timings],
    )
    second = facts | {"group": f"{name}-2"}
    old = (datetime.now(UTC) - timedelta(days=3)).isoformat()
    searches = [
        new_search(name, "tuned", configs=3, spent_s=40, group=f"{name}-1", reported_at=old, **facts),
        *(new_search(name, "reused", spent_s=0.5, reason="takes the winner", **second) for _ in range(2)),
        new_search(f"{name}_b", "missed", configs=8, spent_s=7, reason="was <b>edited</b>", **second),
        new_search(f"{name}_c", "predicted", configs=2, spent_s=2, **second),
    ]
    shared_server.post_searches(*searches)
    return name


def test_a_job_says_where_its_time_went_and_why(shared_server, model):
    page = get(shared_server, "/job", group=f"{model}-2")
    assert "Tuning time 10.0 s Time saved (estimate) 79.0 s in 3 of 4 searches" in words(page)
    assert rows(page, "kernels") == [
        [f"{model}_b", "triton", "1", "0", "8", UNKNOWN, "7.0 s 70.0%", "0.0 s"],
        [f"{model}_c", "triton", "1", "0", "2", UNKNOWN, "2.0 s 20.0%", UNKNOWN],
        [model, "triton", "2", "2", "0", UNKNOWN, "1.0 s 10.0%", "79.0 s"],
    ]
    assert ["missed", "was <b>edited</b>", f"{model}_b", "1", "7.0 s", "0.0 s"] in rows(page, "reasons")
    assert "<b>" not in page
    assert len(re.findall(r'href="/problems/[0-9]+[?]in=[0-9]+"', page)) == 1


def test_a_job_links_only_to_the_kernels_that_have_a_page(shared_server, model):
    links = re.findall(r'href="(/kernel[?][^"]*)"', get(shared_server, "/job", group=f"{model}-2"))
    assert [shared_server.http.get(html.unescape(link)).status_code for link in links] == [200]


def test_a_reused_winner_has_the_gain_that_the_fleet_measured(shared_server, model):
    (compared,) = shared_server.http.get("/v1/compare/models", params={"model": model}).json()["items"]
    assert (compared["untuned_ms"], compared["speedup"]) == (0.02, 2)
    for job, covered in ("1", "1 problem in 1 of 1 kernel:"), ("2", "1 problem in 1 of 3 kernels:"):
        page = get(shared_server, "/job/gains", group=f"{model}-{job}")
        (gain,) = rows(page, "gains")
        assert gain[:6] == [model, "1", "median config", "20.00 µs", "10.00 µs", "10.00 µs"]
        assert gain[6].startswith("2.00")
        assert covered in words(page)


def test_a_search_with_a_report_and_a_run_counts_once(shared_server, model):
    page = get(shared_server, "/jobs", model=model)
    assert [(row[0], *row[4:7]) for row in rows(page, "jobs")] == [
        (f"{model}-2", "4", "2", "10.0 s"),
        (f"{model}-1", "1", "0", "40.0 s"),
    ]
    assert [row[3:6] for row in rows(page, "models")] == [["5", "2", "50.0 s"]]
    assert len(rows(get(shared_server, "/job", model=model), "jobs")) == 2


@pytest.mark.parametrize(
    ("tuner", "clock", "spent"),
    [
        ("inductor", [(1, 2), (1, 5), (2, 7), (1, 1), (1, 3)], ["8.0 s", "7.0 s"]),
        ("tunebase", [(1, 2), (1, 5), (2, 7), (2, 9)], ["5.0 s", "4.0 s"]),
        ("helion", [(1, 2), (1, 5), (1, 4.5), (2, 3)], ["5.0 s", "3.0 s"]),
    ],
)
def test_without_reports_the_time_comes_from_the_results(shared_server, tuner, clock, spent):
    name = new_kernel()
    results = [result(n, name, block=n, key={"M": size}, elapsed_s=at) for n, (size, at) in enumerate(clock)]
    shared_server.post(new_run(group=name, tuner=tuner), results)
    page = get(shared_server, "/job", group=name)
    assert [(row[1], row[5]) for row in rows(page, "problems")] == list(
        zip(("M=1", "M=2"), spent, strict=True)
    )
    assert "Time saved (estimate) unknown" in words(page)
    assert "Reused unknown" in words(page)


def test_the_fleet_says_what_its_savings_cover(shared_server, model):
    week, day = (words(get(shared_server, "/fleet/savings", model=model, window=w)) for w in ("", "1d"))
    assert "Saved in the last 7 days 79.0 s in 4 of 5 searches Spent on tuning 50.0 s" in week
    assert "Saved in the last day 79.0 s in 3 of 4 searches Spent on tuning 10.0 s" in day
    assert "can be filtered only by" in get(shared_server, "/fleet/savings", shape="M=512")


def test_a_mistyped_job_offers_the_right_one(shared_server, model):
    answer = shared_server.http.get("/job", params={"group": f"{model}-3"})
    assert answer.status_code == 404
    for job in "12":
        assert f'<a href="?group={model}-{job}">' in answer.text
