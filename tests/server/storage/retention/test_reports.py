"""Reports count pruned results, and say so where they need more than a record keeps."""

from datetime import UTC, datetime, timedelta

from support.pruning import prune
from support.records import new_run, result

START = datetime.now(UTC) - timedelta(days=1)


def search(slowdown):
    """Each config is faster than the one before, and two fail."""
    failure = {"status": "compile_error", "error": "no such layout"}
    return [
        result(
            seq,
            block=seq,
            latency_ms=slowdown * (50 - seq),
            compile_s=1 + seq / 8,
            elapsed_s=seq,
            measured_at=(START + timedelta(seconds=seq)).isoformat(),
            **(failure if seq in (3, 4) else {}),
        )
        for seq in range(24)
    ]


def test_reports_stay_whole_or_say_what_they_lack(any_server):
    runs = [new_run(host=f"gpu-{number}") for number in range(5)]
    for run, slowdown in zip(runs, (1, 1, 1, 1, 2), strict=True):
        any_server.post(run, search(slowdown))
    partly = {"host": "gpu-0", "before": (START + timedelta(seconds=3.5)).isoformat()}
    any_server.http.post("/v1/exclusions", params=partly, json={}).raise_for_status()

    def get(path):
        return any_server.http.get(path).raise_for_status()

    def whole():
        curves = [
            (each["configs"], each["slowdown"], [(p["configs"], p["latency_ms"]) for p in each["curve"]])
            for each in get("/v1/compare/runs").json()["items"]
        ]
        paths = ("compare/hosts", "compare/models", "explain", "kernels", "suggest?kernel=matmul&key.M=64")
        answers = [get(f"/v1/{path}").json()["items"] for path in paths]
        # The causes of failures come from their messages, which pruning removes.
        return [curves, *([item | {"causes": None} for item in items] for items in answers)]

    before = whole()
    assert "slow" in [gpu["verdict"] for gpu in before[1]]
    assert prune(any_server.db) == 5 * 23
    assert whole() == before

    compared = get("/v1/compare/runs").json()
    assert {(each["seconds"], each["compile_s"]) for each in compared["items"]} == {(None, None)}
    assert compared["pruned"] == 115
    for path, words in {
        "/v1/compare/runs": "115 results were pruned",
        "/v1/plots/convergence?x=seconds": "115 results were pruned",
        "/v1/plots/compile": "111 of these results were pruned",
        "/v1/explain": "111 of these results were pruned",
        "/kernel/failures?kernel=matmul": "9 pruned failures",
        f"/runs/{runs[1]['id']}": "Pruned: 23 of these results",
    }.items():
        assert words in get(path).text, path
