import itertools
from datetime import datetime

import pytest

from support.records import H100, new_kernel, new_run, result

DEVICES = (H100, "NVIDIA H200", "NVIDIA H200 NVL", "NVIDIA GH200", "NVIDIA H20")


@pytest.fixture(scope="module")
def fleet(shared_server):
    """Five runs, each with two kernels, three keys and four configs."""
    kernels, rows = [new_kernel(), new_kernel()], []
    keys = [
        {"M": 512, "dtype": "fp16"},
        {"M": 1024, "dtype": "fp16"},
        {"M": 512, "dtype": "bf16", "t": [1, 2]},
    ]
    configs = [{"w": 4, "on": True}, {"w": 8, "on": 1}, {"w": 4.5, "in": {"w": 8}}, {"w": "X", "num_ctas": 2}]
    for index, device in enumerate(DEVICES):
        run = new_run(
            host=f"h{index % 2}", device={"name": device}, group=kernels[0], tags={"job": str(index)}
        )
        results = [
            result(
                seq,
                kernel,
                latency_ms=1.0 + seq,
                key=key,
                config=config,
                status="ok" if seq % 7 else "crashed",
            )
            for seq, (key, config, kernel) in enumerate(itertools.product(keys, configs, kernels))
        ]
        shared_server.post(run, results[::-1])
        rows += [row | {"run_id": run["id"], "index": index} for row in results]
    return kernels, rows


def pages(api, route, **parameters):
    items, cursor = [], {}
    for _ in range(1000):
        page = api.http.get(f"/v1/{route}", params=parameters | cursor).json()
        assert len(page["items"]) == parameters["limit"] or page["next"] is None
        items += page["items"]
        if page["next"] is None:
            return items
        cursor = {"cursor": page["next"]}
    raise AssertionError("the pages never end")


FILTERS = [
    ({}, lambda row: True),
    ({"key.M": "512"}, lambda row: row["key"]["M"] == 512),
    ({"key.M": "512.0", "key.dtype": "bf16"}, lambda row: row["key"]["dtype"] == "bf16"),
    ({"key.M": ["1024", "7"]}, lambda row: row["key"]["M"] == 1024),
    ({"key.t": "[1, 2]"}, lambda row: "t" in row["key"]),
    ({"key.M": "7"}, lambda row: False),
    ({"config.w": "8"}, lambda row: row["config"]["w"] == 8),
    ({"config.w": "4"}, lambda row: row["config"]["w"] == 4),
    ({"config.w": "x"}, lambda row: False),
    ({"config.on": "true"}, lambda row: row["config"].get("on") is True),
    ({"config.num_ctas": "1"}, lambda row: "num_ctas" not in row["config"]),
    ({"status": "crashed"}, lambda row: row["status"] == "crashed"),
    ({"status": ["ok", "crashed"], "stage": "screen"}, lambda row: True),
    ({"device": "nvidia_h200"}, lambda row: row["index"] == 1),
    ({"device": "H20"}, lambda row: row["index"] == 4),
    ({"host": "h1", "key.M": "1024"}, lambda row: row["index"] % 2 and row["key"]["M"] == 1024),
    ({"tag.job": "3"}, lambda row: row["index"] == 3),
]


@pytest.mark.parametrize(("filters", "matches"), FILTERS, ids=[str(filters) for filters, _ in FILTERS])
def test_filtered_results_page_in_order_with_none_lost_or_doubled(api, fleet, filters, matches):
    kernels, rows = fleet
    for scope, wanted in (({"kernel": kernels[1]}, kernels[1:]), ({"group": kernels[0]}, kernels)):
        found = pages(api, "results", limit=11, **scope, **filters)
        expected = [(row["run_id"], row["seq"]) for row in rows if matches(row) and row["kernel"] in wanted]
        assert [(item["run_id"], item["seq"]) for item in found] == expected


def test_filters_that_match_very_many_keys_and_configs(api, kernel):
    rows = [
        result(i, kernel, key={"n": i, kernel: i % 2}, config={"n": i, kernel: i % 2}) for i in range(1200)
    ]
    api.post(new_run(), rows)
    for name in (f"key.{kernel}", f"config.{kernel}"):
        assert [item["seq"] for item in pages(api, "results", limit=250, **{name: 1})] == list(
            range(1, 1200, 2)
        )


