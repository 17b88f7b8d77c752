"""Rules across Inductor's kernels, and the files that `heuristic` writes, through a real server."""

import json
import math
import os
import runpy
import subprocess
import sys
from itertools import product

import pytest

from support.commands import error_of, output_of, run_command
from support.records import new_kernel, new_run, result
from tunebase import Client, TunebaseError
from tunebase._heuristic.kernel_rule import KernelRule

DEFAULT = {"XBLOCK": 1, "R0_BLOCK": 64, "num_warps": 8}
MODULE = """
@triton_heuristics.reduction(
    size_hints={'x': 64, 'r0_': 64}, reduction_hint=ReductionHint.%s, inductor_meta={'num_load': 1}
)
def triton_red_fused(in_ptr0, XBLOCK, R0_BLOCK): pass
"""
AUTOTUNED = """
import warnings, torch, triton, triton.language as tl
import short, tree

@triton.jit
def mark(out, M, BLOCK: tl.constexpr):
    tl.store(out, BLOCK)

def timed(configs, size, **options):
    seen, out = [], torch.zeros(1, dtype=torch.int32)
    def bench(call, quantiles):
        call()
        seen.append(int(out))
        return [seen[-1]] * 3
    triton.autotune(configs, ["M"], do_bench=bench, **options)(mark)[(1,)](out, M=size)
    return sorted({*seen, int(out)})

prune = {"prune_configs_by": {"early_config_prune": tree.early_config_prune}}
assert timed(short.configs, 256) == [8, 16, 32]
assert [timed(tree.configs, size, **prune) for size in (128, 256, 512)] == [[8], [16], [32]]
with warnings.catch_warnings(record=True) as said:
    warnings.simplefilter("always")
    assert timed([triton.Config({"BLOCK": n}) for n in (1, 2)], 256, **prune) == [1, 2]
    assert tree.early_config_prune(short.configs, {"N": 1}) == short.configs
assert ["not among" in str(said[0].message), "['M']" in str(said[-1].message)] == [True, True]
"""


def reduction(prefix, name, x, size, hint):
    """A common space, clamped. Inner reductions want a long block, and outer ones a wide one."""
    key = {"x": x, "r0_": size, "dtypes": ["fp32", "bf16"]}
    facts = {"traits": key | {"reduction_hint": hint, "num_load": 2, "persistent": False}}
    wanted = (1, min(size, 1024)) if hint == "INNER" else (min(x, 32), 64)
    for wide, long, warps in sorted(
        {(min(a, x), min(b, size), c) for a, b, c in product((1, 8, 32), (64, 256, 1024), (4, 8))}
    ):
        config = {"XBLOCK": wide, "R0_BLOCK": long, "num_warps": warps}
        gap = abs(math.log2(wide / wanted[0])) + abs(math.log2(long / wanted[1])) + (warps == 8)
        members = {"key": key, "config": config, "facts": facts, "kernel_hash": name}
        yield (
            members
            | {"kernel": f"{prefix}_{name}", "latency_ms": 1 + gap / 10}
            | ({"baseline": "config"} if config == DEFAULT else {})
        )


def post(server, model, *kernels):
    rows = [row for each in kernels for row in each]
    server.post(new_run(model=model), [result(seq, **row) for seq, row in enumerate(rows)])


@pytest.fixture(scope="module")
def reductions(shared_server):
    prefix = f"triton_red_{new_kernel()}"
    shapes = list(product((64, 4096), (256, 1024, 8192), ("INNER", "OUTER")))
    post(shared_server, "seen", *(reduction(prefix, f"a{n}", *each) for n, each in enumerate(shapes)))
    # One kernel is in both models, and the same source has other size hints too.
    post(shared_server, "seen", reduction(prefix, "both", 512, 2048, "INNER"))
    post(shared_server, "seen", reduction(prefix, "both", 1024, 2048, "INNER"))
    new = [("both", 512, 2048, "INNER"), ("b", 8, 4096, "OUTER"), ("c", 128, 256, "INNER")]
    post(shared_server, "new", *(reduction(prefix, *each) for each in new))
    return f"{prefix}_*"


