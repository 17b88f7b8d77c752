"""A real `tunebase serve` process, and a way into its database."""

import os
import signal
import sqlite3
import ssl
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psycopg

from support.forking import Forked
from support.ports import free_port

TUNEBASE = [sys.executable, "-m", "tunebase"]
# Loading the usual authorities takes longer than most requests, and these are plain HTTP.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def query_database(db, sql):
    """Rows straight from the database, with no server in between."""
    is_postgres = db.startswith("postgres")
    with closing(psycopg.connect(db) if is_postgres else sqlite3.connect(db, timeout=60)) as connection:
        cursor = connection.execute(sql)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


class _TransportPerThread(httpx.BaseTransport):
    """A transport that threads share may close a connection that one of them has just begun to use."""

    def __init__(self):
        self._transports = defaultdict(lambda: httpx.HTTPTransport(verify=_NO_AUTHORITIES))

    def handle_request(self, request):
        return self._transports[threading.get_ident()].handle_request(request)

    def close(self):
        for transport in list(self._transports.values()):
            transport.close()


class Server:
    new_process = Forked

    def __init__(self, db, *arguments, env=None):
        self.db = str(db)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = arguments
        self.env = env or {}
        self.process = None
        self.http = httpx.Client(
            base_url=self.url, timeout=120, trust_env=False, transport=_TransportPerThread()
        )
        descriptor, name = tempfile.mkstemp(prefix="tunebase-server-", suffix=".log")
        os.close(descriptor)
        self._log = Path(name)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.kill()
        self.http.close()
        self._log.unlink(missing_ok=True)

    def launch(self):
        arguments = ["serve", "--db", self.db, "--port", str(self.port), *self.arguments]
        with self._log.open("ab") as log, Path(os.devnull).open() as nothing:
            options = {"stdin": nothing, "stdout": log, "stderr": log, "env": os.environ | self.env}
            self.process = self.new_process(arguments, **options)
        return self

    def wait_until_up(self):
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get("/healthz", timeout=2).status_code == 200:
                    return self
            time.sleep(0.03)
        raise AssertionError(f"the server did not come up:\n{self.log()}")

    def start(self):
        return self.launch().wait_until_up()

    def stop(self):
        """Stop gracefully, and return the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # Its own group, which holds its workers.
            self.process.wait()

    def log(self):
        return self._log.read_text(errors="replace")

    def query(self, sql):
        return query_database(self.db, sql)

    def count(self):
        """How many results are stored."""
        return self.query("SELECT count(*) FROM results")[0][0]

    def items(self, route, **parameters):
        answer = self.http.get(f"/v1/{route}", params={"limit": 10_000, **parameters})
        assert answer.status_code == 200, answer.text
        return answer.json()["items"]

    def post(self, run, results):
        answer = self.http.post("/v1/results", json={"run": run, "results": results})
        assert answer.status_code == 200, answer.text
        return answer.json()

    def post_searches(self, *searches):
        answer = self.http.post("/v1/searches", json={"searches": searches})
        assert answer.status_code == 200, answer.text
        return answer.json()

    def sql(self, sql, **more):
        return self.http.post("/v1/sql", json={"sql": sql, **more})
