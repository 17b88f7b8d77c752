"""The table's limits and refusals. tests/client/hooks/inductor/test_reuse.py gives one to Inductor itself."""

import json

import pytest

from support.commands import error_of, run_command
from support.inductor_rules import FOR_OTHER_HINTS, PICK, write_rule
from support.records import new_kernel, new_run, result
from tunebase._tuners.inductor import kernel_in_module
from tunebase._tuners.inductor_module import read_module
from tunebase.formats.inductor.lookup_entries import is_within_limits

HINTS = {"x": 8192, "r0_": 2048}


def module(
    name="triton_red_fused_0", kind="reduction", hint="INNER", tunables=("XBLOCK", "R0_BLOCK"), **meta
):
    return f"""raise SystemExit("a module must never be run")

@triton_heuristics.{kind}(
    size_hints={HINTS},
    reduction_hint=ReductionHint.{hint},
    triton_meta={{'signature': {{'in_ptr0': '*bf16'}}, 'device': DeviceProperties(warp_size=32)}},
    inductor_meta={meta}
)
@triton.jit
def {name}(in_ptr0, {", ".join(f"{each} : tl.constexpr" for each in tunables)}):
    tl.store(in_ptr0, {len(hint)})
"""


def test_only_configs_within_the_limits_are_written():
    def allows(changes, **options):
        return is_within_limits(read_module(module(**options)), HINTS, PICK | changes)

    assert allows({"XBLOCK": 4096, "num_warps": 32})
    assert allows({"XBLOCK": 1, "R0_BLOCK": 2048})
    for changes in (
        *({"XBLOCK": value} for value in (0, -8, 24, True, 16.0, "exit()")),
        {"XBLOCK": 8192, "R0_BLOCK": 1},  # within the hint, but over Inductor's largest block
        {"R0_BLOCK": 4096},
        {"XBLOCK": 4096, "R0_BLOCK": 512},
        {"num_warps": 64},
        {"num_stages": 2},
        {"YBLOCK": 1},
        {"num_ctas": 2},
    ):
        assert not allows(changes), changes
    assert not allows({}, tma_min_block_sizes={"XBLOCK": 16})
    assert not allows({}, native_matmul=True)
    assert not allows({"R0_BLOCK": 128}, kind="split_scan")
    assert not allows({}, kind="persistent_reduction", tunables=["XBLOCK"])


def test_a_folder_gets_picks_and_the_rest_is_counted(shared_server, tmp_path):
    modules = [
        module(),
        module(hint="DEFAULT"),
        module("triton_red_fused_1"),
        module("triton_"),
        module(tunables=("XBLOCK", "R0_BLOCK", "RSPLIT")),
        module(deterministic=True),
        module(kind="persistent_reduction", tunables=["XBLOCK"]),
        module(tma_min_block_sizes={"XBLOCK": 16}),
        f"graph = '''{module()}'''\ndef call(): pass",
    ]
    for place, text in enumerate(modules):
        (tmp_path / f"{place}.py").write_text(text)
    export = ["export", "--url", shared_server.url, "--to", "inductor-table", "--kernels", tmp_path]
    done = run_command(*export, "--heuristic", write_rule(tmp_path / "rule.json"))
    assert sorted(json.loads(done.stdout).values(), key=lambda each: each["XBLOCK"]) == [
        PICK,
        FOR_OTHER_HINTS,
    ]
    assert done.stderr.count("Skipped 1 kernel:") == 6
    assert "Exported 2 kernels" in done.stderr

    assert "needs --to inductor-table and --heuristic" in error_of(*export)
    assert "is not the JSON" in error_of(*export, "--heuristic", tmp_path / "0.py")
    (tmp_path / "old.json").write_text('{"format": "tunebase-rule", "version": 1}')
    assert "not a rule for Inductor's" in error_of(*export, "--heuristic", tmp_path / "old.json")


@pytest.mark.parametrize("devices", [["NVIDIA H100"], ["NVIDIA H100", "NVIDIA A100"]])
def test_a_table_is_for_one_gpu(shared_server, devices):
    name = f"triton_red_fused_{new_kernel()}_sum"
    kernel = kernel_in_module(name, module(name))
    known = {"key": kernel.key, "kernel_hash": kernel.hash, "kernel_source": kernel.source}
    for device in devices:
        shared_server.post(new_run(device={"name": device}), [result(0, name, config=PICK, **known)])
    export = ["export", "--url", shared_server.url, "--to", "inductor-table", "--kernel", name]
    if len(devices) == 1:
        assert list(json.loads(run_command(*export).stdout).values()) == [PICK]
    else:
        assert "from 2 combinations of GPU and versions. Choose one with --device" in error_of(*export)