def test_a_rule_from_traits_beats_the_baseline_on_a_held_out_model(shared_server, reductions, tmp_path):
    out, dump = tmp_path / "pick.py", tmp_path / "rule.json"
    asked = ["heuristic", "--kernel", reductions, "--url", shared_server.url, "--model", "new"]
    done = run_command(*asked, "--rule", "tree", "--out", out, "--dump", dump)
    assert "fitted on 12 problems that the held-out model does not use" in done.stderr
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert "held-out model new" in done.stdout
    baseline = (1.5 * 1.4 * 1.3) ** (1 / 3)
    [row] = [line.split() for line in done.stdout.splitlines() if line.startswith("small tree")]
    assert row[4:] == ["1.000", "1.000", "3", "of", "3", "(100%)", f"{baseline:.3f}", f"{baseline:.3f}"]
    assert "scored on 3 of 3 (100%)" in out.read_text()
    assert 'if reduction_hint != "' in out.read_text()

    rule = json.loads(dump.read_text())
    assert (rule["version"], rule["held_out_model"], rule["score"]["share"]) == (2, "new", 1)
    pick, applied = runpy.run_path(out)["pick"], KernelRule(rule)
    key = {"x": 2, "r0_": 128, "dtypes": ["fp16"]}
    for hint, blocks in ("INNER", (1, 128)), ("OUTER", (2, 64)):
        wanted = dict(zip(DEFAULT, (*blocks, 4), strict=True))
        assert pick(**key, reduction_hint=hint) == applied.pick(key, {"reduction_hint": hint}) == wanted
    assert applied.pick({"x": 64}, {}) is applied.pick(key, {"persistent": True}) is None
    for damage in {"version": 1}, {"kind": "set"}, {"candidates": []}, {"trees": [[99]]}:
        with pytest.raises(TunebaseError):
            KernelRule(rule | damage)

    rows = json.loads(output_of(*asked, "--rule", "learned", "--out", out, "--format", "json"))
    assert [(row["scored"], row["problems"], row["share"]) for row in rows] == [(3, 3, 1)] * 4
    assert rows[3]["geomean"] == pytest.approx(1)
    assert runpy.run_path(out)["pick"](**key, reduction_hint="OUTER") == wanted


def test_bad_questions_and_older_clients(shared_server, reductions):
    asked = ["heuristic", "--kernel", reductions, "--url", shared_server.url]
    assert "new; seen" in error_of(*asked, "--model", "nwe")
    assert "held-out model's kernels" in error_of(*asked, "--model", "seen")
    assert "--out" in error_of(*asked, "--syntax", "triton")
    answer = shared_server.http.get("/v1/heuristic", params={"kernel": reductions, "key.x": 64}).json()
    assert answer["rule"]["version"] == 1


def test_a_good_score_on_a_small_share_wins_nothing(shared_server):
    """Each kernel tried a config of its own, two of them the same, and all tried one slow config."""
    prefix = f"triton_red_{new_kernel()}"
    rows = [
        {"kernel": f"{prefix}_{n}", "key": {"x": 64, "r0_": 64 << n}, "config": {"num_warps": warps}}
        | {
            "latency_ms": latency,
            "kernel_hash": str(n),
            "kernel_source": MODULE % ("INNER" if n < 3 else "OUTER"),
        }
        for n in range(6)
        for warps, latency in ((max(n, 2), 1.0), (32, 3.0))
    ]
    post(shared_server, None, rows)
    with Client(shared_server.url) as client:
        answer = client.heuristic(kernel=f"{prefix}*", rule_version=2)
        single, _, tree, _ = answer["methods"]
        assert (answer["chosen"], single["share"], single["geomean"]) == ("single", 1, pytest.approx(3))
        assert (tree["geomean"], tree["covers_enough"], tree["speedup"]) == (1, False, None)
        assert "--save-launches" in answer["notes"][0]
        assert "reduction_hint" in answer["rule"]["key_members"]
        notes = client.heuristic(kernel=f"{prefix}*", rule_version=2, rule="tree")["notes"]
        assert f"unproven: its score covers only {tree['scored']} of 6" in notes[0]


@pytest.mark.parametrize("shared_server", ["sqlite"], indirect=True)
def test_the_written_files_work_in_tritons_autotuner(shared_server, tmp_path):
    kernel = new_kernel()
    rows = [
        {"kernel": kernel, "key": {"M": size}, "config": {"BLOCK": block, "num_warps": 2}}
        | {"latency_ms": 1 + abs(math.log2(size / block / 16))}
        for size, block in product((120, 128, 250, 256, 500, 512), (4, 8, 16, 32))
    ]
    post(shared_server, None, rows)
    for rule, name in ("set", "short.py"), ("tree", "tree.py"):
        options = ["--rule", rule, "--syntax", "triton", "--out", tmp_path / name]
        output_of("heuristic", "--kernel", kernel, "--url", shared_server.url, *options)
        assert "scored on 6 of 6 (100%)" in (tmp_path / name).read_text()
    (tmp_path / "job.py").write_text(AUTOTUNED)
    subprocess.run(
        [sys.executable, tmp_path / "job.py"], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True
    )
