"""Answers look-ups on threads of their own. Ranks that ask for one problem at once share the work."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import msgspec

from tunebase._model.lookup import WinnersRequest
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.winners.lookup import look_up, sources_for
from tunebase_server.storage.winners.refresh import Refresher

_THREADS = 4


@dataclass
class _LookupRound:
    """The distinct questions on one problem that are answered together, by their JSON."""

    questions: dict[bytes, WinnersRequest] = field(default_factory=dict)
    answers: asyncio.Task[dict[bytes, bytes]] | None = None


class LookupQueue:
    """A question joins the next round, never one under way, so its answer has all that came before it."""

    def __init__(self, database: Database, refresher: Refresher) -> None:
        self._database, self._refresher = database, refresher
        self._threads = ThreadPoolExecutor(_THREADS, "tunebase-lookup")
        self._waiting: dict[bytes, _LookupRound] = {}
        self._running: dict[bytes, asyncio.Future[dict[bytes, bytes]]] = {}

    async def answer(self, asked: WinnersRequest) -> bytes:
        problem = msgspec.json.encode([asked.kernel, asked.kernel_hash, asked.key])
        joined = self._waiting.setdefault(problem, _LookupRound())
        joined.questions[question := msgspec.json.encode(asked)] = asked
        joined.answers = joined.answers or asyncio.create_task(self._take_turn(problem))
        return (await asyncio.shield(joined.answers))[question]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _take_turn(self, problem: bytes) -> dict[bytes, bytes]:
        while problem in self._running:
            await asyncio.wait([self._running[problem]])
        work = asyncio.wrap_future(self._threads.submit(self._answers, self._waiting.pop(problem).questions))
        self._running[problem] = work
        work.add_done_callback(lambda _: self._running.pop(problem))
        return await work

    def _answers(self, questions: Mapping[bytes, WinnersRequest]) -> dict[bytes, bytes]:
        with self._database.reading() as connection:
            sources = {text: sources_for(connection, asked) for text, asked in questions.items()}
        self._refresher.refresh_pairs({source.pair for some in sources.values() for source in some})
        with self._database.snapshot() as connection:
            return {
                text: msgspec.json.encode(look_up(connection, asked, sources[text]))
                for text, asked in questions.items()
            }
