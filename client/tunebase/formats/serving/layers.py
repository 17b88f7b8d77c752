"""Tells which MoE or GEMM layer a winner is for, as the selectors of a file's name."""

from tunebase._model.records import JsonObject
from tunebase.formats.serving.choosing import ChosenWinner
from tunebase.formats.serving.file_names import selectors_of
from tunebase.formats.serving.reading import CHANNELWISE, CUTLASS, NAME_FACT

TILE = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K")

_EXPERTS = {"E", "num_experts"}
_PLAIN_DTYPES = (None, "auto", "float16", "bfloat16", "torch.float16", "torch.bfloat16")


def moe_layer(chosen: ChosenWinner) -> JsonObject | None:
    """None for a winner of another kernel, and empty if its results do not tell the layer."""
    key, config = chosen.winner["key"], chosen.winner["config"]
    layer = key if key.keys() & _EXPERTS else chosen.facts | key
    # Imported files have configs of many forms, one for each of vLLM's backends.
    if "E" in key and not chosen.is_timed:
        if selectors := _of_imported_file(chosen):
            return selectors
    elif not config.keys() >= set(TILE) or (
        not layer.keys() & _EXPERTS and ("K" in layer or "GROUP_SIZE_M" not in config)
    ):
        return None
    experts, size = layer.get("E", layer.get("num_experts")), layer.get("N")
    if size is None and type(shard := layer.get("shard_intermediate_size")) is int:
        size = shard // 2  # It holds the gate's and the up projection's halves.
    if type(experts) is not int or type(size) is not int:
        return {}
    flags = {name: True for name in ("per_channel_quant", "down") if layer.get(name)}
    backend = {"backend": "flydsl"} if layer.get("backend") == "flydsl" else {}
    return {"E": experts, "N": size, "device_name": None} | _quantization(layer) | backend | flags


def gemm_layer(chosen: ChosenWinner) -> JsonObject | None:
    """None for a winner of another kernel, and empty if its results do not tell the layer."""
    layer, config = chosen.facts | chosen.winner["key"], chosen.winner["config"]
    if layer.keys() & _EXPERTS or not (config == CUTLASS or config.keys() >= set(TILE)):
        return None
    if type(layer.get("N")) is not int or type(layer.get("K")) is not int:
        return None
    if selectors := _of_imported_file(chosen):
        return selectors
    quantization = _quantization(layer)
    dtype = quantization.get("dtype")
    if dtype == CHANNELWISE or (dtype in ("fp8_w8a8", "int8_w8a8") and "block_shape" in quantization):
        return {"N": layer["N"], "K": layer["K"], "device_name": None} | quantization
    return {}


def _of_imported_file(chosen: ChosenWinner) -> JsonObject | None:
    return selectors_of(str((chosen.run.get("facts") or {}).get(NAME_FACT, "")))


def _quantization(layer: JsonObject) -> JsonObject:
    selectors: JsonObject = {}
    if (dtype := layer.get("dtype")) not in _PLAIN_DTYPES:
        selectors["dtype"] = str(dtype).removeprefix("torch.")
    if isinstance(block := layer.get("block_shape"), list) and block and all(block):
        selectors["block_shape"] = block
    return selectors
