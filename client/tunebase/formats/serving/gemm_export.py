"""Winners as vLLM's quantised GEMM config files."""

from tunebase.formats.serving.writing import ConfigTarget

_TARGET = ConfigTarget("vLLM", "GEMM")
write, files = _TARGET.write, _TARGET.files
