"""Finds the line of an error message that says why a config failed."""

import re

_MOST_CHARS = 300
# After the first line of these come details, or whatever the process had printed.
_REASON_FIRST = ("crashed", "timeout", "wrong_result")
# What torch, Inductor, Helion and Triton print after the reason.
_ADVICE = (
    "CUDA kernel errors might be",
    "HIP kernel errors might be",
    "For debugging consider",
    "Compile with `TORCH_USE",
    "Search for `",
    "Set TORCH",
    "Set autotune_ignore_errors",
    "@helion.kernel(",
    "Candidates run in this process",
    "Ignoring this choice",
    "Repro command:",
)
# As ptxas, nvcc, gcc and MLIR write them. A compiler's first error is the cause of its others.
_DIAGNOSTIC = re.compile(r"(?:[\d)][:;] |^ptxas )((?:fatal )?error|fatal) *: (.+)")
_POINTER_OR_HEADING = re.compile(r"[~^]+|.*:")
_EXCEPTION_NAMES = re.compile(r"^(?:[\w.]*(?:Error|Exception|OutOfResources): )+")
_PARTICULARS = re.compile(r"/tmp/\S+|\b0x[0-9a-fA-F]+\b|\b\d+(?:\.\d+)?(?:e[-+]?\d+)?\b")


def cause_of(status: str, error: str | None) -> str:
    """Usually the last line, since Triton and Python quote the code first and give the reason last."""
    lines = [line for line in map(str.strip, (error or "").split("\n")) if line]
    if len(lines) < 2 or status in _REASON_FIRST:
        return "".join(lines[:1])[:_MOST_CHARS]
    if found := next(filter(None, map(_DIAGNOSTIC.search, lines)), None):
        return f"{found[1]}: {found[2]}"[:_MOST_CHARS]
    # An assertion with no message ends on a pointer, and so is told by the line that it points at.
    said = [line for line in lines if not (line.startswith(_ADVICE) or _POINTER_OR_HEADING.fullmatch(line))]
    return (said or lines)[-1][:_MOST_CHARS]


def kind_of(cause: str) -> str:
    """The same text for causes that differ only in numbers, temporary files or the exception's name."""
    return _PARTICULARS.sub("#", _EXCEPTION_NAMES.sub("", cause))
