"""Records one op's choice among templates, at its end, so that no I/O comes between timings."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject
from tunebase._tuners.inductor import TUNER
from tunebase.hooks.core.clock import SearchClock
from tunebase.hooks.core.environment import Facts, TunerEnvironment, environment
from tunebase.hooks.core.session import Session
from tunebase.hooks.inductor.outcome import (
    failure,
    module_text,
    outcome,
    plain,
    stamped,
)
from tunebase.hooks.inductor.resources import template_resources
from tunebase.hooks.inductor.templates.problem import (
    key_and_configs,
    key_of,
    revision_of,
    selection,
    specialization_of,
    timing_of,
)


class TemplateRecording:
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
        self._results: list[tuple[Any, TunerEnvironment, JsonObject]] = []
        self._has_timed = False
        self._started = datetime.now(UTC)
        self._clock = SearchClock(session, TUNER, self._op, len(self._choices))

    def failed_to_compile(self, choice: Any, error: BaseException) -> None:
        # Ops that are alike share one precompilation, which names the choices of the first of them.
        for own in self._choices:
            if own.kernel_hash_key() == choice.kernel_hash_key():
                self._add(own, timing_of(own, self._device), failure(error, "compile_error"))

    def tried(self, given: Mapping[str, Any], latency: float | Exception, *, is_collective: bool) -> None:
        choice = given["choice"]
        is_checked = bool(selection().VERIFY) and given["autotune_args"].expected is not None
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
        self._add(choice, timing, cause or outcome(latency), selection().config.autotune_multi_device)

    def finish(self) -> None:
        # Inductor caches no failure to compile, so one comes up again beside timings that are replayed.
        if not (self._has_timed or all(choice.failed for choice in self._choices)):
            return
        key, described = key_and_configs(self._op, self._key, self._choices)
        specialization = specialization_of(self._op, key)
        problem = {
            "kernel": self._op,
            "kernel_hash": self._revision,
            "key": key,
            "specialization": specialization,
        }
        self._clock.stop(problem, environment(self._device, None))
        descriptions = dict(zip(self._choices, described, strict=True))
        compile_times = self._compile_times()
        by_environment: dict[str, tuple[TunerEnvironment, list[JsonObject]]] = {}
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
                    recorder.log(**problem, **members)

    def _add(self, choice: Any, timing: Facts | None, result: JsonObject, on_any_gpu: bool = False) -> None:
        self._clock.tick()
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
