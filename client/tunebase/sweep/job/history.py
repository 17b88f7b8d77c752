"""Asks the server what a kernel revision has in this environment. A sweep can do without the answer."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import msgspec

from tunebase._api.client import Client
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._spool.folder import segment_paths, spool_folder
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.search.domain import Domain
from tunebase.sweep.spec.spec import Key
from tunebase.sweep.worker.messages import Introduction

_FIRST_ANSWER_S = 5.0
_MOST_SUGGESTIONS = 1000

AnswerT = TypeVar("AnswerT")


class Standing(msgspec.Struct, kw_only=True):
    config: dict[str, Any]
    config_hash: str
    status: str
    latency_ms: float | None
    spread_ms: float | None
    samples: int | None
    checked: bool | None
    finalist: bool
    led_a_run: bool
    barred: bool = False  # by a failure, or by a person's ban

    @property
    def working_ms(self) -> float | None:
        return self.latency_ms if self.status == "ok" and not self.barred else None

    @property
    def is_copy(self) -> bool:
        """It shared another config's timing, and has none of its own."""
        return self.status == "ok" and self.latency_ms is None


class Standings(msgspec.Struct):
    """Fastest first."""

    winner: str | None = None
    confirmed: bool = False
    configs: list[Standing] = []


class _Suggestion(msgspec.Struct):
    config: dict[str, Any]


class _Suggestions(msgspec.Struct):
    items: list[_Suggestion] = []
    notes: list[str] = []


class History:
    """After its first failure, which `failure` then holds, it asks no more and knows nothing."""

    def __init__(self, options: JobOptions, introduction: Introduction, warn: Callable[[str], None]) -> None:
        self.kernel_hash = introduction.revision.hash
        self.failure: str | None = None
        self._kernel = introduction.kernel
        self._environment = {name: introduction.run_facts[name] for name in ("device", "versions", "timing")}
        self._destination = resolve(options.url, options.token, options.db)
        self._client = Client(options.url, token=options.token, db=options.db)
        self._warn = warn
        self._has_answered = False
        self._warned: set[str] = set()

    def close(self) -> None:
        self._client.close()

    def catch_up(self, flush: Callable[[], bool]) -> None:
        """Deliver what earlier sweeps left in the spool, so that it counts as known."""
        if not segment_paths(spool_folder(self._destination)):
            return
        self._ask(lambda: self._standings({}))  # a flush would wait long for a server that is down
        if self.failure is None and not flush():
            self._warn("results that are still in the spool may be timed again")

    def standings(self, key: Key) -> Standings:
        if self.kernel_hash is None:  # nothing says that earlier results are of this code
            return Standings()
        return self._ask(lambda: self._standings(key)) or Standings()

    def suggested(self, key: Key, domain: Domain) -> list[dict[str, Any]]:
        """Many more than a budget, since the space and its rules may leave few of them."""
        answer = self._ask(lambda: self._suggestions(key)) or _Suggestions()
        configs = [each.config for each in answer.items]
        warnings = answer.notes
        if all(each is None for each in domain.find(configs)):
            warnings = [*warnings, "History has no config of this space to suggest, so the search is random."]
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._warn(warning)
        return configs

    def finished_shards(self, group: str) -> set[str]:
        runs = self._ask(lambda: list(self._client.runs(group=group, kernel=self._kernel))) or []
        return {run["shard"] for run in runs if run["shard"] and run["finished_at"]}

    def _standings(self, key: Key) -> Standings:
        question = {"kernel": self._kernel, "kernel_hash": self.kernel_hash, "key": key, **self._environment}
        return msgspec.convert(self._client.standings(**question), Standings)

    def _suggestions(self, key: Key) -> _Suggestions:
        facts = msgspec.to_builtins(self._environment)
        facts["device"] = (facts["device"] or {}).get("name")
        answer = self._client.suggest(
            kernel=self._kernel, kernel_hash=self.kernel_hash, key=key, n=_MOST_SUGGESTIONS, **facts
        )
        return msgspec.convert(answer, _Suggestions)

    def _ask(self, request: Callable[[], AnswerT]) -> AnswerT | None:
        if self.failure is not None:
            return None
        try:
            if self._destination.url and not self._has_answered:
                # A key that nobody has is answered at once, so this tells a dead server from a long answer.
                _within(_FIRST_ANSWER_S, lambda: self._standings({"": None}))
                self._has_answered = True
            return request()
        except TimeoutError:
            self.failure = f"{self._destination.label} did not answer within {_FIRST_ANSWER_S:g} s."
        except (TunebaseError, msgspec.ValidationError) as error:
            self.failure = str(error)
        self._warn(f"{self.failure} Going on without what was measured before.")
        return None


def _within(seconds: float, call: Callable[[], object]) -> None:
    """A thread bounds the look-up of the host's name too, which a socket's timeout does not."""
    answer: Future[object] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    answer.result(seconds)