@pytest.mark.parametrize(("route", "count"), [("best", 30), ("runs", 5), ("kernels", 2)])
def test_other_routes_page(api, fleet, route, count):
    whole = api.items(route, kernel=fleet[0])
    assert len(whole) == count
    assert pages(api, route, limit=1, kernel=fleet[0]) == whole


def test_counts_and_filters_of_other_routes(api, fleet):
    kernels, rows = fleet
    newest = api.items("runs", group=kernels[0])[0]
    assert newest["run_id"] == rows[-1]["run_id"]
    assert [newest[name] for name in ("results", "ok", "failed", "problems")] == [24, 20, 4, 6]
    assert (newest["kernels"], newest["kernel"]) == (2, None)
    (item,) = api.items("kernels", kernel=kernels[0], host="h1")
    assert [item[name] for name in ("ok", "failed", "problems", "runs")] == [50, 10, 3, 5]
    assert api.items("kernels", kernel=kernels[0], host="h9") == []
    (best,) = api.items("best", kernel=kernels[0], device="h200", **{"key.M": 1024})
    assert (best["latency_ms"], best["config"]) == (9.0, {"w": 4, "on": True})
    assert len(api.items("best", kernel=kernels[0], environment=best["environment"])) == 3


@pytest.mark.parametrize("route", ["results", "best", "runs", "kernels"])
def test_the_views_say_what_the_routes_say(api, fleet, route):
    name = fleet[0][0]
    items = api.items(route, kernel=name)
    answer = api.sql(
        f"select * from v_{route} where {'run_group' if route == 'runs' else 'kernel'} = '{name}'"
    ).json()
    rows = [dict(zip(answer["columns"], row, strict=True)) for row in answer["rows"]]
    assert len(rows) == len(items) > 0
    assert all(any(same(row, item) for row in rows) for item in items)


def same(row, item):
    row = {"group" if name == "run_group" else name: value for name, value in row.items()}
    assert list(row) == list(item)
    for name, value in item.items():
        if value and name.endswith("_at"):
            # SQLite's views give milliseconds.
            if (
                abs((datetime.fromisoformat(value) - datetime.fromisoformat(row[name])).total_seconds())
                > 0.001
            ):
                return False
        elif value != row[name]:
            return False
    return True


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("kernal=matmul", "kernal"),
        ("status=good", "compile_error"),
        ("limit=0", "limit"),
        ("limit=10001", "10,000"),
        ("limit=many", "limit"),
        ("cursor=nonsense", "cursor"),
        (f"cursor=1-{2**63}", "cursor"),
        ("run=x", "UUID"),
    ],
)
def test_a_bad_parameter_is_named(api, query, named):
    answer = api.http.get(f"/v1/results?{query}")
    assert answer.status_code == 422
    assert named in answer.json()["detail"]


def test_the_openapi_examples_work(any_server):
    paths = any_server.http.get("/openapi.json").json()["paths"]
    for route in ("/v1/results", "/v1/sql"):
        examples = paths[route]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert [any_server.http.post(route, json=e["value"]).status_code for e in examples.values()] == [
            200,
            200,
        ]
    for route in ("results", "best", "runs", "kernels"):
        shown = paths[f"/v1/{route}"]["get"]["responses"]["200"]["content"]["application/json"]["example"]
        assert shown["items"][0].items() <= any_server.items(route)[0].items()
    assert any_server.http.get("/docs").status_code == 200


def test_a_page_of_long_results_ends_early_and_the_next_goes_on_from_there(api, kernel):
    api.post(
        new_run(), [result(seq, kernel, status="compile_error", error="e" * 16_000) for seq in range(700)]
    )
    first = api.http.get("/v1/results", params={"kernel": kernel, "limit": 10_000})
    assert len(first.content) < 9 * 2**20
    rest = api.items("results", kernel=kernel, cursor=first.json()["next"])
    assert [item["seq"] for item in first.json()["items"] + rest] == list(range(700))


def test_a_page_of_long_runs_ends_early_and_the_next_goes_on_from_there(api, kernel):
    runs = [new_run(group=kernel, facts={"log": "f" * 2**22}) for _ in range(3)]
    for run in runs:
        api.post(run, [])
    first = api.http.get("/v1/runs", params={"group": kernel}).json()
    rest = api.items("runs", group=kernel, cursor=first["next"])
    assert len(rest) == 1
    assert [item["run_id"] for item in first["items"] + rest] == [run["id"] for run in runs[::-1]]
