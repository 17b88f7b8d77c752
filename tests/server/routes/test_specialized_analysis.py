"""No analysis pools or pairs two specialisations of one key."""

import json
import runpy
from itertools import product

import pytest

from support.commands import output_of
from support.records import new_kernel, new_run, result
from tunebase import Client

SIDES = {"old": "triton=3.6", "new": "triton=3.7"}
LENGTHS = (1, 2, 32768, 65536)


def rows(kernel, sizes, lengths):
    """Block 1 wins a short sequence and block 2 a long one, but block 3 wins where M is 1,000 or more."""
    made = []
    for size, length, block in product(sizes, lengths, (1, 2, 3)):
        best = 3 if size >= 1000 else 1 + (length > 100)
        shape = {"key": {"M": size}, "specialization": {"A": [length, size], "T": length}}
        made.append(
            result(len(made), kernel, block, length * (1.0 + (block != best)), compile_s=1.0, **shape)
        )
    return made


@pytest.fixture(scope="module")
def client(shared_server):
    with Client(shared_server.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def swept(shared_server):
    kernel = new_kernel()
    shared_server.post(new_run(), rows(kernel, (8, 16, 32, 1024, 2048, 4096), LENGTHS))
    return kernel


def test_sides_pair_only_equal_specializations(api, client, kernel):
    api.post(new_run(), rows(kernel, [8], (1, 2, 65536)))
    api.post(new_run(versions={"triton": "3.7.0"}), rows(kernel, [8], (65536, 32768, 1)))
    answer = client.compare("environments", kernel=kernel, **SIDES)
    verdicts = {item["specialization"]["T"]: (item["verdict"], item["slowdown"]) for item in answer["items"]}
    assert verdicts == {1: ("same", 1), 65536: ("same", 1), 2: ("missing", None)}
    assert "1 problem that only the new side has" in answer["notes"][0]
    assert "T=65536" in api.http.get("/compare/environments/changes", params=SIDES | {"kernel": kernel}).text
    assert "T=65536" in output_of(
        "compare", "versions", *SIDES.values(), "--kernel", kernel, "--url", api.url
    )


def test_tables_and_figures_name_each_specialization(api, client, swept):
    asked = {"kernel": swept, "key": {"M": 8}}
    searches = client.compare("runs", **asked)["algorithms"]
    assert sorted((each["specialization"]["T"], each["best_known_ms"]) for each in searches) == [
        (length, length) for length in LENGTHS
    ]
    table = output_of("compare", "runs", "--kernel", swept, "--key", "M=8", "--url", api.url)
    assert all(f"T={length}\n" in table for length in LENGTHS)
    labels = {each["name"]: each["value"] for each in client.plot("heatmap", **asked)["params"]}
    assert len(set(labels["rows"])) == len(set(labels["shapes"])) == 4
    for figure in "convergence", "compile":
        assert len({each["problem"] for each in client.plot(figure, **asked)["data"]["values"]}) == 4
    assert (
        "specialization.T=65536"
        in api.http.get("/compare/searches", params={"kernel": swept, "key.M": 8}).text
    )
    closest = client.explain(value="BLOCK=2", **asked)["items"][0]["verdict"]["closest"]
    assert closest["specialization"]["T"] > 100


def test_a_rule_learns_from_the_specialization_and_still_picks_by_the_key_alone(api, swept, tmp_path):
    out, dump = tmp_path / "pick.py", tmp_path / "rule.json"
    output_of("heuristic", "--kernel", swept, "--out", out, "--dump", dump, "--url", api.url)
    pick = runpy.run_path(str(out))["pick"]
    assert [pick(M=20, T=1), pick(M=20, T=50000), pick(M=3000)] == [{"BLOCK": n} for n in (1, 2, 3)]
    assert pick(M=20) != {"BLOCK": 3}
    rule = json.loads(dump.read_text())
    assert (rule["version"], rule["key_members"]) == (1, ["M", "T"])


def test_suggestions_take_the_timings_of_one_specialization_only(api, client, swept):
    def first(*arguments):
        printed = output_of("suggest", "--kernel", swept, *arguments, "--url", api.url, "--format", "json")
        item = json.loads(printed)[0]
        return item["config"]["BLOCK"], item["basis"], item["latency_ms"]

    assert first("--key", "M=8", "--specialization", "T=65536") == (2, "measured", 65536)
    assert first("--key", "M=8", "--specialization", "T=1") == (1, "measured", 1)
    assert first("--key", "M=20", "--specialization", "T=131072") == (2, "predicted", None)
    answer = client.suggest(kernel=swept, key={"M": 8})
    assert {item["basis"] for item in answer["items"]} == {"predicted"}
    assert "results for 4 specialisations" in answer["notes"][0]


def test_a_key_with_one_specialization_needs_no_name_for_it(api, client, kernel):
    api.post(new_run(), rows(kernel, [8], [65536]))
    answer = client.suggest(kernel=kernel, key={"M": 8})
    assert (answer["items"][0]["basis"], answer["items"][0]["config"]) == ("measured", {"BLOCK": 2})
    assert "T=65536" in answer["notes"][0]
