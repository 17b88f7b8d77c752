"""`POST /v1/batches` and `POST /v1/runs/facts`."""

import gzip
import json

import pytest

from support.records import new_run, result


def batch(results, **facts):
    return {"run": new_run(**facts), "results": results}


def post(api, batches):
    answer = api.http.post("/v1/batches", json={"batches": batches})
    assert answer.status_code == 200, answer.text
    return answer.json()["answers"]


def receipt(accepted=0, duplicates=0, conflicts=()):
    return {"receipt": {"accepted": accepted, "duplicates": duplicates, "conflicts": list(conflicts)}}


def stored(api, kernel):
    return [(item["run_id"], item["seq"], item["latency_ms"]) for item in api.items("results", kernel=kernel)]


def test_each_batch_has_its_receipt_and_runs_keep_their_order(api, kernel):
    batches = [batch([result(seq, kernel, latency_ms=n) for seq in range(n)]) for n in range(1, 9)]
    assert post(api, batches) == [receipt(accepted=n) for n in range(1, 9)]
    rows = [(b["run"]["id"], r["seq"], r["latency_ms"]) for b in batches for r in b["results"]]
    assert stored(api, kernel) == rows
    batches[1]["results"][1]["latency_ms"] = 99
    body = gzip.compress(json.dumps({"batches": batches[:3]}).encode())
    again = api.http.post("/v1/batches", content=body, headers={"Content-Encoding": "gzip"})
    assert again.json()["answers"] == [receipt(0, 1), receipt(0, 1, [1]), receipt(0, 3)]
    assert stored(api, kernel) == rows
    assert post(api, []) == []


def test_a_run_may_come_twice_in_one_request(api, kernel):
    first = batch([result(0, kernel)])
    second = first | {"results": [result(0, kernel), result(1, kernel)]}
    third = first | {"results": [result(1, kernel, latency_ms=2)]}
    assert post(api, [first, second, third]) == [receipt(1), receipt(1, 1), receipt(conflicts=[1])]
    assert [row[1:] for row in stored(api, kernel)] == [(0, 1), (1, 1)]


def test_a_bad_batch_stores_nothing_and_costs_the_others_nothing(api, kernel):
    known = new_run()
    api.post(known, [result(0, kernel)])
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    good = [batch([result(0, kernel)]), batch([result(0, kernel, facts={"text": "\0"})])]
    bad = [
        batch([result(0, kernel), result(1, kernel, latency_ms=-1)]),
        batch([result(0, kernel, key=deep)]),
        batch([result(0, kernel)], id="no uuid"),
        {"run": known | {"device": {"name": "NVIDIA H200"}}, "results": [result(1, kernel)]},
        "no batch",
    ]
    for sent in [*([each] for each in bad), bad]:
        first, *refusals, last = post(api, [good[0], *sent, good[1]])
        assert all(
            sum(answer["receipt"][n] for n in ("accepted", "duplicates")) == 1 for answer in (first, last)
        )
        assert all(refusal["detail"] and "receipt" not in refusal for refusal in refusals)
    assert [(fault["index"], fault["member"]) for fault in refusals[0]["errors"]] == [(1, "latency_ms")]
    assert stored(api, kernel) == [(run["id"], 0, 1) for run in (known, good[0]["run"], good[1]["run"])]
    assert api.items("runs", run=[each["run"]["id"] for each in bad[:2]]) == []


@pytest.mark.parametrize(("runs", "size", "limit"), [(1001, 1, "1,000 batches"), (2, 5001, "10,000 results")])
def test_the_limits_hold_for_the_whole_request(api, kernel, runs, size, limit):
    batches = [batch([result(seq, kernel) for seq in range(size)]) for _ in range(runs)]
    answer = api.http.post("/v1/batches", json={"batches": batches})
    assert (answer.status_code, limit in answer.json()["detail"]) == (413, True)
    assert stored(api, kernel) == []


@pytest.mark.parametrize("body", [b"[]", b'{"batches": {}}', b'{"batches": ['])
def test_a_body_that_is_no_list_of_batches_is_refused(api, body):
    assert api.http.post("/v1/batches", content=body).status_code == 422


def test_the_facts_of_stored_runs_come_in_pages(api):
    large = [batch([], facts={"text": str(n) * 3 * 2**20}) for n in range(3)]
    batches = [batch([]), *large, batch([], facts={"a": 1})]
    post(api, batches)
    asked = {"runs": [new_run()["id"], *(each["run"]["id"] for each in reversed(batches))]}
    first = api.http.post("/v1/runs/facts", json=asked).json()
    second = api.http.post("/v1/runs/facts", json=asked | {"cursor": first["next"]}).json()
    assert (bool(first["next"]), second["next"]) == (True, None)
    wanted = [{"run_id": each["run"]["id"], "facts": each["run"].get("facts")} for each in batches]
    assert first["items"] + second["items"] == wanted
    for each in large:
        api.http.delete(f"/v1/runs/{each['run']['id']}")


def test_facts_are_asked_for_by_run_ids(api):
    assert api.http.post("/v1/runs/facts", json={"runs": []}).json() == {"items": [], "next": None}
    for body in {"runs": ["x"]}, {"runs": [new_run()["id"]] * 10_001}, {"runs": [], "cursor": "x"}:
        assert api.http.post("/v1/runs/facts", json=body).status_code == 422
