"""`GET /v1/results/columns`."""

from support.records import new_kernel, new_run, result


def pages_of(server, **parameters):
    while True:
        answer = server.http.get("/v1/results/columns", params=parameters)
        assert answer.status_code == 200, answer.text
        yield (page := answer.json())
        if page["next"] is None:
            return
        parameters["cursor"] = page["next"]


def shared(page, name):
    """The values that were sent for a shared column, and each result's place among them."""
    return next((each["columns"][name], each["places"]) for each in page["shared"] if name in each["columns"])


def test_what_results_share_is_sent_once(shared_server):
    kernel, runs = new_kernel(), [new_run(), new_run()]
    for run in runs:
        at = "1970-01-01T00:00:01Z"
        shared_server.post(run, [result(seq, kernel, 64 >> seq, measured_at=at) for seq in range(2)])
    [page] = pages_of(shared_server, kernel=kernel, limit=4)
    assert page["results"]["seq"] == [0, 1, 0, 1]
    assert page["results"]["measured_at"] == [1_000_000] * 4
    assert shared(page, "run_id") == ([run["id"] for run in runs], [0, 0, 1, 1])
    assert shared(page, "config") == ([{"BLOCK": 64}, {"BLOCK": 32}], [0, 1, 0, 1])
    assert shared(page, "versions") == ([{"triton": "3.6.0"}], [0] * 4)
    assert shared(page, "error") == ([None], [0] * 4)
    filtered = pages_of(shared_server, kernel=kernel, limit=1, **{"config.BLOCK": 32})
    assert [each["results"]["seq"] for each in filtered] == [[1], [1]]
    assert [each["results"]["seq"] for each in pages_of(shared_server, kernel=new_kernel())] == [[]]


def test_long_sources_and_errors_end_a_page_early_and_nothing_is_lost(shared_server):
    sources, errors = new_run(), new_run()
    kernel, long = new_kernel(), "#" * 1_000_000
    shared_server.post(
        sources, [result(n, kernel, kernel_hash=f"r{n}", kernel_source=long) for n in range(9)]
    )
    shared_server.post(errors, [result(n, kernel, status="failed", error=long[:16_000]) for n in range(760)])
    for run, count in ((sources, 9), (errors, 760)):
        pages = [each["results"]["seq"] for each in pages_of(shared_server, run=run["id"], limit=10_000)]
        assert len(pages) == 2
        assert pages[0] + pages[1] == list(range(count))
