"""The baseline: the service one would write first, with FastAPI, pydantic and SQLAlchemy's `executemany`.

It makes the same promises as tunebase: durable commits, no result stored twice, and winners to read.
"""

import json
import sys
import threading
from contextlib import nullcontext
from typing import Any

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sqlalchemy.dialects import postgresql, sqlite


class Run(BaseModel):
    id: str
    host: str | None = None
    device: dict[str, str] = {}


class Result(BaseModel):
    seq: int
    kernel: str
    key: dict[str, Any]
    config: dict[str, Any]
    status: str
    latency_ms: float | None = None
    samples: int | None = None
    compile_s: float | None = None


class Batch(BaseModel):
    run: Run
    results: list[Result]


results = sa.Table(
    "results",
    sa.MetaData(),
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.Text) for name in ("host", "device", "kernel", "key", "config", "status")),
    sa.Column("latency_ms", sa.Double),
    sa.Column("samples", sa.BigInteger),
    sa.Column("compile_s", sa.Double),
    sa.Index("by_problem", "kernel", "key", "device"),
)
WINNERS = """
SELECT r.kernel, r.key, r.device, min(r.config) AS config FROM results r JOIN (
    SELECT kernel, key, device, min(latency_ms) AS latency_ms FROM results GROUP BY kernel, key, device
) fastest USING (kernel, key, device, latency_ms) GROUP BY r.kernel, r.key, r.device
"""


def create_app(db: str) -> FastAPI:
    is_postgres = db.startswith("postgres")
    engine = sa.create_engine(db.replace("://", "+psycopg://") if is_postgres else f"sqlite:///{db}")
    with engine.connect() as connection:
        if not is_postgres:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    results.metadata.create_all(engine)
    insert = (postgresql if is_postgres else sqlite).insert(results).on_conflict_do_nothing()
    # Without this, 64 connections spend their time in SQLite's busy handler, which would flatter tunebase.
    one_writer = nullcontext() if is_postgres else threading.Lock()
    app = FastAPI()

    @app.post("/v1/results")
    def post_results(batch: Batch) -> dict[str, int]:
        of_run = {"run_id": batch.run.id, "host": batch.run.host, "device": batch.run.device.get("name")}
        rows = [
            vars(result)
            | of_run
            | {
                "key": json.dumps(result.key, sort_keys=True),
                "config": json.dumps(result.config, sort_keys=True),
            }
            for result in batch.results
        ]
        with one_writer, engine.begin() as connection:
            connection.execute(insert, rows)
        return {"accepted": len(rows)}

    @app.get("/v1/best")
    def best() -> dict[str, Any]:
        with engine.connect() as connection:
            return {"items": [dict(row) for row in connection.execute(sa.text(WINNERS)).mappings()]}

    @app.get("/healthz")
    def health() -> None:
        return None

    return app


if __name__ == "__main__":
    uvicorn.run(create_app(sys.argv[1]), host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
