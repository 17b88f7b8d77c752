"""Timings are ranked together only within one specialisation and one environment."""

import csv
import io
import json

from support.commands import error_of, output_of
from support.records import new_kernel, new_run, result
from tunebase import Client, Recorder

AMD = "AMD Radeon Graphics"


def winners(server, kernel, member="specialization", **filters):
    return [
        (each[member], each["config"]["BLOCK"]) for each in server.items("best", kernel=kernel, **filters)
    ]


def test_each_specialization_has_its_own_winner_wherever_a_problem_shows(shared_server):
    server, kernel = shared_server, new_kernel()
    short, long = {"x": [8, 1], "T": 1, "H": 8}, {"x": [8, 65536], "T": 65536, "H": 8}
    with Recorder(server.url, device="NVIDIA H200", versions={}) as recorder:
        for specialization, block, latency_ms in [
            (short, 16, 0.01),
            (long, 16, 9.0),
            ({"H": 8.0, "T": 65536, "x": (8, 65536)}, 32, 5.0),
            (None, 64, 2.0),
            ({}, 128, 3.0),
        ]:
            problem = {"kernel": kernel, "key": {"M": 512}, "specialization": specialization}
            recorder.log(**problem, config={"BLOCK": block}, latency_ms=latency_ms)

    assert sorted(winners(server, kernel), key=lambda each: each[1]) == [(short, 16), (long, 32), (None, 64)]
    assert winners(server, kernel, **{"specialization.T": 65536, "key.M": 512}) == [(long, 32)]
    assert (
        winners(server, kernel, **{"key.T": 65536})
        == winners(server, kernel, **{"specialization.M": 512})
        == []
    )
    with Client(server.url) as client:
        found = client.results(kernel=kernel, specialization={"x": [8, 65536]})
        assert [(each["seq"], each["specialization"]) for each in found] == [(1, long), (2, long)]
    for view, count in ("v_results", 2), ("v_best", 1):
        where = f"kernel = '{kernel}' AND CAST(specialization ->> 'T' AS text) = '65536'"
        answer = server.sql(f"SELECT specialization FROM {view} WHERE {where}").json()
        assert answer["rows"] == [[long]] * count

    command = ["--url", server.url, "--kernel", kernel]
    table = output_of("best", *command).partition("specialisation")[2].splitlines()[2:]
    assert [line.split()[0] for line in table] == ["unknown", "T=1", "T=65536"]
    assert "T=65536" in output_of("results", *command)
    (row,) = csv.DictReader(
        io.StringIO(output_of("best", *command, "--specialization", "T=1", "--format", "csv"))
    )
    assert json.loads(row["specialization"]) == short
    page = server.http.get("/kernel", params={"kernel": kernel}).text
    assert page.index(">T=1<") < page.index(">T=65536<")
    assert "[8,65536]" not in page


def test_a_batch_may_leave_out_the_facts_that_its_run_has_stored(shared_server):
    kernel, run = new_kernel(), new_run(tuner="triton", facts={"arguments": {"T": 3000, "M": 512}})
    shared_server.post(run, [result(0, kernel, 16)])
    shared_server.post(
        {"id": run["id"]}, [result(1, kernel, 32, 0.5), result(2, kernel, specialization={"T": 2})]
    )
    assert sorted(winners(shared_server, kernel), key=lambda each: each[1]) == [
        ({"T": 4096}, 32),
        ({"T": 2}, 64),
    ]


def test_only_two_known_specializations_conflict(shared_server):
    kernel, run = new_kernel(), new_run(tuner="triton")
    stated = [result(seq, kernel, specialization={"T": 1}) for seq in range(2)]
    shared_server.post(run, [result(0, kernel), stated[1]])
    later = run | {"facts": {"arguments": {"T": 64}}}
    for again in stated, [result(0, kernel), result(1, kernel)]:
        assert shared_server.post(later, again) == {"accepted": 0, "duplicates": 2, "conflicts": []}
    others = [result(0, kernel, key={"M": 1}), result(1, kernel, specialization={"T": 2})]
    assert shared_server.post(run, others)["conflicts"] == [0, 1]


def test_a_specialization_has_the_limits_of_a_key(shared_server):
    kernel, deep = new_kernel(), {}
    for _ in range(32):
        deep = {"in": deep}
    for bad in deep, [1], "T=1":
        batch = {"run": new_run(), "results": [result(0, kernel, specialization=bad)]}
        answer = shared_server.http.post("/v1/results", json=batch)
        assert (answer.status_code, "specialization" in answer.text) == (422, True)
    shared_server.post(new_run(), [result(0, kernel, specialization={"a\0": "\0", "big": 2**70})])
    assert winners(shared_server, kernel) == [({"a\\x00": "\\x00", "big": 2**70}, 64)]


def test_an_architecture_or_a_compiler_that_is_filled_in_moves_the_run(shared_server):
    server, kernel = shared_server, new_kernel()
    runs = [new_run(device={"name": AMD}, versions={"python": f"3.1{minor}"}) for minor in (1, 2, 3)]
    for run, block in zip(runs, (16, 32, 64), strict=True):
        server.post(run, [result(0, kernel, block, block)])
    assert winners(server, kernel, "environment") == [(AMD, 16)]

    server.post(runs[0] | {"device": {"arch": "gfx942"}}, [])
    server.post(runs[1] | {"versions": {"tilelang": "0.2.1"}}, [])
    parts = [(AMD, 64), (f"{AMD} (gfx942)", 16), (f"{AMD}, tilelang 0.2.1", 32)]
    for name in AMD, "radeon_graphics":
        assert sorted(winners(server, kernel, "environment", device=name)) == parts
    assert winners(server, kernel, "environment", device=f"{AMD} (gfx942)") == [parts[1]]
    assert winners(server, kernel, device="AMD Radeon") == []
    other = {"run": runs[0] | {"device": {"name": AMD, "arch": "gfx950"}}, "results": [result(1, kernel)]}
    assert server.http.post("/v1/results", json=other).status_code == 422


def test_a_file_with_one_config_for_a_key_takes_one_specialization(shared_server, tmp_path):
    kernel = new_kernel()
    blocks = dict.fromkeys(["BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M"], 16)
    problems = [(1, "fp8", 8), (1, "fp8", 16), (4, "fp8", 32), (2, "int8", 64)]
    shared_server.post(
        new_run(device={"name": AMD, "arch": "gfx942"}),
        [
            result(
                seq,
                kernel,
                key={"M": tokens, "E": 8, "N": 64},
                config=blocks | {"num_warps": rows},
                specialization={"weights": weights, "EM": rows},
            )
            for seq, (tokens, weights, rows) in enumerate(problems)
        ],
    )

    def export(*rows):
        chosen = [f"--specialization=EM={each}" for each in rows]
        return (
            "export",
            "--url",
            shared_server.url,
            "--kernel",
            kernel,
            "--to=vllm-moe",
            "-o",
            tmp_path,
            *chosen,
        )

    assert "two specialisations" in error_of(*export(8, 16))
    assert "weights=int8" in error_of(*export(32, 64))
    output_of(*export(16, 32))
    written = json.loads((tmp_path / "E=8,N=64,device_name=AMD_Radeon_Graphics.json").read_text())
    assert {tokens: config["num_warps"] for tokens, config in written.items()} == {"1": 16, "4": 32}
