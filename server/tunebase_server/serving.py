"""Runs the application under uvicorn: as a service, or inside the calling process."""

import gc
import logging
import os
import signal
import socket
import ssl
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import SecretStr
from uvicorn.supervisors import Multiprocess

from tunebase._model.errors import TunebaseError
from tunebase_server.app import create_app
from tunebase_server.http.auth import Authorizer, is_loopback
from tunebase_server.http.metrics import WORKERS_FOLDER_VARIABLE
from tunebase_server.http.pacing import PacedProtocol
from tunebase_server.logs import configure_logging
from tunebase_server.settings import ServerSettings, load_settings
from tunebase_server.storage.db import tokens
from tunebase_server.storage.db.database import Database, database_url
from tunebase_server.storage.db.migrate import open_database

log = logging.getLogger(__name__)

_UVICORN: dict[str, Any] = {
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "ws": "none",
    "lifespan": "on",
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 20,
}


def serve(settings: ServerSettings) -> None:
    """Serve until SIGINT or SIGTERM, then answer the requests under way and stop."""
    configure_logging(settings)
    _check_tls(settings)
    if settings.sql_db:
        database_url(settings.sql_db)
    with closing(open_database(settings.db)) as database:
        is_open = _check_access(database, settings)
    with _listen(settings.host, settings.port) as listener, tempfile.TemporaryDirectory() as metrics_folder:
        # Workers are new processes, which take their settings from the environment.
        for flag in ("db", "host", "port", "workers", "no_auth"):
            os.environ[f"TUNEBASE_{flag}".upper()] = str(getattr(settings, flag))
        if settings.workers > 1:
            os.environ[WORKERS_FOLDER_VARIABLE] = metrics_folder
        url = _url(listener, settings.host, secure=bool(settings.tls_cert))
        access = "open" if is_open else "tokens"
        log.info("serving", extra={"url": url, "database": str(database), "access": access})
        config = uvicorn.Config(
            f"{__name__}:worker_app",
            factory=True,
            http=PacedProtocol,
            workers=settings.workers,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            **_UVICORN,
        )
        # uvicorn stops gracefully and then raises the signal again. That stop is no failure.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            if settings.workers > 1:
                Multiprocess(config, sockets=[listener]).run()
            else:
                uvicorn.Server(config).run([listener])
        log.info("stopped")


def worker_app() -> FastAPI:
    settings = load_settings()
    configure_logging(settings)
    # The writer takes the interpreter lock back after each statement, and would wait 5 ms each time.
    sys.setswitchinterval(0.001)
    app = create_app(Database(settings.db), settings)
    # A batch makes thousands of objects and no cycles, and would set off several useless garbage collections.
    gc.freeze()
    gc.set_threshold(100_000)
    return app


@contextmanager
def embedded(db: str) -> Iterator[tuple[str, str]]:
    """Serve from a thread, and yield the URL and a token. Whoever can open the database may do anything."""
    token = tokens.new_secret()
    settings = load_settings(db=db, host="127.0.0.1", port=0, admin_token=SecretStr(token)).embedded()
    config = uvicorn.Config(create_app(open_database(db), settings), loop="asyncio", **_UVICORN)
    server = uvicorn.Server(config)
    with _listen(settings.host, settings.port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), name="tunebase-server", daemon=True)
        url = _url(listener, settings.host, secure=False)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise TunebaseError("The server inside this process did not start.")
            time.sleep(0.002)
        try:
            yield url, token
        finally:
            server.should_exit = True
            thread.join()


def _check_access(database: Database, settings: ServerSettings) -> bool:
    """Return whether the server is open to anyone who can reach it."""
    authorizer = Authorizer(database, settings)
    authorizer.reload()
    if not authorizer.has_tokens and not settings.no_auth and not is_loopback(settings.host):
        raise TunebaseError(
            f"Anyone who can reach {settings.host} could read and write, since no token exists. "
            "Make one with `tunebase token create`, or pass --no-auth if the network is trusted."
        )
    if authorizer.has_tokens and settings.no_auth:
        log.warning("tokens exist, so they are required despite --no-auth")
    return not authorizer.has_tokens


def _check_tls(settings: ServerSettings) -> None:
    if settings.tls_key and not settings.tls_cert:
        raise TunebaseError("TUNEBASE_TLS_KEY needs TUNEBASE_TLS_CERT.")
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
        except OSError as error:
            raise TunebaseError(
                f"Cannot load the TLS certificate {settings.tls_cert} and its key: {error}"
            ) from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise TunebaseError(f"Cannot listen on {host}:{port}: {reason}.") from None
    # Connections inherit this. Without it, a small answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket, host: str, secure: bool) -> str:
    return f"http{'s' * secure}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
