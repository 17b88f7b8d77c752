"""The line of a message that says why a config failed. The messages have the forms that their tools give."""

import pytest

from tunebase_server.analysis.failure_causes import cause_of, kind_of

TRITON = "CompilationError: at 3:12:\ndef k(B: tl.constexpr):\n    x = tl.arange(0, B)\n        ^\n"
RANGE = "arange's range must be a power of 2"
CUDA = "RuntimeError: CUDA error: an illegal memory access was encountered"
MESSAGES = {
    TRITON + RANGE: RANGE,
    TRITON + TRITON + RANGE: RANGE,
    "CompileTimeAssertionFailure: at 2:4:\n    tl.static_assert(B > 9)\n    ^": "tl.static_assert(B > 9)",
    (
        "PTXASError: PTXAS error: Internal Triton PTX codegen error\n`ptxas` stderr:\n"
        "ptxas /tmp/tmp30d5etc0.ptx, line 35; error   : Unknown modifier '.op'\n"
        "ptxas fatal   : Ptx assembly aborted due to errors\n\nRepro command: ptxas -v /tmp/tmp30d5etc0.ptx"
    ): "error: Unknown modifier '.op'",
    (
        "TritonError: Error from Triton code:\nimport torch\n\nError running generated Triton program:\n"
        f"{TRITON}{RANGE}\n@helion.kernel(config=helion.Config(block_sizes=[3]))\n"
        "Set autotune_ignore_errors=True or HELION_AUTOTUNE_IGNORE_ERRORS=1 to ignore Triton errors."
    ): RANGE,
    (
        f"{CUDA}\nCUDA kernel errors might be asynchronously reported at some other API call.\n"
        "For debugging consider passing CUDA_LAUNCH_BLOCKING=1\nCompile with `TORCH_USE_CUDA_DSA` to enable"
    ): CUDA,
    "k.cu:7:3: error: no such type\n  T x;\n  ^\nCalledProcessError: nvcc returned 1": "error: no such type",
    "one line": "one line",
    " \n": "",
    None: "",
}


@pytest.mark.parametrize(("error", "cause"), MESSAGES.items(), ids=range(len(MESSAGES)))
def test_the_cause_is_the_line_with_the_reason(error, cause):
    assert cause_of("compile_error", error) == cause


def test_what_a_crashed_process_printed_is_not_its_cause():
    assert cause_of("crashed", "the timing process got SIGSEGV\nloading") == "the timing process got SIGSEGV"


def test_a_hook_and_a_log_give_one_kind_of_cause():
    told = "No valid triton configs. Required: {}"
    assert kind_of("RuntimeError: " + told.format(262144)) == kind_of(told.format(524288)) != kind_of(RANGE)
