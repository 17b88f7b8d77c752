"""One op's choice among templates. It is written at its end, so that no I/O comes between timings."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject
from tunebase._tuners.inductor import TUNER, TemplateChoice, inputs_key, settle_search, template_choice
from tunebase.hooks.core.environment import Environment, Facts, environment
from tunebase.hooks.core.session import Session
from tunebase.hooks.inductor.kernel_hook import template_resources
from tunebase.hooks.inductor.outcome import (
    PROFILED,
    failure,
    module_text,
    outcome,
    plain,
    stamped,
    timing_on,
)


def _selection() -> Any:
    return sys.modules["torch._inductor.select_algorithm"]


def key_of(op: str, nodes: Sequence[Any], hint_override: int | None = None) -> JsonObject:
    """Symbolic sizes count as the values at which Inductor times them."""
    hints = _selection().V.graph.sizevars.optimization_hints_with_override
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
    graph = _selection().V.graph
    inputs = [graph.env[node] for node in graph.current_node.all_input_nodes if node.op == "get_attr"]
    return text_hash("".join(each.graph_module.code for each in inputs if hasattr(each, "graph_module")))


def settled(op: str, key: JsonObject, choices: Sequence[Any]) -> tuple[JsonObject, list[TemplateChoice]]:
    """The whole key, and each choice's config. It takes no timing to know them."""
    described = []
    for choice in choices:
        info = {} if choice.name.startswith("cutlass_") else choice.info_dict()
        described.append(template_choice(op, key, choice.name, choice.description, plain(info.items())))
    return settle_search(key, described)


def timing_of(choice: Any, device: Any, *, in_subprocess: bool = False) -> Facts | None:
    in_graph = getattr(choice, "_benchmark_with_cudagraphs", False)
    # The profiler is not used for a call that is made by a request, whatever the setting says.
    is_request = in_subprocess or getattr(choice, "has_out_variant", False)
    if _selection().config.profile_bandwidth_with_do_bench_using_profiling and not (in_graph or is_request):
        return PROFILED
    return timing_on(device, in_graph=in_graph)


class TemplateSearch:
    """`given` holds the arguments of Inductor's own function."""

    def __init__(
        self, session: Session, given: Mapping[str, Any], choices: Iterable[Any], device: Any
    ) -> None:
        self._session = session
        self._op: str = given["name"]
        self._key = key_of(self._op, given["input_nodes"], given.get("hint_override"))
        self._revision = revision_of(self._op)
        self._precompile = given.get("precompile_fn")
        self._choices = list(dict.fromkeys(choices))
        self._device = device
        self._results: list[tuple[Any, Environment, JsonObject]] = []
        self._has_timed = False
        self._started = datetime.now(UTC)

    def failed_to_compile(self, choice: Any, error: BaseException) -> None:
        # Ops that are alike share one precompilation, which names the choices of the first of them.
        for own in self._choices:
            if own.kernel_hash_key() == choice.kernel_hash_key():
                self._add(own, timing_of(own, self._device), failure(error, "compile_error"))

    def tried(self, given: Mapping[str, Any], latency: float | Exception, *, is_collective: bool) -> None:
        choice = given["choice"]
        is_checked = bool(_selection().VERIFY) and given["autotune_args"].expected is not None
        if isinstance(latency, Exception):
            is_wrong = is_checked and isinstance(latency, AssertionError)
            result = failure(latency, "wrong_result" if is_wrong else "runtime_error")
        elif latency == 0:
            result = {"status": "skipped", "error": "the output is empty, so Inductor ran nothing"}
        else:
            result = outcome(latency) | ({"checked": True} if is_checked and not is_collective else {})
        self._has_timed = True
        self._add(choice, None if is_collective else timing_of(choice, self._device), result)

    def tried_in_subprocess(self, choice: Any, latency: float, cause: JsonObject | None) -> None:
        self._has_timed = True
        timing = timing_of(choice, self._device, in_subprocess=True)
        self._add(choice, timing, cause or outcome(latency), _selection().config.autotune_multi_device)

    def finish(self) -> None:
        # Inductor caches no failure to compile, so one comes up again beside timings that are replayed.
        if not (self._has_timed or all(choice.failed for choice in self._choices)):
            return
        key, described = settled(self._op, self._key, self._choices)
        descriptions = dict(zip(self._choices, described, strict=True))
        compile_times = self._compile_times()
        by_environment: dict[str, tuple[Environment, list[JsonObject]]] = {}
        for choice, where, result in self._results:
            if choice not in descriptions:  # A feedback saver may time any choice.
                continue
            module = _module_of(choice)
            members = {
                "config": descriptions[choice].config,
                "facts": descriptions[choice].facts | _identity_of(choice) | module,
                "compile_s": compile_times.get(choice.kernel_hash_key()),
                **template_resources.get(module.get("module_path", ""), {}),
                **result,
            }
            by_environment.setdefault(repr(where), (where, []))[1].append(members)
        for where, results in by_environment.values():
            with self._session.runs.shared(TUNER, where, algorithm="exhaustive") as recorder:
                for members in results:
                    recorder.log(kernel=self._op, kernel_hash=self._revision, key=key, **members)

    def _add(self, choice: Any, timing: Facts | None, result: JsonObject, on_any_gpu: bool = False) -> None:
        where = environment(self._device, timing)
        if on_any_gpu and where.device:
            where = where._replace(
                device={name: fact for name, fact in where.device.items() if name != "uuid"}
            )
        self._results.append((choice, where, stamped(result, self._started)))

    def _compile_times(self) -> dict[str, float]:
        """The function has kept its answer. Where it has none, the choices were not precompiled."""
        precompile: Any = getattr(self._precompile, "fn", self._precompile)
        if not hasattr(precompile, "cache_info") or not precompile.cache_info().currsize:
            return {}
        return {choice.kernel_hash_key(): seconds for choice, seconds in (precompile() or {}).items()}


def _identity_of(choice: Any) -> JsonObject:
    """What Inductor's timing cache and its lookup table know a choice by."""
    identity: JsonObject = {"choice_hash": choice.hash_key()}
    if recipe := getattr(choice, "annotations", {}).get("ktc"):
        identity["template_id"] = recipe.template.uid
        identity["template_hash"] = recipe.template.src_hash
        identity["template_params"] = plain(recipe.params.to_kwargs().items())
        identity["scalars"] = plain(getattr(recipe.inputs, "_scalars", {}).items())
    return {name: fact for name, fact in identity.items() if fact}


def _module_of(choice: Any) -> JsonObject:
    """Choices compete as one kernel, the op, so the code of each is a fact of its result."""
    members = vars(getattr(choice, "_wrapped", choice))  # The property of that name may compile.
    request = members.get("bmreq") or members.get("_bmreq")
    path = getattr(request, "module_path", None) or getattr(request, "source_file", None)
    source = getattr(request, "source_code", None) or module_text(path)
    module = {"module_path": path, "module_source": source if len(source or "") <= MAX_SOURCE_BYTES else None}
    return {name: str(fact) for name, fact in module.items() if fact}
