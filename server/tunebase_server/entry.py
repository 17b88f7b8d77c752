"""What the client's commands need of the server."""

from contextlib import AbstractContextManager

from tunebase_server import serving
from tunebase_server.settings import load_settings


class Entry:
    def serve(
        self,
        db: str | None = None,
        host: str | None = None,
        port: int | None = None,
        workers: int | None = None,
        no_auth: bool = False,
    ) -> None:
        """Serve until told to stop. What is None comes from the environment, or is the default."""
        serving.serve(load_settings(db=db, host=host, port=port, workers=workers, no_auth=no_auth or None))

    def embedded(self, db: str) -> AbstractContextManager[tuple[str, str]]:
        """Serve a database from a thread of this process, and yield its URL and a token."""
        return serving.embedded(db)
