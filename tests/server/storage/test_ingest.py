import gzip
import json

import pytest

from support.records import H100, new_run, result


def receipt(accepted=0, duplicates=0, conflicts=()):
    return {"accepted": accepted, "duplicates": duplicates, "conflicts": list(conflicts)}


def test_every_member_comes_back(api, kernel):
    sent = result(
        7,
        kernel,
        latency_ms=0.1 + 0.2,
        spread_ms=0.01,
        samples=11,
        stage="final",
        checked=True,
        baseline="config",
        source_status="correct",
        kernel_hash="abc",
        kernel_path="kernels/matmul.py",
        compile_s=1.5,
        registers=168,
        spills=0,
        shared_bytes=49152,
        generation=2,
        elapsed_s=3.25,
        measured_at="2026-01-02T03:04:05.678901Z",
        facts={"clock_mhz": 1980},
    )
    run = new_run(tuner="triton", model="llama")
    assert api.post(run, [sent]) == receipt(accepted=1)
    (item,) = api.items("results", kernel=kernel)
    assert {name: item[name] for name in sent} == sent
    assert (item["run_id"], item["host"], item["device"]) == (run["id"], "gpu-01", H100)
    assert (item["tuner"], item["model"]) == ("triton", "llama")
    assert api.post(run, [sent]) == receipt(duplicates=1)


def test_what_is_not_said_stays_unknown(api, kernel):
    api.post({"id": new_run()["id"]}, [result(0, kernel)])
    (item,) = api.items("results", kernel=kernel)
    unknown = ("host", "device", "tuner", "kernel_hash", "measured_at", "checked", "samples")
    assert [item[name] for name in unknown] == [None] * len(unknown)
    assert item["stage"] == "screen"


def test_a_repeat_changes_nothing_and_other_content_is_reported(api, kernel):
    run = new_run()
    api.post(run, [result(0, kernel), result(1, kernel), result(5, kernel)])
    again = [result(0, kernel), result(1, kernel, latency_ms=9.0), result(2, kernel), result(6, kernel)]
    assert api.post(run, again) == receipt(accepted=2, duplicates=1, conflicts=[1])
    stored = {item["seq"]: item["latency_ms"] for item in api.items("results", kernel=kernel)}
    assert stored == dict.fromkeys([0, 1, 2, 5, 6], 1.0)
    assert api.items("runs", run=run["id"])[0]["results"] == 5


def test_a_seq_twice_in_one_batch(api, kernel):
    batch = [result(0, kernel), result(0, kernel), result(0, kernel, block=32)]
    assert api.post(new_run(), batch) == receipt(accepted=1, duplicates=1, conflicts=[0])


def test_another_spelling_of_the_same_result_is_a_duplicate(api, kernel):
    run = new_run()
    first = result(
        0, kernel, key={"M": 1, "N": 2}, facts={"a": 1, "b": 2}, measured_at="2026-01-01T12:00:00Z"
    )
    second = first | {"key": {"N": 2.0, "M": 1}, "facts": {"b": 2, "a": 1.0}, "latency_ms": 1}
    api.post(run, [first])
    assert api.post(run, [second | {"measured_at": "2026-01-01T14:00:00+02:00"}]) == receipt(duplicates=1)


def test_config_identity(api, kernel):
    given = {"z": kernel, "a": 1.0, "maxnreg": None}
    same = [{"a": 1, "z": kernel}, {"z": kernel, "a": 1, "num_ctas": 1}]
    others = [{"z": kernel, "a": value} for value in (True, "1", 1.5, [1], {"b": None}, {})]
    others.append({"z": kernel, "a": 1, "num_ctas": 2})
    api.post(new_run(), [result(seq, kernel, config=c) for seq, c in enumerate([given, *same, *others])])
    items = api.items("results", kernel=kernel)
    assert [json.dumps(item["config"]) for item in items[:3]] == [json.dumps(given)] * 3
    assert len({item["config_hash"] for item in items}) == 1 + len(others)


def test_an_empty_batch_makes_the_run(api):
    run = new_run()
    assert api.post(run, []) == receipt()
    assert api.items("runs", run=run["id"])[0]["results"] == 0


@pytest.mark.parametrize("members", [1, 3])
def test_gzip(api, kernel, members):
    body = json.dumps({"run": new_run(), "results": [result(seq, kernel) for seq in range(500)]}).encode()
    step = len(body) // members + 1
    packed = b"".join(gzip.compress(body[start : start + step]) for start in range(0, len(body), step))
    answer = api.http.post("/v1/results", content=packed, headers={"Content-Encoding": "gzip"})
    assert answer.json() == receipt(accepted=500)


