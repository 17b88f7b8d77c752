"""Making, listing and lifting exclusions; `since` and `before` in lists; the names of tokens."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support.commands import error_of, output_of, run_command
from support.records import H100, new_run, result
from support.server import Server
from tunebase import Client, TunebaseError


def day(number):
    return f"2026-01-{number:02}T00:00:00Z"


@pytest.fixture
def client(api, kernel):
    """Each test's host is named after its kernel. Other tests of this server see no exclusion."""
    with Client(api.url) as opened:
        yield opened
        if any(opened.exclusions(host=kernel)):
            opened.include(host=kernel)


@pytest.fixture
def post(api, kernel):
    def send(*days, **members):
        """A run with a config for each day, each faster than the one before."""
        run = new_run(host=kernel)
        api.post(run, [result(d, kernel, d, 1 / d, measured_at=day(d), **members) for d in days])
        return run["id"]

    return send


def excluded_days(client, kernel):
    """The list, its filter, the columns and the runs' counts must agree."""
    marks = {(each["run_id"], each["seq"]): each["excluded"] for each in client.results(kernel=kernel)}
    for wanted in (True, False):
        marked = [seq for (_, seq), mark in marks.items() if mark is wanted]
        assert [each["seq"] for each in client.results(kernel=kernel, excluded=wanted)] == marked
    page = client._connection.get("/v1/results/columns", {"kernel": kernel}, dict)
    (shared,) = (each for each in page["shared"] if "excluded" in each["columns"])
    assert [shared["columns"]["excluded"][place] for place in shared["places"]] == list(marks.values())
    assert sum(run["excluded_results"] for run in client.runs(kernel=kernel)) == sum(marks.values())
    return sorted(seq for (_, seq), mark in marks.items() if mark)


def winners(client, kernel):
    return [each["config"]["BLOCK"] for each in client.best(kernel=kernel)]


def test_a_window_holds_its_start_and_not_its_end(client, kernel, post):
    post(1, 2, 3, 4)
    receipt = client.exclude(host=kernel, since=day(2), before=day(4), reason="hot")
    assert receipt == {"results": 2, "runs": 1, "notes": []}
    assert excluded_days(client, kernel) == [2, 3]
    viewed = f"select seq from v_results where kernel = '{kernel}' and excluded order by seq"
    assert client.sql(viewed).rows == [[2], [3]]
    (listed,) = client.exclusions(host=kernel)
    assert [listed[name] for name in ("since", "before", "reason")] == [day(2), day(4), "hot"]


def test_an_open_exclusion_covers_later_results_until_the_host_is_repaired(api, client, kernel, post):
    post(1)
    assert "kept" in client.exclude(host=kernel, since=day(2))["notes"][0]
    post(3)
    api.post(new_run(host=kernel), [result(9, kernel, 9, 0.001)])  # It goes by its arrival.
    assert (excluded_days(client, kernel), winners(client, kernel)) == ([3, 9], [1])
    assert client.include(host=kernel, since=day(5))["results"] == 1
    assert (excluded_days(client, kernel), winners(client, kernel)) == ([3], [9])


def test_include_cuts_a_window_or_a_run_out(client, kernel, post):
    post(1, 2, 3)
    second = post(4, 5)
    client.exclude(host=kernel, reason="hot")
    assert winners(client, kernel) == []
    with pytest.raises(TunebaseError, match="Every result that matches is excluded"):
        client.explain(kernel=kernel)
    client.include(host=kernel, since=day(2), before=day(3))
    client.include(run=second, before=day(5))
    assert (excluded_days(client, kernel), winners(client, kernel)) == ([1, 3, 5], [4])
    assert {each["reason"] for each in client.exclusions(host=kernel)} == {"hot"}
    client.exclude(host=kernel)
    assert winners(client, kernel) == []
    client.include(host=kernel)
    assert (list(client.exclusions(host=kernel)), winners(client, kernel)) == ([], [5])


def test_a_run_that_names_its_host_late_is_excluded_then(api, client, kernel):
    client.exclude(host=kernel)
    api.post(run := new_run(host=None), [result(0, kernel)])
    assert winners(client, kernel) == [64]
    api.post(run | {"host": kernel}, [])
    assert winners(client, kernel) == []


def test_a_pin_waits_while_its_results_are_excluded(client, kernel, post):
    pinned = post(1)
    post(2)
    client.rule("pin", kernel=kernel, config={"BLOCK": 1})
    client.exclude(run=pinned)
    assert winners(client, kernel) == [2]
    client.include(run=pinned)
    assert winners(client, kernel) == [1]


def test_a_prediction_forgets_a_part_of_a_run_at_once(api, client, kernel, post):
    def predicted():
        question = {"kernel": kernel, "key": {"M": 600}, "device": H100, "predict": 1}
        return api.http.post("/v1/winners", json=question).json()["predicted"]

    post(1, 2)
    assert predicted() == [{"BLOCK": 2}]
    client.exclude(host=kernel, since=day(2))
    assert predicted() == [{"BLOCK": 1}]
    client.include(host=kernel)
    assert predicted() == [{"BLOCK": 2}]


def test_every_list_takes_since_and_before(api, client, kernel, post):
    old = post(1, 2, kernel_hash="old")
    api.post(new := new_run(host=kernel), [result(7, kernel, kernel_hash="new")])
    client.rule("ban", kernel=kernel, config={"BLOCK": 1})
    client.exclude(host=kernel, before="2020-01-01")

    def listed(**window):
        return (
            [each["seq"] for each in client.results(kernel=kernel, **window)],
            [each["run_id"] for each in client.runs(kernel=kernel, **window)],
            [each["kernel_hash"] for each in client.kernels(kernel=kernel, **window)],
            [each["kernel_hash"] for each in client.best(kernel=kernel, **window)],
            len([*client.rulings(kernel=kernel, **window), *client.exclusions(host=kernel, **window)]),
        )

    recent = [7], [new["id"]], ["new"], ["new"], 2
    assert listed(since="1h") == listed(since=timedelta(hours=1)) == recent
    assert listed(since=datetime.now(UTC) - timedelta(hours=1)) == recent
    assert listed(before="0.5d") == ([1, 2], [old], ["old"], ["old"], 0)
    assert listed(since="2026-01-02T02:00+02:00", before="2026-01-03") == ([2], [old], ["old"], ["old"], 0)


