"""Finds the line of an error message that says why a config failed."""

import re

_MOST_CHARS = 300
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
    "Ignoring this choice",
    "Repro command:",
)
# As ptxas, nvcc, gcc and MLIR write them. A compiler's first error is the cause of its others.
_DIAGNOSTIC = re.compile(r"(?:[\d)][:;] |^ptxas )((?:fatal )?error|fatal) *: (.+)")
_POINTER = re.compile(r"[~^]+")
_EXCEPTION_NAMES = re.compile(r"^(?:[\w.]*(?:Error|Exception|OutOfResources): )+")
_PARTICULARS = re.compile(r"/tmp/\S+|\b0x[0-9a-fA-F]+\b|\b\d+(?:\.\d+)?(?:e[-+]?\d+)?\b")


def cause_of(error: str | None) -> str:
    """The last line of a message that quotes code, as Triton's do, and the first line of any other."""
    lines = [line for line in map(str.strip, (error or "").split("\n")) if line]
    lines = [line for line in lines if not line.startswith(_ADVICE)] or lines
    if len(lines) < 2:
        return "".join(lines)[:_MOST_CHARS]
    for line in lines:
        if found := _DIAGNOSTIC.search(line):
            return f"{found[1]}: {found[2]}"[:_MOST_CHARS]
    said = [line for line in lines if not _POINTER.fullmatch(line)] or lines
    # An assertion with no message ends on the pointer, so the line that it points at is the last one said.
    quotes_code = len(said) < len(lines) or lines[0].endswith(":") or "CompilationError: at " in lines[0]
    return said[-1 if quotes_code else 0][:_MOST_CHARS]


def kind_of(cause: str) -> str:
    """The same text for causes that differ only in numbers, temporary files or the exception's name."""
    return _PARTICULARS.sub("#", _EXCEPTION_NAMES.sub("", cause))
