"""Winners as vLLM's fused MoE files: one for each layer and GPU, with a config for each token count."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

from tunebase._display.specializations import told_apart
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection

_BLOCKS = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M")
_ORDER = (*_BLOCKS, "SPLIT_K", "num_warps", "num_stages")
# As in vLLM's kernel, and as in its tuning script.
_TOKENS = ("M", "num_tokens")
# vLLM's names say nothing of these.
_ARCHITECTURE = re.compile(r" \((gfx|sm_)\w+\)$")
_PLAIN_DTYPES = (None, "auto", "float16", "bfloat16", "torch.float16", "torch.bfloat16")


def write(selection: Selection, file: BinaryIO) -> None:
    found = files(selection)
    if len(found) > 1:
        raise TunebaseError(f"These winners make {len(found)} files. Name a folder with --out.")
    file.write(found[0][1])


def files(selection: Selection) -> list[tuple[str | None, bytes]]:
    """Each file's name, or None if the results do not tell it, and its content."""
    layers: dict[tuple[str | None, str], dict[int, JsonObject]] = defaultdict(dict)
    origins: dict[tuple[str | None, str], JsonObject] = {}
    sources: dict[tuple[str | None, str], dict[object, JsonObject]] = defaultdict(dict)
    for winner in selection.winners():
        key, config = winner["key"], winner["config"]
        tokens = next((key[name] for name in _TOKENS if name in key), None)
        if type(tokens) is not int or tokens < 0 or not config.keys() >= set(_BLOCKS):
            selection.skip("not of a fused MoE kernel, with a token count and vLLM's block sizes")
            continue
        rest = {name: value for name, value in key.items() if name not in _TOKENS}
        name = _name(_layer_facts(selection, winner) | rest, winner["device"])
        layer = name, "" if name else json.dumps([rest, winner["device"]], sort_keys=True)
        origin = {part: winner[part] for part in ("kernel", "kernel_hash", "environment")} | {"key": rest}
        for part, value in origins.setdefault(layer, origin).items():
            if value != origin[part]:
                raise TunebaseError(
                    f"Winners with different values of {part} would share {name or 'a file'}: "
                    f"{value} and {origin[part]}. Choose with --{part.replace('_', '-')}."
                )
        _check_specialization(sources[layer], winner, tokens)
        layers[layer][tokens] = dict(sorted(config.items(), key=_place))
    if not layers:
        raise TunebaseError("No winner has a token count (M or num_tokens) and vLLM's block sizes.")
    return [
        (name, json.dumps(dict(sorted(configs.items())), indent=4).encode() + b"\n")
        for (name, _), configs in layers.items()
    ]


def _check_specialization(sources: dict[object, JsonObject], winner: JsonObject, tokens: int) -> None:
    """A file has one winner for a token count. Sizes grow with that count, but other members must agree.

    `sources` has the file's first winner with each token count and with each such member.
    """
    members = winner.get("specialization") or {}
    fixed = [name for name, value in members.items() if type(value) not in (int, list)]
    for name in (tokens, *fixed):
        first = sources.setdefault(name, winner)
        if first is not winner and (isinstance(name, int) or first["specialization"][name] != members[name]):
            differing = [{**winner, "specialization": each.get("specialization")} for each in (first, winner)]
            raise TunebaseError(
                f"Winners of two specialisations would share a file: {' and '.join(told_apart(differing))}. "
                "Choose with --specialization."
            )


def _place(member: tuple[str, object]) -> tuple[int, str]:
    return _ORDER.index(member[0]) if member[0] in _ORDER else len(_ORDER), member[0]


def _layer_facts(selection: Selection, winner: JsonObject) -> JsonObject:
    """A sweep that was imported with only its token counts as keys has its other columns as facts."""
    if winner["key"].keys() & {"E", "num_experts"}:
        return {}
    named = ("kernel", "kernel_hash", "environment", "key", "specialization", "config")
    problem = {name: winner.get(name) for name in named}
    result = next(selection.client.results(limit=1, **problem), {})
    return result.get("facts") or {}


def _name(layer: JsonObject, device: str | None) -> str | None:
    dtype, size = layer.get("dtype"), layer.get("N")
    if size is None and type(shard := layer.get("shard_intermediate_size")) is int:
        size = shard // 2  # It holds the gate's and the up projection's halves.
    experts = layer.get("E", layer.get("num_experts"))
    if type(experts) is not int or type(size) is not int or not device:
        return None
    gpu = _ARCHITECTURE.sub("", device).replace(" ", "_")
    gpu = "NVIDIA_H200" if "H200" in gpu.split("_") else gpu  # vLLM looks for all of that family under this.
    name = ",".join([f"E={experts},N={size},device_name={gpu}", *_selectors(layer, dtype)])
    # Names come from stored data, and must stay inside the folder.
    return re.sub(r"[^\w=,.\[\]()+-]", "_", f"{name}{'_down' if layer.get('down') else ''}.json")


def _selectors(layer: JsonObject, dtype: object) -> Iterator[str]:
    if dtype not in _PLAIN_DTYPES:
        yield f"dtype={str(dtype).removeprefix('torch.')}"
    if isinstance(block := layer.get("block_shape"), list) and block and all(block):
        yield f"block_shape={block}".replace(" ", "")
    if layer.get("per_channel_quant"):
        yield "per_channel_quant=True"
