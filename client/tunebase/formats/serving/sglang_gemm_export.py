"""Winners as SGLang's quantised GEMM config files."""

from tunebase.formats.serving.writing import ConfigTarget

_TARGET = ConfigTarget("SGLang", "GEMM")
write, files = _TARGET.write, _TARGET.files
