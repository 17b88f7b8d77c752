"""When two keys, configs or device names are the same.

Stored hashes depend on these rules, so changing one needs a migration.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

_USUAL_COMPILERS = ("triton", "torch", "cuda", "rocm", "helion")
# These do not change the code that a config compiles to. Any other name may be a compiler, so it counts.
_NO_COMPILER = re.compile(
    r".*driver.*|python|tunebase|(triton.)?dejavu|kernel.?tuner|optuna|ray"
    r"|numpy|scipy|pandas|transformers|diffusers|accelerate|torchvision|torchaudio"
)

_ALWAYS_NORMAL = frozenset({str, int, bool, type(None)})

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def _normalised(value: Any) -> Any:
    if type(value) in _ALWAYS_NORMAL:
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {name: _normalised(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_normalised(item) for item in value]
    return value


def canonical_json(value: Any) -> str:
    """ASCII JSON in which member order is ignored and 1.0 is 1, but true is not."""
    return _encode(_normalised(value))


def counts_as_absent(name: str, value: Any) -> bool:
    """Whether a config is the same without this member: tuners differ in printing such defaults."""
    return value is None or (name == "num_ctas" and value == 1 and value is not True)


def canonical_config(config: Mapping[str, Any]) -> str:
    return canonical_json(
        {name: value for name, value in config.items() if not counts_as_absent(name, value)}
    )


def text_hash(text: str) -> str:
    """128 bits of SHA-256, in hex."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def config_hash(config: Mapping[str, Any]) -> str:
    return text_hash(canonical_config(config))


def minor_version(version: str) -> str:
    match = re.match(r"\s*v?(\d+\.\d+)", version)
    return match[1] if match else version.strip()


def environment_versions(versions: Mapping[str, str | None]) -> dict[str, str]:
    """The major.minor version of each compiler that a run names, with the usual ones first."""
    given = {name.lower(): version for name, version in versions.items() if version}
    names = [*_USUAL_COMPILERS, *sorted(name for name in given if not _NO_COMPILER.fullmatch(name))]
    return {name: _release(name, given[name]) for name in names if name in given}


def _release(compiler: str, version: str) -> str:
    """A young compiler, such as TileLang, numbers its releases 0.1.6, 0.1.7 and so on."""
    young = None if compiler in _USUAL_COMPILERS else re.match(r"\s*v?(0\.\d+\.\d+)", version)
    return young[1] if young else minor_version(version)


def device_identity(name: str) -> str:
    """A device name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name).casefold()


def environment_device(name: str, arch: str | None) -> str:
    """A name with no model number, such as ROCm's "AMD Radeon Graphics", needs its architecture."""
    arch = (arch or "").partition(":")[0].strip()  # ROCm appends features, as in gfx942:sramecc+:xnack-
    return f"{name} ({arch})" if name and arch and not names_a_model(name) else name


def names_a_model(device: str) -> bool:
    return re.search(r"\d", device) is not None
