"""Asks the server for earlier results of this kernel and environment. A sweep goes on if that fails."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from tunebase._api.client import Client
from tunebase._http.deadline import call_within
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._spool.folder import segment_paths, spool_folder
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.search.domain import SearchDomain
from tunebase.sweep.search.shards import Shard
from tunebase.sweep.spec.spec import Key
from tunebase.sweep.worker.messages import SweepDescription

_FIRST_ANSWER_S = 5.0
_MOST_SUGGESTIONS = 1000

AnswerT = TypeVar("AnswerT")


class PriorResult(msgspec.Struct, kw_only=True):
    """What the server has of one config, over all runs."""

    config: dict[str, Any]
    config_hash: str
    status: str
    latency_ms: float | None
    screen_ms: float | None = None
    final_ms: float | None = None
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


class ServerRanking(msgspec.Struct):
    """The server's winner of one key, and all its configs, the fastest first."""

    winner: str | None = None
    confirmed: bool = False
    configs: list[PriorResult] = []


class _SuggestedConfig(msgspec.Struct):
    config: dict[str, Any]


class _SuggestAnswer(msgspec.Struct):
    items: list[_SuggestedConfig] = []
    notes: list[str] = []


class ServerLink:
    """The connection that a command's sweeps share. After an error, kept in `failure`, it asks no more."""

    def __init__(self, options: JobOptions, warn: Callable[[str], None]) -> None:
        self.failure: str | None = None
        self.destination = resolve(options.url, options.token, options.db)
        self.client = Client(options.url, token=options.token, db=options.db)
        self.warn_once = cache(warn)
        self._has_answered = False

    def close(self) -> None:
        self.client.close()

    def ask(self, request: Callable[[], AnswerT], probe: Callable[[], object]) -> AnswerT | None:
        """`probe` is a request that is answered at once, which tells a dead server from a long answer."""
        if self.failure is not None:
            return None
        try:
            if self.destination.url and not self._has_answered:
                call_within(_FIRST_ANSWER_S, probe)
                self._has_answered = True
            return request()
        except TimeoutError:
            self.failure = f"{self.destination.label} did not answer within {_FIRST_ANSWER_S:g} s."
        except (TunebaseError, msgspec.ValidationError) as error:
            self.failure = str(error)
        self.warn_once(f"{self.failure} Going on without what was measured before.")
        return None


class ServerHistory:
    """Reads the earlier results of one kernel. Once the server has failed, its answers are empty."""

    def __init__(self, server: ServerLink, description: SweepDescription) -> None:
        self.kernel_hash = description.revision.hash
        self._kernel, self._launch = description.kernel, description.launch
        self._environment = {name: description.run_facts[name] for name in ("device", "versions", "timing")}
        self._server, self._client, self._warn_once = server, server.client, server.warn_once

    @property
    def failure(self) -> str | None:
        return self._server.failure

    def deliver_spool(self, flush: Callable[[], bool]) -> None:
        """Deliver what earlier sweeps left in the spool, so that it counts as known."""
        if not segment_paths(spool_folder(self._server.destination)):
            return
        self._ask(lambda: self._ranking({}))  # a flush would wait long for a server that is down
        if self.failure is None and not flush():
            self._warn_once("results that are still in the spool may be timed again")

    def ranking(self, key: Key) -> ServerRanking:
        if self.kernel_hash is None:  # nothing says that earlier results are of this code
            return ServerRanking()
        return self._ask(lambda: self._checked(self._ranking(key))) or ServerRanking()

    def suggested(self, key: Key, domain: SearchDomain) -> list[dict[str, Any]]:
        """The server's suggestions. It asks for many, since the space and its rules may leave few."""
        answer = self._ask(lambda: self._suggestions(key)) or _SuggestAnswer()
        configs = [each.config for each in answer.items]
        for note in answer.notes:
            self._warn_once(note)
        if all(each is None for each in domain.find(configs)):
            self._warn_once("No stored timing suggests a config of this space, so the search is random.")
        return configs

    def finished_shards(self, group: str) -> set[str]:
        runs = self._ask(lambda: list(self._client.runs(group=group, kernel=self._kernel))) or []
        return {run["shard"] for run in runs if run["shard"] and run["finished_at"]}

    def last_split(self) -> tuple[int, set[Shard]] | None:
        """The number of shards in the newest search on this device, and which of them have finished."""
        return self._ask(self._last_split)

    def _last_split(self) -> tuple[int, set[Shard]]:
        count, finished = 0, set()
        device = self._environment["device"]["name"]
        for run in self._client.runs(
            tuner="tunebase", kernel=self._kernel, kernel_hash=self.kernel_hash, device=device
        ):
            match = re.fullmatch(r"(\d{1,5})/([1-9]\d{0,4})", run["shard"] or "0/1")
            if match and run["algorithm"] != "confirm":
                count = count or int(match[2])
                if run["finished_at"]:
                    finished.add(Shard(int(match[1]), int(match[2])))
        return count or 1, finished

    def _ranking(self, key: Key) -> ServerRanking:
        question = {"kernel": self._kernel, "kernel_hash": self.kernel_hash, "key": key, **self._environment}
        if launch := self._launch:
            # What a hook or the sweep of another launch timed is left out, since neither checked this launch.
            question |= {"specialization": launch.specialization, "launch": launch.signature}
        return msgspec.convert(self._client.standings(**question), ServerRanking)

    def _checked(self, ranking: ServerRanking) -> ServerRanking:
        """A saved launch's sweep times again what worked but was never checked."""
        if self._launch is None:
            return ranking
        configs = [c for c in ranking.configs if c.barred or c.status != "ok" or c.checked is not None]
        return ServerRanking(ranking.winner, ranking.confirmed, configs)

    def _suggestions(self, key: Key) -> _SuggestAnswer:
        facts = msgspec.to_builtins(self._environment)
        facts["device"] = (facts["device"] or {}).get("name")
        answer = self._client.suggest(
            kernel=self._kernel, kernel_hash=self.kernel_hash, key=key, n=_MOST_SUGGESTIONS, **facts
        )
        return msgspec.convert(answer, _SuggestAnswer)

    def _ask(self, request: Callable[[], AnswerT]) -> AnswerT | None:
        return self._server.ask(request, lambda: self._ranking({"": None}))  # a key that nobody has
