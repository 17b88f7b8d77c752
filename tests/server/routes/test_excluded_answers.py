"""A database with excluded results answers as one that never had them, and `include` undoes that."""

import itertools
import random
import re

import pytest

from support.commands import output_of
from support.records import H100, new_run, result
from tunebase import Client
from tunebase._model.identity import config_hash

H200 = "NVIDIA H200"
SIZES = (128, 256, 512, 1024)
BLOCKS = range(1, 10)
GOOD_DAY, BAD_DAY = "2026-01-01", "2026-01-02"
LAUNCH = {"launch": "a-signature"}
_QUESTION = {"kernel": "matmul", "kernel_hash": "abc", "device": H100, "versions": {"triton": "3.6"}}
_READ = (
    "/v1/best",
    "/v1/best?min_hosts=4&servable=true",
    "/v1/explain?kernel=matmul&value=BLOCK=2",
    "/v1/compare/runs?key.M=256",
    "/v1/compare/models",
    "/v1/compare/hosts?window=9999d",
    "/v1/compare/environments?old=triton=3.6&new=triton=3.7",
    f"/v1/compare/environments?old={H100}&new={H200}",
    "/v1/compare/revisions?old=commit=a&new=commit=b",
    "/v1/plots/compile?key.M=256",
    "/v1/plots/params?kernel=matmul",
    "/v1/heuristic?kernel=matmul&rule=set&environment=" + f"{H100}, triton 3.6",
    f"/v1/suggest?kernel=matmul&key.M=300&device={H100}&version.triton=3.6",
    "/",
    "/kernels",
    "/kernel?kernel=matmul",
    "/kernel/failures?kernel=matmul",
    "/compare",
)
_ASKED = (
    *(("/v1/winners", {"key": {"M": size}, "predict": 3}) for size in (128, 512, 300, 1500, 9000)),
    ("/v1/winners", {"key": {"M": 256}, "candidates": [config_hash({"BLOCK": each}) for each in (1, 2, 99)]}),
    ("/v1/winners", {"key": {"M": 256}, "device": H200}),
    ("/v1/winners", {"key": {}, "kernel": "stray"}),
    ("/v1/wider", {}),
    *(("/v1/standings", {"key": {"M": size}, "device": {"name": H100}}) for size in (128, 256)),
    ("/v1/sql", {"sql": "select * from v_best order by kernel, key, environment"}),
)
# What depends on the clock, and the notice that something is excluded.
_INCIDENTAL = re.compile(r'"since":"[^"]*"|<time.*?</time>|<p class="notice">This page leaves out.*?</p>\n?')


def answers(server):
    found = {path: server.http.get(path) for path in _READ}
    for path, body in _ASKED:
        found[f"{path} {body}"] = server.http.post(path, json=body if "sql" in body else _QUESTION | body)
    assert {name: each.text for name, each in found.items() if each.status_code != 200} == {}
    return {name: _INCIDENTAL.sub("", each.text) for name, each in found.items()}


def rows(day, latency_ms, first_seq=0, sizes=SIZES, blocks=BLOCKS, **members):
    """`latency_ms` gives a size's and block's latency, or its status."""
    made = []
    for seq, (size, block) in enumerate(itertools.product(sizes, blocks), first_seq):
        outcome = latency_ms(size, block)
        own = {"status": outcome, "error": f"{outcome} on {day}"} if isinstance(outcome, str) else {}
        facts = {"key": {"M": size}, "measured_at": f"{day}T00:{seq % 60:02}:00Z", "compile_s": block / 10}
        made.append(result(seq, block=block, latency_ms=outcome, kernel_hash="abc", **facts | own | members))
    return made


def good(noise):
    return lambda size, block: (
        "compile_error" if block == 9 else 1 + abs(block - size / 128) + noise.random() / 50
    )


def bad(size, block):
    """Too fast where it should be slow, and broken where it should win."""
    return {1: "wrong_result", 2: "crashed"}.get(block, 1 / block)


@pytest.fixture
def flaky_run(any_server):
    """Fills the server with good results, and gives a run that is still to go bad."""
    noise = random.Random(0)
    # More runs than a window holds, so that this problem gets summaries.
    batches = [
        (new_run(host=f"gpu-{each % 3}"), rows(GOOD_DAY, good(noise), sizes=[128], blocks=[1, 2, 8]))
        for each in range(66)
    ]
    for host, commit in (("gpu-0", "a"), ("gpu-1", "a"), ("gpu-2", "b"), ("flaky", "b")):
        run = new_run(host=host, model="llama", algorithm="random", tags={"commit": commit})
        batches.append((run, rows(GOOD_DAY, good(noise))))
    batches.insert(0, (new_run(versions={"triton": "3.7.0"}), rows(GOOD_DAY, good(noise))))
    body = {"batches": [{"run": run, "results": results} for run, results in batches]}
    assert any_server.http.post("/v1/batches", json=body).status_code == 200
    return batches[-1][0]


def test_answers_are_as_if_the_excluded_results_had_never_come(any_server, flaky_run):
    server = any_server
    clean = answers(server)
    exported = output_of("export", "--to", "jsonl", "--url", server.url)
    assert server.query("select count(*) from problem_summaries where runs is not null") == [(1,)]

    of_bad_host = {"host": "bad", "model": "other", "tuner": "helion", "tags": {"commit": "b"}}
    server.post(new_run(**of_bad_host), rows(BAD_DAY, bad, sizes=(*SIZES, 9000), blocks=(*BLOCKS, 99)))
    server.post(new_run(host="bad", device={"name": H200}), rows(BAD_DAY, bad))
    server.post(new_run(host="bad", versions={"triton": "3.7.0"}), rows(BAD_DAY, bad))
    server.post(new_run(host="bad"), [result(0, "stray", key={})])
    swept = {
        "sizes": [512],
        "blocks": [4],
        "checked": True,
        "stage": "final",
        "facts": LAUNCH | {"own": True},
    }
    launch = rows(BAD_DAY, lambda *_: 1.0, **swept, baseline="config")
    launch += rows(BAD_DAY, lambda *_: 0.001, 1, **swept | {"blocks": [77], "facts": LAUNCH | {"own": False}})
    server.post(sweep := new_run(host="gpu-0", tuner="tunebase"), launch)
    server.post(flaky_run, rows(BAD_DAY, bad, first_seq=100))
    spoiled = answers(server)
    assert [name for name in clean if spoiled[name] == clean[name]] == []

    server.query("ANALYZE")  # Autovacuum may do so at any time, and other plans give rows in another order.
    scopes = [{"host": "bad"}, {"run": sweep["id"]}, {"host": "flaky", "since": BAD_DAY}]
    with Client(server.url) as client:
        assert [client.exclude(**scope)["results"] for scope in scopes] == [123, 2, 36]
        assert_same(answers(server), clean)
        assert output_of("export", "--to", "jsonl", "--url", server.url) == exported

        for scope in scopes:
            client.include(**scope)
        assert_same(answers(server), spoiled)


def assert_same(found, expected):
    assert [name for name in expected if found[name] != expected[name]] == []
