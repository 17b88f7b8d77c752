"""vLLM's and SGLang's fused MoE config files: a winner for each token count, with no timing."""

import re
from collections.abc import Iterator

from tunebase._model.records import Device, JsonObject, Result
from tunebase._tuners.triton_text import parse_value
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile

KERNEL = "fused_moe"

_FIRST_CONFIG = re.compile(r'\s*\{[^{}]*"\d+"\s*:\s*\{[^{}]*"BLOCK_SIZE_M"')
# A block shape has a comma of its own.
_NEXT_SELECTOR = re.compile(r",(?=\w+=)")
_TRITON_FOLDER = re.compile(r"triton_(\d+(?:_\d+)+)")


def detect(source: InputFile) -> bool:
    return _FIRST_CONFIG.match(source.head) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    shape = _selectors(source.name)
    device = str(shape.pop("device_name", "")).replace("_", " ")
    # Without its name, a file says nothing of the layer that it is for.
    search = LoggedSearch(
        default_kernel=KERNEL if shape else None, device=Device(name=device) if device else None
    )
    if source.path and (folder := _TRITON_FOLDER.fullmatch(source.path.absolute().parent.name)):
        search.versions = {"triton": folder[1].replace("_", ".")}
    results = []
    for item in source.json_items():
        tokens = str(item.path[0])
        if tokens == "triton_version":
            search.versions = {"triton": str(item.value)}
        elif tokens.isdecimal() and isinstance(item.value, dict):
            key = shape | {"M": int(tokens)}
            result = Result(seq=int(tokens), kernel="", key=key, config=item.value, status="selected")
            results.append((result, item.number))
        else:
            source.bad(item, f"{tokens[:40]!r} is not a token count with a config")
    # In order of token count, so that a copy with its members sorted is known as the same file.
    for result, line in sorted(results, key=lambda pair: pair[0].seq):
        yield LogEntry(search, result, line)


def _selectors(file_name: str) -> JsonObject:
    """What `E=8,N=3584,device_name=NVIDIA_H200,block_shape=[128, 128]_down.json` says."""
    stem = re.sub(r"\.json$", "", file_name, flags=re.IGNORECASE)
    if not stem.startswith("E="):
        return {}
    pairs = (pair.partition("=") for pair in _NEXT_SELECTOR.split(stem.removesuffix("_down")))
    selectors = {name: parse_value(value) for name, _, value in pairs}
    return selectors | {"down": True} if stem.endswith("_down") else selectors
