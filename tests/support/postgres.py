"""A throwaway Postgres cluster on loopback."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from support.ports import free_port

PASSWORD = "only-for-tests"
# Autovacuum would visit each of the many databases that earlier tests have left, once a minute.
_THROWAWAY = " -c fsync=off -c full_page_writes=off -c autovacuum=off"


def postgres_programs():
    """The folder of initdb and pg_ctl, or None where Postgres is not installed."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[4]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


def _in_memory():
    """/dev/shm, if it has room. Each database is hundreds of files, which a disk is slow to delete."""
    folder = Path("/dev/shm")
    return folder if folder.is_dir() and shutil.disk_usage(folder).free > 8 * 2**30 else None


class Postgres:
    def __init__(self, durable=False):
        self.port = free_port()
        self.programs = postgres_programs()
        self.folder = Path(
            tempfile.mkdtemp(prefix="tunebase-postgres-", dir=None if durable else _in_memory())
        )
        self._durable = durable
        self.account = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (self.folder / "password").write_text(PASSWORD)
        options = ["-U", "postgres", "-E", "UTF8", "--locale=C", "-A", "scram-sha-256", "--pwfile=password"]
        self._run("initdb", "-D", "data", "--no-sync", *options)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        settings += "" if self._durable else _THROWAWAY
        self._run("pg_ctl", "start", "-w", "-t", "300", "-D", "data", "-l", "log", "-o", settings)

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start replays the log."""
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", mode)

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, privileged=True):
        """The URL of an empty database, for the superuser or else for an owner who may create no role."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        owner = "postgres" if privileged else name
        if not privileged:
            self.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        self.execute(f"CREATE DATABASE {name} OWNER {owner}")
        return self.url(name, owner)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.account)
        assert done.returncode == 0, done.stdout + done.stderr
