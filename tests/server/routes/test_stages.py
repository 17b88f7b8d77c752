"""A screen is never held against a final, in any report."""

from support.records import new_run, result
from tunebase import Client


def test_standings_give_each_stage_its_own_median_over_runs(api, kernel, shared_server):
    for screen_ms, final_ms in (1.0, 5.0), (2.0, 7.0), (9.0, None):
        finals = [result(2, kernel, 1, latency_ms=final_ms, stage="final")] if final_ms else []
        copied = result(1, kernel, 1, latency_ms=0.1, stage="copied")
        api.post(run := new_run(), [screened := result(0, kernel, 1, latency_ms=screen_ms), copied, *finals])
    with Client(shared_server.url) as client:
        facts = {name: run[name] for name in ("device", "versions")}
        (only,) = client.standings(kernel=kernel, key=screened["key"], **facts)["configs"]
    assert (only["screen_ms"], only["final_ms"], only["latency_ms"]) == (2, 6, 7)
