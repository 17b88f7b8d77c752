"""Winners as SGLang's fused MoE config files."""

from tunebase.formats.serving.writing import ConfigTarget

_TARGET = ConfigTarget("SGLang", "MoE")
write, files = _TARGET.write, _TARGET.files
