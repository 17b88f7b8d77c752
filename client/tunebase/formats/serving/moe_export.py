"""Winners as vLLM's fused MoE config files."""

from tunebase.formats.serving.writing import ConfigTarget

_TARGET = ConfigTarget("vLLM", "MoE")
write, files = _TARGET.write, _TARGET.files