def test_a_newer_clients_members_are_no_reason_to_refuse(api, kernel):
    run = new_run(rack=7, device={"name": H100, "watts": 700})
    body = {"run": run, "results": [result(0, kernel, joules=0.3)], "protocol": 9}
    assert api.http.post("/v1/results", json=body).json() == receipt(accepted=1)


def test_a_kernels_source_is_sent_once_and_an_edit_is_a_new_revision(api, kernel):
    run = new_run()
    api.post(run, [result(0, kernel, kernel_hash="one")])
    api.post(
        run, [result(1, kernel, kernel_hash="one", kernel_source="v1"), result(2, kernel, kernel_source="v2")]
    )
    api.post(run, [result(3, kernel, kernel_hash="one", kernel_source="not v1")])
    revisions = api.items("kernels", kernel=kernel)
    assert sorted((item["kernel_source"], item["ok"]) for item in revisions) == [("v1", 3), ("v2", 1)]
    assert len(api.items("best", kernel=kernel)) == 2


def test_a_later_outcome_hides_unfinished(api, kernel):
    run = new_run()
    started = [result(seq, kernel, block, status="unfinished") for seq, block in enumerate([16, 32])]
    api.post(run, started)
    assert len(api.items("results", kernel=kernel)) == 2
    api.post(run, [result(2, kernel, 16), result(3, kernel, 16, status="unfinished")])
    assert [item["seq"] for item in api.items("results", kernel=kernel)] == [1, 2, 3]
    assert [item["seq"] for item in api.items("results", kernel=kernel, status="unfinished")] == [1, 3]
    assert api.query(f"select seq from v_results where kernel = '{kernel}' order by seq") == [
        (1,),
        (2,),
        (3,),
    ]
    assert api.items("runs", run=run["id"])[0]["results"] == 3
    assert api.query(f"select results from v_runs where run_id = '{run['id']}'") == [(3,)]


def test_an_unknown_fact_is_filled_in_once(api, kernel):
    run = {"id": new_run()["id"], "tags": {"team": "a"}}
    api.post(run, [result(0, kernel)])
    assert api.items("best", kernel=kernel)[0]["device"] is None
    api.post(run | {"device": {"name": H100}, "host": "first", "tags": {"job": 7}}, [])
    for _ in range(2):
        answer = api.post(run | {"host": "second", "tags": {"team": "b"}}, [result(1, kernel)])
        assert sorted(answer["ignored_facts"]) == ["host", "tags.team"]
    (stored,) = api.items("runs", run=run["id"])
    assert (stored["host"], stored["device"], stored["tags"]) == ("first", H100, {"team": "a", "job": 7})
    assert [(best["device"], best["hosts"]) for best in api.items("best", kernel=kernel)] == [(H100, 1)]


def test_timings_of_another_gpu_cannot_join_a_run(api, kernel):
    run = new_run()
    api.post(run, [result(0, kernel)])
    other = run | {"device": {"name": "NVIDIA H200"}, "model": "llama"}
    assert api.post(other, [result(0, kernel)]) == receipt(duplicates=1) | {"ignored_facts": ["device.name"]}
    answer = api.http.post("/v1/results", json={"run": other, "results": [result(1, kernel)]})
    assert answer.status_code == 422
    assert "device.name" in answer.json()["detail"]
    assert [(item["device"], item["model"]) for item in api.items("results", kernel=kernel)] == [(H100, None)]


def test_deleting_a_run_frees_its_id_and_its_wins(api, kernel):
    wrong, right = new_run(), new_run()
    api.post(wrong, [result(0, kernel, 16, 0.1)])
    api.post(right, [result(0, kernel, 32, 0.5)])
    assert api.items("best", kernel=kernel)[0]["config"] == {"BLOCK": 16}
    assert api.http.delete(f"/v1/runs/{wrong['id']}").json() == {"deleted_results": 1}
    assert api.items("best", kernel=kernel)[0]["config"] == {"BLOCK": 32}
    assert api.http.delete(f"/v1/runs/{wrong['id']}").status_code == 404
    api.http.delete(f"/v1/runs/{right['id']}")
    assert api.items("best", kernel=kernel) == api.items("kernels", kernel=kernel) == []
    assert api.post(wrong | {"device": {"name": "NVIDIA H200"}}, [result(0, kernel)]) == receipt(accepted=1)
