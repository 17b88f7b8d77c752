"""The long-lived parts of one server process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from fastapi import Request, Response
from sqlalchemy import Connection

from tunebase_server.http.auth import Authorizer
from tunebase_server.http.fleet_metrics import FleetMetrics
from tunebase_server.http.intake import BatchReceiver
from tunebase_server.http.responses import json_response
from tunebase_server.http.sharing import SharedAnswers
from tunebase_server.settings import ServerSettings
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.ingest.writer import Writer
from tunebase_server.storage.reports.rankers import Rankers
from tunebase_server.storage.reports.standings import answer_standings
from tunebase_server.storage.user_sql.postgres import PostgresReader
from tunebase_server.storage.user_sql.sqlite import SqliteReader
from tunebase_server.storage.winners.lookup import answer_lookups
from tunebase_server.storage.winners.predicting import Predictor
from tunebase_server.storage.winners.refresh import Refresher

T = TypeVar("T")

_READERS = 6
_LOOKUPS = 4
_STANDINGS = 3
_SUGGESTERS = 3
SQL_QUERIES_AT_ONCE = 4


class Services:
    def __init__(self, database: Database, settings: ServerSettings) -> None:
        self.settings = settings
        self.database = database
        self.authorizer = Authorizer(database, settings)
        self.writer = Writer(database)
        self.receiver = BatchReceiver(self.authorizer, self.writer)
        self.refresher = Refresher(database)
        self.fleet_metrics = FleetMetrics(database)
        self.rankers = Rankers(database)
        sources = database, self.refresher
        look_up = partial(answer_lookups, *sources, Predictor(database, self.rankers.best_of))
        self.lookups = SharedAnswers(look_up, _LOOKUPS, "tunebase-lookup")
        self.standings = SharedAnswers(partial(answer_standings, *sources), _STANDINGS, "tunebase-standings")
        self.sql = SqliteReader(database) if database.is_sqlite else PostgresReader(database, settings.sql_db)
        # Pools of their own, so that slow reads never hold the threads or connections that ingest needs.
        self._readers = ThreadPoolExecutor(_READERS, "tunebase-read")
        self.sql_runners = ThreadPoolExecutor(SQL_QUERIES_AT_ONCE, "tunebase-sql")
        self.suggesters = ThreadPoolExecutor(_SUGGESTERS, "tunebase-suggest")
        self.fitter = ThreadPoolExecutor(1, "tunebase-fit")
        self.sql_slots = asyncio.Semaphore(SQL_QUERIES_AT_ONCE)
        self.refresher.start()

    async def on_reader(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(work))

    async def answer(
        self, read: Callable[[Connection], object], winners_of: Filters | None = None
    ) -> Response:
        """Answer from one snapshot, after refreshing the winners that match `winners_of`.

        What `read` returns is sent as JSON, unless it is a response already.
        """

        def work() -> Response:
            if winners_of is not None:
                self.refresher.refresh(winners_of)
            with self.database.snapshot() as connection:
                found = read(connection)
                return found if isinstance(found, Response) else json_response(found)

        return await self.on_reader(work)

    def close(self) -> None:
        self.writer.close()
        self.refresher.close()
        self.lookups.close()
        self.rankers.close()
        self.standings.close()
        for pool in (self._readers, self.suggesters, self.fitter, self.sql_runners):
            pool.shutdown(wait=False, cancel_futures=True)


async def authorized(request: Request, scope: str) -> Services:
    """Check that the request's token has this scope, and return the services."""
    services: Services = request.app.state.services
    await services.authorizer.check(request, scope)
    return services
