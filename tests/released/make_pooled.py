"""Saves the database in which release 239110c pooled `pooled.BATCHES`.

It was run once, with that commit's client, server and migrations folders first on the path:
    PYTHONPATH=OLD/client:OLD/server:OLD/migrations:tests python tests/released/make_pooled.py
"""

import sqlite3
import subprocess
import tempfile
from contextlib import closing

import tunebase
from released import pooled
from support.postgres import Postgres
from support.server import TUNEBASE, Server


class ReleasedServer(Server):
    def new_process(self, arguments, **options):
        return subprocess.Popen([*TUNEBASE, *arguments], start_new_session=True, **options)


def main():
    pooled.FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        file, url = f"{scratch}/a.db", postgres.new_database()
        with ReleasedServer(file) as server, tunebase.Client(server.url) as client:
            for batch in pooled.BATCHES:
                client.post(*batch)
            for ruling, kernel, block in pooled.RULINGS:
                client.rule(ruling, kernel=kernel, config={"BLOCK": block}, reason="reviewed")
            assert len(list(client.best())) == len({results[0]["kernel"] for _, results in pooled.BATCHES})
        subprocess.check_call([*TUNEBASE, "db", "copy", url, "--db", file])
        with closing(sqlite3.connect(file)) as connection:
            (pooled.FOLDER / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
        dump = subprocess.check_output(
            [postgres.programs / "pg_dump", "--inserts", "-O", "-x", url], text=True
        )
        lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET "))]
        (pooled.FOLDER / "postgres.sql").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
