"""What a choice among templates is about. All of it is known before any timing."""

import sys
from collections.abc import Sequence
from typing import Any

from tunebase._model.identity import text_hash
from tunebase._model.records import JsonObject
from tunebase._tuners.inductor import TemplateChoice, inputs_key, settle_search, template_choice
from tunebase._tuners.specialization import FP32
from tunebase.hooks.core.environment import Facts
from tunebase.hooks.inductor.outcome import (
    PROFILED,
    plain,
    timing_on,
)

_HALF_PRECISION_SETTINGS = (
    ("torch.float16", "allow_fp16_accumulation", False),
    ("torch.float16", "allow_fp16_reduced_precision_reduction", True),
    ("torch.bfloat16", "allow_bf16_reduced_precision_reduction", True),
)


def selection() -> Any:
    """Inductor's module that chooses among templates."""
    return sys.modules["torch._inductor.select_algorithm"]


def key_of(op: str, nodes: Sequence[Any], hint_override: int | None = None) -> JsonObject:
    """Symbolic sizes count as the values at which Inductor times them."""
    hints = selection().V.graph.sizevars.optimization_hints_with_override
    return inputs_key(
        op,
        [hints(node.get_size(), hint_override=hint_override) for node in nodes],
        [hints(node.get_stride(), hint_override=hint_override) for node in nodes],
        [node.get_dtype() for node in nodes],
    )


def revision_of(op: str) -> str | None:
    """Flex attention takes in the user's `score_mod` and `mask_mod`. It is tuned while it is lowered."""
    if not op.startswith("flex_"):
        return None
    graph = selection().V.graph
    inputs = [graph.env[node] for node in graph.current_node.all_input_nodes if node.op == "get_attr"]
    return text_hash("".join(each.graph_module.code for each in inputs if hasattr(each, "graph_module")))


def key_and_configs(
    op: str, key: JsonObject, choices: Sequence[Any]
) -> tuple[JsonObject, list[TemplateChoice]]:
    """Moves what all choices have in common into the key, and leaves the rest as their configs."""
    described = []
    for choice in choices:
        info = {} if choice.name.startswith("cutlass_") else choice.info_dict()
        described.append(template_choice(op, key, choice.name, choice.description, plain(info.items())))
    return settle_search(key, described)


def timing_of(choice: Any, device: Any, *, in_subprocess: bool = False) -> Facts | None:
    in_graph = getattr(choice, "_benchmark_with_cudagraphs", False)
    # The profiler is not used for a call that is made by a request, whatever the setting says.
    is_request = in_subprocess or getattr(choice, "has_out_variant", False)
    if selection().config.profile_bandwidth_with_do_bench_using_profiling and not (in_graph or is_request):
        return PROFILED
    return timing_on(device, in_graph=in_graph)


def specialization_of(op: str, key: JsonObject) -> JsonObject | None:
    """The precision settings that apply to these dtypes. Those of half precision count only if changed."""
    import torch

    dtypes, matmul = key.get("dtypes", [])[:2], torch.backends.cuda.matmul
    members: JsonObject = {}
    if FP32 in dtypes:
        backend = torch.backends.cudnn.conv if "conv" in op else matmul
        members["fp32_precision"] = "tf32" if backend.fp32_precision == "tf32" else "ieee"
    for dtype, setting, usual in _HALF_PRECISION_SETTINGS:
        if dtype in dtypes and getattr(matmul, setting) != usual:
            members[setting] = not usual
    return members or None