def test_a_window_finds_a_run_only_by_a_result_in_it(api, client, kernel):
    """The later batches reach beyond the first one at both ends, and far beyond their own arrival."""
    run, far = new_run(host=kernel), "2999-01-01T00:00:00Z"
    for seq, at in enumerate([day(5), day(2), far]):
        api.post(run, [result(seq, kernel, seq, measured_at=at)])

    def found(**window):
        listings = client.results, client.runs, client.kernels, client.best
        (count,) = {min(1, len(list(listing(kernel=kernel, **window)))) for listing in listings}
        return bool(count)

    assert all([found(since=far), found(before=day(3)), found(since=day(4), before=day(6))])
    assert not any([found(before=day(2)), found(since=day(3), before=day(5)), found(since="2999-01-02")])


def test_since_finds_a_result_from_a_clock_that_is_hours_ahead(api, client, kernel):
    now = datetime.now(UTC)
    api.post(new_run(), [result(0, kernel, measured_at=(now + timedelta(hours=14)).isoformat())])
    for listing in (client.results, client.runs, client.kernels, client.best):
        found = [len(list(listing(kernel=kernel, since=now + timedelta(hours=h)))) for h in (13, 15, 99)]
        assert found == [1, 0, 0]


@pytest.mark.parametrize(
    ("method", "query", "status", "words"),
    [
        ("POST", "since=7d", 422, "Name a host or a run"),
        ("POST", "host=", 422, "Name a host or a run"),
        ("POST", "host=h&kernel=k", 422, "kernel"),
        ("POST", "host=h&since=yesterday", 422, "an age such as"),
        ("POST", "host=h&since=99999999999w", 422, "an age such as"),
        ("POST", "host=h&since=1d&before=2d", 422, "earlier"),
        ("POST", "host=h&since=1d&since=2d", 422, "one value"),
        ("POST", "run=00000000-0000-0000-0000-00000000dead", 404, "There is no run"),
        ("DELETE", "host=never-excluded", 404, "No exclusion covers those results"),
    ],
)
def test_a_bad_scope_is_refused(api, method, query, status, words):
    answer = api.http.request(method, f"/v1/exclusions?{query}", json={})
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
    assert api.items("exclusions", host="h") == []


def test_the_commands(server):
    server.post(run := new_run(), [result(0)])
    at = "--url", server.url
    assert "give --host or --run" in error_of("exclude", *at)
    done = run_command("exclude", "--host", "gpu-01", "--since", "90d", "--reason", "a failing fan", *at)
    assert "Excluded 1 result of 1 run." in done.stderr
    assert "a failing fan" in output_of("exclusions", *at)
    assert "ok, excluded" in output_of("results", "--since", "1h", *at)
    assert output_of("export", "--to", "jsonl", *at) == ""
    assert json.loads(output_of("export", "--to", "jsonl", "--excluded", "true", *at))["seq"] == 0
    for page in ("/", "/runs", f"/runs/{run['id']}/results"):
        assert "excluded" in server.http.get(page).text
    repaired = run_command("include", "--host", "gpu-01", "--since", datetime.now(UTC).isoformat(), *at)
    assert repaired.stderr.startswith("Lifted the exclusion, so new results will count.")
    assert "Included 1 result" in run_command("include", "--run", run["id"][:8], *at).stderr


def test_runs_rulings_and_exclusions_name_their_token(any_db):
    admin = "a-token-from-the-settings"
    with Server(any_db, env={"TUNEBASE_ADMIN_TOKEN": admin}) as server:
        secret = output_of("token", "create", "ops", "--scope", "admin", "--db", any_db).strip()
        with Client(server.url, token=secret) as ops, Client(server.url, token=admin) as root:
            ops.post(run := new_run(algorithm="random"), [result(0), result(1, block=32)])
            root.post(run, [result(2, block=16)])
            ops.rule("ban", kernel="matmul", config={"BLOCK": 32}, all_shapes=True)
            root.rule("pin", kernel="matmul", config={"BLOCK": 16})
            ops.exclude(host="gpu-02")

            assert [each["token_name"] for each in (*ops.runs(), *ops.exclusions())] == ["ops", "ops"]
            ruled = [["ban", "ops"], ["pin", "TUNEBASE_ADMIN_TOKEN"]]
            assert [[each["ruling"], each["token_name"]] for each in ops.rulings()] == ruled
            assert ops.sql("select ruling, token_name from v_rulings order by ruling").rows == ruled
            others = "select distinct r.algorithm, u.token_name, x.token_name"
            others += " from v_results r, v_runs u, v_exclusions x"
            assert ops.sql(others).rows == [["random", "ops", "ops"]]

            root.include(host="gpu-02")
            ops.delete_run(run["id"])
        logged = [json.loads(line) for line in server.log().splitlines() if '"token_name"' in line]
        assert [
            (each["message"], each["token_name"], each.get("hosts"), each["runs"]) for each in logged
        ] == [
            ("excluded", "ops", ["gpu-02"], []),
            ("included", "TUNEBASE_ADMIN_TOKEN", ["gpu-02"], []),
            ("deleted", "ops", None, [run["id"]]),
        ]
