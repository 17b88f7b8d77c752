"""Problems get a specialisation, and environments an architecture and every compiler."""

import sqlalchemy as sa
from alembic import op

from tunebase_migrations.splitting_0002 import split

revision = "tunebase_0002"
down_revision = "tunebase_0001"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("problems", sa.Column("key_digest", sa.Text()))
    op.add_column("problems", sa.Column("specialization", sa.Text()))
    op.execute("UPDATE problems SET key_digest = digest")
    op.create_index("ix_problems_key", "problems", ["key_digest"])
    split(connection)
    _replace_views(postgres=connection.dialect.name == "postgresql")


def _replace_views(postgres: bool) -> None:
    def json(column: str) -> str:
        return f"{column}::jsonb" if postgres else column

    def time(microseconds: str) -> str:
        if postgres:
            return f"timestamptz 'epoch' + {microseconds} * interval '1 microsecond'"
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {microseconds} / 1e6, 'unixepoch')"

    # On Postgres a replaced view keeps its grants, and the views that users built on it.
    create = "CREATE OR REPLACE VIEW" if postgres else "CREATE VIEW"
    if not postgres:
        op.execute("DROP VIEW v_results")
        op.execute("DROP VIEW v_best")
    op.execute(f"""
        {create} v_results AS SELECT
            u.uuid AS run_id, r.seq, u.host, e.device, e.label AS environment, u.tuner, u.model,
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            {json("p.key")} AS key, {json("c.config")} AS config, c.digest AS config_hash,
            r.status, r.latency_ms, r.spread_ms, r.samples, r.stage, r.checked, r.baseline, r.error,
            r.source_status, r.compile_s, r.registers, r.spills, r.shared_bytes, r.generation, r.elapsed_s,
            {time("r.measured_us")} AS measured_at, {time("r.received_us")} AS received_at,
            {json("r.facts")} AS facts, {json("p.specialization")} AS specialization
        FROM results r
        LEFT JOIN runs u ON u.id = r.run_id
        LEFT JOIN environments e ON e.id = u.environment_id
        LEFT JOIN problems p ON p.id = r.problem_id
        LEFT JOIN kernels k ON k.id = p.kernel_id
        LEFT JOIN configs c ON c.id = r.config_id
        WHERE r.status <> 'unfinished' OR NOT EXISTS (
            SELECT 1 FROM results later
            WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
                AND later.config_id = r.config_id AND later.status <> 'unfinished')
    """)
    op.execute(f"""
        {create} v_best AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, {json("p.key")} AS key,
            e.device, e.label AS environment, {json("e.versions")} AS versions, {json("e.timing")} AS timing,
            {json("c.config")} AS config, c.digest AS config_hash,
            w.latency_ms, w.spread_ms, w.baseline_ms, w.samples, w.runs, w.hosts, w.configs,
            w.checked, w.confirmed, w.pinned, w.speedup, {json("w.ties")} AS ties,
            {json("p.specialization")} AS specialization
        FROM winners w
        JOIN problems p ON p.id = w.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = w.environment_id
        JOIN configs c ON c.id = w.config_id
    """)
