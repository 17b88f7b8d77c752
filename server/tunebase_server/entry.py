"""The server's side of `tunebase serve`, `db`, `token` and `--db`."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase_server.settings import load_settings
from tunebase_server.storage.db import maintenance, migrate, tokens
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.migrate import open_database
from tunebase_server.storage.retention import Pruner
from tunebase_server.storage.user_sql import logins


class ServerCommands:
    def serve(
        self,
        db: str | None = None,
        host: str | None = None,
        port: int | None = None,
        workers: int | None = None,
        no_auth: bool = False,
    ) -> None:
        """Serve until told to stop. An argument of None falls back to the environment, then the default."""
        from tunebase_server.serving import serve

        serve(load_settings(db=db, host=host, port=port, workers=workers, no_auth=no_auth or None))

    def embedded(self, db: str) -> AbstractContextManager[tuple[str, str]]:
        """Serve a database from a thread of this process, and yield its URL and a token."""
        from tunebase_server.serving import embedded

        return embedded(db)

    def create_token(self, db: str, name: str, scopes: Collection[str]) -> str:
        with closing(open_database(db)) as database:
            return tokens.create(database, name, scopes)

    def list_tokens(self, db: str) -> list[dict[str, Any]]:
        with closing(open_database(db)) as database:
            return tokens.listing(database)

    def revoke_token(self, db: str, id_or_name: str) -> dict[str, Any]:
        with closing(open_database(db)) as database:
            return tokens.revoke(database, id_or_name)

    def upgrade(self, db: str) -> tuple[str | None, str]:
        """Return the schema's revision before and after."""
        with closing(Database(db)) as database:
            return migrate.upgrade(database), migrate.REVISIONS[-1]

    def back_up(self, db: str, file: Path) -> None:
        # Not migrated first: a backup is what one makes before an upgrade.
        with closing(Database(db)) as database, migrate.explaining_failure(database):
            maintenance.back_up(database, file)

    def copy(self, db: str, to: str, on_rows: Callable[[int], None]) -> int:
        with closing(open_database(db)) as source, closing(open_database(to)) as target:
            return maintenance.copy(source, target, on_rows)

    @contextmanager
    def pruner(self, db: str) -> Iterator[Pruner]:
        with closing(open_database(db)) as database, migrate.explaining_failure(database):
            yield Pruner(database)

    def create_read_only_login(self, db: str, name: str) -> str:
        """Return the new login's URL, with its password."""
        with closing(open_database(db)) as database:
            if database.is_sqlite:
                raise TunebaseError(f"SQLite has no logins. Open it with `sqlite3 -readonly {database}`.")
            url = logins.create_login(database, name).set(drivername="postgresql")
            return url.render_as_string(hide_password=False)
