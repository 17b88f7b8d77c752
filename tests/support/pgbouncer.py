"""A real PgBouncer in transaction mode, on loopback, in front of a test cluster."""

import os
import re
import shutil
import subprocess
import time

import psycopg

from support.ports import free_port
from support.postgres import PASSWORD


def pgbouncer_program():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


class PgBouncer:
    def __init__(self, postgres, **settings):
        self.port = free_port()
        self._postgres = postgres
        self._folder = postgres.folder / f"pgbouncer-{self.port}"
        self._folder.mkdir()
        self._settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "pool_mode": "transaction",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "auth_user": "postgres",  # It looks up the logins that the file lacks.
            # Each transaction gets another connection than the last, as it may under load.
            "server_round_robin": 1,
            "query_wait_timeout": 30,
        } | settings
        said = subprocess.check_output([pgbouncer_program(), "--version"], text=True)
        if int(re.search(r"PgBouncer 1\.(\d+)", said)[1]) >= 21:  # Older ones always act so.
            self._settings.setdefault("max_prepared_statements", 0)

    def __enter__(self):
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in self._settings.items() if value is not None]
        (self._folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        (self._folder / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        with (self._folder / "log").open("w") as log:
            command = [pgbouncer_program(), "pgbouncer.ini"]
            self._process = subprocess.Popen(command, cwd=self._folder, stderr=log, **self._postgres.account)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                psycopg.connect(self.url(self._postgres.url())).close()
            except psycopg.OperationalError:
                time.sleep(0.02)
            else:
                return self
        self.__exit__()
        raise AssertionError(f"PgBouncer did not come up:\n{(self._folder / 'log').read_text()}")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def url(self, direct_url):
        return direct_url.replace(f":{self._postgres.port}/", f":{self.port}/")
