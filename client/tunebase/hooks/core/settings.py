"""What every process of a captured job is told, through its environment."""

import json
import os
import socket
import uuid
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from tunebase._http.destination import Destination
from tunebase._http.server_seam import server
from tunebase._model.encoding import checked_run
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase._spool.folder import spool_folder
from tunebase.hooks.core import VARIABLE
from tunebase.hooks.core.options import TuningOptions
from tunebase.hooks.core.summary import JobSummary, summary_in

STARTUP_FOLDER = str(Path(__file__).with_name("startup"))


class JobSettings(msgspec.Struct, kw_only=True):
    version: Literal[2] = 2
    url: str | None
    db: str | None
    token: str | None
    spool: str
    # The process that began the job, and whether it is `tunebase run`, which delivers for all the others.
    host: str
    pid: int
    is_supervised: bool
    group: str
    model: str | None
    tags: JsonObject | None
    options: TuningOptions = TuningOptions()
    # The job's temporary folder, if it does more than record.
    folder: str = ""
    # The URL and token at which this host serves the job's database, for its winners.
    local_server: tuple[str, str] | None = None

    @classmethod
    def of_new_job(
        cls,
        destination: Destination,
        model: str | None,
        tags: Mapping[str, Any] | None,
        *,
        is_supervised: bool,
    ) -> Self:
        _check_database(destination)
        run = checked_run({"id": uuid.uuid4(), "model": model, "tags": tags or None})
        return cls(
            url=destination.url,
            db=destination.db,
            token=destination.token,
            spool=str(spool_folder(destination)),
            host=socket.gethostname(),
            pid=os.getpid(),
            is_supervised=is_supervised,
            group=f"capture-{run.id.hex[:12]}",
            model=run.model,
            tags=run.tags,
        )

    @classmethod
    def decode(cls, text: str) -> Self:
        return msgspec.convert(json.loads(text), cls)

    def encode(self) -> str:
        # Unlike msgspec, json writes ASCII, which survives any locale, and takes paths that are not UTF-8.
        return json.dumps(msgspec.to_builtins(self))

    @property
    def destination(self) -> Destination:
        return Destination(url=self.url, db=self.db, token=self.token)

    @property
    def summary(self) -> JobSummary | None:
        return summary_in(self.folder, self.options) if self.folder else None

    def variables(self) -> dict[str, str]:
        """What makes a child Python join the job."""
        search_path = os.environ.get("PYTHONPATH", "")
        if search_path.split(os.pathsep)[0] != STARTUP_FOLDER:
            search_path = os.pathsep.join(filter(None, [STARTUP_FOLDER, search_path]))
        return {VARIABLE: self.encode(), "PYTHONPATH": search_path}

    def is_delivered_for_us(self) -> bool:
        """Whether this process only has to spool. No database is ever served inside the user's program."""
        if self.url is None:
            return True
        return self.is_supervised and self.host == socket.gethostname() and _is_alive(self.pid)

    def began_here(self) -> bool:
        return (self.host, self.pid) == (socket.gethostname(), os.getpid())


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _check_database(destination: Destination) -> None:
    """What can be seen without opening it, which would delay every command."""
    if destination.db is not None and not all(map(find_spec, ("fastapi", "sqlalchemy", "alembic"))):
        server()  # It says which package is missing.
    if destination.is_file:
        path = Path(destination.label)
        if path.is_dir() or not path.parent.is_dir():
            fault = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise TunebaseError(f"Cannot keep a database at {path}: {fault}.")
