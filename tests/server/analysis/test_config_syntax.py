"""Configs as source code that people paste."""

import ast
import json

import pytest

from tunebase_server.analysis.config_syntax import SYNTAXES, config_source, usual_syntax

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
