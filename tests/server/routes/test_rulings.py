import json

import pytest

from support.commands import error_of, output_of
from support.records import new_run, result
from tunebase import Client, TunebaseError
from tunebase._model.identity import config_hash


@pytest.fixture
def client(api, kernel):
    """On two keys, block 1 is fastest but wrong, then come 2 and 3, and 4 does not compile."""
    rows = [(1, {"latency_ms": 1.0}), (1, {"status": "wrong_result"}), (2, {"latency_ms": 2.0})]
    rows += [(3, {"latency_ms": 3.0}), (4, {"status": "compile_error"})]
    for size in (1, 2):
        api.post(
            new_run(), [result(seq, kernel, b, key={"M": size}, **more) for seq, (b, more) in enumerate(rows)]
        )
    with Client(api.url) as connected:
        yield connected


def winners(client, kernel):
    found = sorted(client.best(kernel=kernel), key=lambda best: best["key"]["M"])
    return [(best["config"]["BLOCK"], best["pinned"]) for best in found]


def test_a_ban_holds_where_it_was_made_until_it_is_cleared(client, kernel):
    ruled = client.rule("ban", kernel=kernel, key={"M": 1}, config={"BLOCK": 2}, reason="hangs")
    assert ruled == {"problems": 1, "configs": 1}
    assert winners(client, kernel) == [(3, False), (2, False)]
    assert [(r["key"], r["ruling"], r["reason"]) for r in client.rulings(kernel=kernel)] == [
        ({"M": 1}, "ban", "hangs")
    ]
    client.rule("clear", kernel=kernel, config_hash=config_hash({"BLOCK": 2})[:8])
    assert winners(client, kernel) == [(2, False), (2, False)]


def test_clearing_lifts_only_the_wrong_results_so_far(api, client, kernel):
    client.rule("clear", kernel=kernel, config={"BLOCK": 1})
    assert winners(client, kernel) == [(1, False), (1, False)]
    api.post(new_run(), [result(0, kernel, 1, key={"M": 2}, status="wrong_result")])
    assert winners(client, kernel) == [(1, False), (2, False)]


def test_a_pin_wins_until_it_is_replaced_or_found_wrong(api, client, kernel):
    client.rule("pin", kernel=kernel, config={"BLOCK": 1})
    client.rule("pin", kernel=kernel, config={"BLOCK": 3})
    assert winners(client, kernel) == [(3, True), (3, True)]
    api.post(new_run(), [result(0, kernel, 3, key={"M": 2}, status="wrong_result")])
    assert winners(client, kernel) == [(3, True), (1, False)]


def test_a_ruling_that_cannot_hold_is_refused(api, client, kernel):
    with pytest.raises(TunebaseError, match="has worked"):
        client.rule("pin", kernel=kernel, config={"BLOCK": 4})
    with pytest.raises(TunebaseError, match="needs a kernel"):
        client.rule("ban", config={"BLOCK": 2})
    several = f"/v1/rulings?kernel={kernel}&config.BLOCK=2&config.BLOCK=3"
    assert "only one can be pinned" in api.http.post(several, json={"ruling": "pin"}).json()["detail"]
    assert list(client.rulings(kernel=kernel)) == []


def test_the_commands(server):
    server.post(new_run(), [result(0, block=1), result(1, block=2, latency_ms=2.0)])
    where, slower = ["--url", server.url, "--kernel", "matmul"], config_hash({"BLOCK": 2})[:8]
    assert "--config" in error_of("ban", *where)
    output_of("pin", slower, "--reason", "deterministic", *where)
    assert {"pinned", slower, "BLOCK=2"} <= set(output_of("best", *where).split())
    assert json.loads(output_of("rulings", "--format", "json", *where))[0]["reason"] == "deterministic"


def test_a_ban_on_all_shapes_is_listed_and_never_suggested(api, client, kernel):
    where = ["--url", api.url, "--kernel", kernel]
    output_of("ban", "--config", "BLOCK=2", "--all-shapes", *where)
    assert "ban on all shapes" in output_of("rulings", *where)
    assert [each["config"] for each in client.suggest(kernel=kernel, key={"M": 4})["items"]] == [{"BLOCK": 3}]
    assert "Only a ban" in error_of("pin", "--config", "BLOCK=2", "--all-shapes", *where)


def test_the_tables_show_an_overridden_pin(api, client, kernel):
    client.rule("pin", kernel=kernel, config={"BLOCK": 3})
    api.post(new_run(), [result(0, kernel, 3, key={"M": 2}, status="crashed")])
    where = ["--url", api.url, "--kernel", kernel, "--key", "M=2"]
    assert "pin, overridden: crashed" in output_of("rulings", *where)
    assert f"pin {config_hash({'BLOCK': 3})[:8]} is barred" in " ".join(output_of("best", *where).split())
