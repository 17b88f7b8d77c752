"""Configs as source code that people paste."""

import ast
import json

import pytest

from tunebase_server.analysis.config_syntax import SYNTAXES, config_source, config_text, usual_syntax

GEMM = {"backend": "triton", "BLOCK_K": 32, "BLOCK_M": 128, "BLOCK_N": 64, "num_stages": 3, "num_warps": 4}
AWKWARD = {
    "num_warps": "4), print(1",
    "a=print(1), b": ['"', "'", "\\", "\n", "\x7f", "\u202e", "\N{GRINNING FACE}"],
    "class": {"x": None},
    "__debug__": True,
    "\N{LATIN SMALL LIGATURE FI}": -1.5e-9,
}


@pytest.mark.parametrize(
    ("tuner", "config", "source"),
    [
        ("triton", {"B": 64, "num_warps": 4}, 'triton.Config({"B": 64}, num_warps=4)'),
        (None, {"EVEN": True, "num_warps": 4}, 'triton.Config({"EVEN": True}, num_warps=4)'),
        ("helion", {"block_sizes": [8], "a": [None]}, "helion.Config(block_sizes=[8], a=[None])"),
        ("inductor", {"XBLOCK": 8, "num_warps": 2}, 'triton.Config({"XBLOCK": 8}, num_warps=2)'),
        ("inductor", GEMM, "GemmConfig(block_m=128, block_n=64, block_k=32, num_stages=3, num_warps=4)"),
        ("inductor", GEMM | {"USE_TMA": True}, json.dumps(GEMM | {"USE_TMA": True})),
        ("inductor", {"backend": "extern", "call": "mm"}, '{"backend": "extern", "call": "mm"}'),
        ("kernel_tuner", {"unroll": True}, '{"unroll": true}'),
    ],
)
def test_a_config_is_written_as_its_tuner_takes_it(tuner, config, source):
    assert config_source(config, usual_syntax({tuner}, config)) == source


@pytest.mark.parametrize("syntax", [None, *SYNTAXES])
@pytest.mark.parametrize(
    "config",
    [
        {"backend": "subgraph", "name": "decompose_k_mm_4_split"},
        {"backend": "extern", "call": "bias_addmm"},
        {"backend": "triton", "choice": "triton_mm_232"},
        {"backend": "cutlass", "op": "sm90_gemm", "swizzle": 2},
        {"solution": "Gemm_Hipblaslt_4101"},
        {"libtype": "ck", "kernelId": 3, "splitK": 0},
        {"provider": "CUTLASS", "operation": "gemm_128x128", "cta_m": 128},
        {"callable": "torch.matmul"},
        {},
    ],
)
def test_a_ready_made_kernel_is_not_offered_as_a_config(config, syntax):
    text, can_copy = config_text(config, {"inductor"}, syntax)
    assert not can_copy
    assert "Config" not in text


@pytest.mark.parametrize(
    ("tuner", "config", "syntax", "start"),
    [
        (None, {"block_sizes": [8], "num_warps": 4}, None, "helion.Config(block_sizes"),
        ("helion", {"block_sizes": [8], "num_warps": 4}, "triton", "helion.Config(block_sizes"),
        ("triton", {"B": 64}, "helion", 'triton.Config({"B"'),
        ("kernel_tuner", {"unroll": 2}, "triton", '{"unroll"'),
        (None, GEMM, None, "GemmConfig("),
        ("inductor", GEMM, "triton", 'triton.Config({"BLOCK_K"'),
        ("inductor", GEMM | {"template": "mm_persistent_tma"}, "triton", '{"backend"'),
    ],
)
def test_a_config_is_never_written_for_a_tuner_that_cannot_take_it(tuner, config, syntax, start):
    text, can_copy = config_text(config, {tuner}, syntax)
    assert can_copy
    assert text.startswith(start)


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_stored_text_comes_back_whole_and_only_as_literals(syntax):
    source = config_source(AWKWARD, syntax)
    assert source.isascii()
    assert source.isprintable()
    if syntax == "json":
        assert json.loads(source) == AWKWARD
        return
    compile(source, "pasted", "eval")
    call = ast.parse(source, mode="eval").body
    read = ast.literal_eval(call.args[0]) if call.args else {}
    for keyword in call.keywords:
        value = ast.literal_eval(keyword.value)
        read |= {keyword.arg: value} if keyword.arg else value
    assert read == AWKWARD
