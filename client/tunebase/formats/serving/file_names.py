"""The names of vLLM's and SGLang's config files, which alone say what layer and GPU a file is for."""

import re

from tunebase._model.records import JsonObject
from tunebase._tuners.triton_text import parse_value

MOE_NAME = re.compile(r"E=\d+,")
GEMM_NAME = re.compile(r"N=\d+,K=\d+[,.]")

_SELECTOR = re.compile(r"(\w+)=(\[[\d, ]*\]|[\w.()+@-]*)")
_SELECTORS = re.compile(rf"{_SELECTOR.pattern}(,{_SELECTOR.pattern})*")


def selectors_of(file_name: str) -> JsonObject | None:
    """What `E=8,N=64,device_name=NVIDIA_H200,block_shape=[128, 128]_down.json` says, in its order."""
    stem = re.sub(r"\.json$", "", file_name, flags=re.IGNORECASE)
    pairs = stem.removesuffix("_down")
    if ".json" in stem.lower() or not _SELECTORS.fullmatch(pairs):
        return None
    found = {name: parse_value(value) for name, value in _SELECTOR.findall(pairs)}
    return found if pairs == stem else found | {"down": True}


def name_of(selectors: JsonObject, list_separator: str) -> str:
    """The file name with these selectors. They come from stored data, so none may name another folder."""

    def text(value: object) -> str:
        if isinstance(value, list):
            return f"[{list_separator.join(map(text, value))}]"
        return re.sub(r"[^\w.()+@-]+", "_", str(value))

    pairs = ",".join(f"{name}={text(value)}" for name, value in selectors.items() if name != "down")
    return f"{pairs}{'_down' if selectors.get('down') else ''}.json"
