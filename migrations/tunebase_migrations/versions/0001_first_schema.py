"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_tables()
    _create_views(postgres=op.get_bind().dialect.name == "postgresql")


def _create_tables() -> None:
    op.create_table(
        "changes",
        sa.Column("id", ID, nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("environment_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_changes_problem", "changes", ["problem_id", "environment_id"])
    op.create_table(
        "config_runs",
        sa.Column("block", sa.BigInteger(), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("bits", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("block", "run_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "configs",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("config", sa.Text(), nullable=False),
        sa.Column("members", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "environments",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("device", sa.Text()),
        sa.Column("device_identity", sa.Text()),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("timing", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "kernels",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text()),
        sa.Column("path", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_index("ix_kernels_hash", "kernels", ["hash"])
    op.create_index("ix_kernels_name", "kernels", ["name"])
    op.create_table(
        "results",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("config_id", sa.BigInteger(), nullable=False),
        sa.Column("received_us", sa.BigInteger(), nullable=False),
        sa.Column("measured_us", sa.BigInteger()),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("spread_ms", sa.Double()),
        sa.Column("samples", sa.BigInteger()),
        sa.Column("compile_s", sa.Double()),
        sa.Column("registers", sa.BigInteger()),
        sa.Column("spills", sa.BigInteger()),
        sa.Column("shared_bytes", sa.BigInteger()),
        sa.Column("generation", sa.BigInteger()),
        sa.Column("elapsed_s", sa.Double()),
        sa.Column("checked", sa.Boolean()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("baseline", sa.Text()),
        sa.Column("source_status", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("facts", sa.Text()),
        sa.CheckConstraint("(status = 'ok') = (latency_ms IS NOT NULL)", name="only_ok_has_a_latency"),
        sa.PrimaryKeyConstraint("run_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_results_not_ok",
        "results",
        ["status", "run_id", "seq"],
        sqlite_where=sa.text("status <> 'ok'"),
        postgresql_where=sa.text("status <> 'ok'"),
    )
    op.create_index(
        "ix_results_not_screen",
        "results",
        ["stage", "run_id", "seq"],
        sqlite_where=sa.text("stage <> 'screen'"),
        postgresql_where=sa.text("stage <> 'screen'"),
    )
    op.create_index("ix_results_problem", "results", ["problem_id", "run_id", "seq"])
    op.create_table(
        "run_problems",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("kernel_id", sa.BigInteger(), nullable=False),
        sa.Column("outcomes", sa.BigInteger(), nullable=False),
        sa.Column("ok", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("last_received_us", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "problem_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_run_problems_kernel", "run_problems", ["kernel_id", "run_id"])
    op.create_index("ix_run_problems_problem", "run_problems", ["problem_id", "run_id"])
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scopes", sa.Text(), nullable=False),
        sa.Column("created_us", sa.BigInteger(), nullable=False),
        sa.Column("revoked_us", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "problems",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kernel_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["kernel_id"], ["kernels.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_index("ix_problems_kernel", "problems", ["kernel_id", "id"])
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("environment_id", sa.BigInteger(), nullable=False),
        sa.Column("received_us", sa.BigInteger(), nullable=False),
        sa.Column("described_as", sa.Text(), nullable=False),
        sa.Column("host", sa.Text()),
        sa.Column("tuner", sa.Text()),
        sa.Column("algorithm", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("run_group", sa.Text()),
        sa.Column("shard", sa.Text()),
        sa.Column("origin", sa.Text()),
        sa.Column("started_us", sa.BigInteger()),
        sa.Column("finished_us", sa.BigInteger()),
        sa.Column("tag_members", sa.Text()),
        sa.Column("device", sa.Text()),
        sa.Column("versions", sa.Text()),
        sa.Column("timing", sa.Text()),
        sa.Column("tags", sa.Text()),
        sa.Column("facts", sa.Text()),
        sa.Column("search_space", sa.Text()),
        sa.ForeignKeyConstraint(["environment_id"], ["environments.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid"),
    )
    op.create_index("ix_runs_environment", "runs", ["environment_id", "id"])
    op.create_index("ix_runs_group", "runs", ["run_group", "id"])
    op.create_index("ix_runs_host", "runs", ["host", "id"])
    op.create_index("ix_runs_model", "runs", ["model", "id"])
    op.create_table(
        "key_terms",
        sa.Column("term", sa.BigInteger(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["problem_id"], ["problems.id"]),
        sa.PrimaryKeyConstraint("term", "problem_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "rulings",
        sa.Column("problem_id", sa.BigInteger(), sa.ForeignKey("problems.id"), primary_key=True),
        sa.Column("environment_id", sa.BigInteger(), sa.ForeignKey("environments.id"), primary_key=True),
        sa.Column("config_id", sa.BigInteger(), sa.ForeignKey("configs.id"), primary_key=True),
        sa.Column("ruling", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("made_us", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "winners",
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("environment_id", sa.BigInteger(), nullable=False),
        sa.Column("config_id", sa.BigInteger(), nullable=False),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("spread_ms", sa.Double()),
        sa.Column("baseline_ms", sa.Double()),
        sa.Column("samples", sa.BigInteger()),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("hosts", sa.BigInteger(), nullable=False),
        sa.Column("configs", sa.BigInteger(), nullable=False),
        sa.Column("checked", sa.Boolean()),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("speedup", sa.Double()),
        sa.Column("ties", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["config_id"], ["configs.id"]),
        sa.ForeignKeyConstraint(["environment_id"], ["environments.id"]),
        sa.ForeignKeyConstraint(["problem_id"], ["problems.id"]),
        sa.PrimaryKeyConstraint("problem_id", "environment_id"),
        sqlite_with_rowid=False,
    )


def _create_views(postgres: bool) -> None:
    def json(column: str) -> str:
        return f"{column}::jsonb" if postgres else column

    def time(microseconds: str) -> str:
        if postgres:
            return f"timestamptz 'epoch' + {microseconds} * interval '1 microsecond'"
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {microseconds} / 1e6, 'unixepoch')"

    def over(aggregate: str, condition: str) -> str:
        return f"(SELECT CAST({aggregate} AS bigint) FROM run_problems c WHERE {condition})"

    no_outcome = """NOT EXISTS (
        SELECT 1 FROM results later
        WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
            AND later.config_id = r.config_id AND later.status <> 'unfinished')"""
    of_run, of_kernel = "c.run_id = u.id", "c.kernel_id = k.id"

    # Left joins, though every row has its match: a planner drops those that a query does not use.
    op.execute(f"""
        CREATE VIEW v_results AS SELECT
            u.uuid AS run_id, r.seq, u.host, e.device, e.label AS environment, u.tuner, u.model,
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            {json("p.key")} AS key, {json("c.config")} AS config, c.digest AS config_hash,
            r.status, r.latency_ms, r.spread_ms, r.samples, r.stage, r.checked, r.baseline, r.error,
            r.source_status, r.compile_s, r.registers, r.spills, r.shared_bytes, r.generation, r.elapsed_s,
            {time("r.measured_us")} AS measured_at, {time("r.received_us")} AS received_at,
            {json("r.facts")} AS facts
        FROM results r
        LEFT JOIN runs u ON u.id = r.run_id
        LEFT JOIN environments e ON e.id = u.environment_id
        LEFT JOIN problems p ON p.id = r.problem_id
        LEFT JOIN kernels k ON k.id = p.kernel_id
        LEFT JOIN configs c ON c.id = r.config_id
        WHERE r.status <> 'unfinished' OR {no_outcome}
    """)
    op.execute(f"""
        CREATE VIEW v_best AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, {json("p.key")} AS key,
            e.device, e.label AS environment, {json("e.versions")} AS versions, {json("e.timing")} AS timing,
            {json("c.config")} AS config, c.digest AS config_hash,
            w.latency_ms, w.spread_ms, w.baseline_ms, w.samples, w.runs, w.hosts, w.configs,
            w.checked, w.confirmed, w.pinned, w.speedup, {json("w.ties")} AS ties
        FROM winners w
        JOIN problems p ON p.id = w.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = w.environment_id
        JOIN configs c ON c.id = w.config_id
    """)
    kernels_of_run = f"FROM run_problems c, kernels k WHERE {of_run} AND {of_kernel}"
    last_of_run = f"coalesce({over('max(c.last_received_us)', of_run)}, u.received_us)"
    # A query of its own that the index of failures covers, or SQLite would read every result of the run.
    started = "SELECT seq FROM results WHERE run_id = u.id AND status = 'unfinished' AND status <> 'ok'"
    op.execute(f"""
        CREATE VIEW v_runs AS SELECT
            u.uuid AS run_id, u.host, e.device, e.label AS environment, u.tuner, u.algorithm, u.model,
            u.run_group, u.shard, u.origin,
            {json("u.device")} AS gpu, {json("u.versions")} AS versions,
            {json("u.timing")} AS timing, {json("u.tags")} AS tags, {json("u.facts")} AS facts,
            {json("u.search_space")} AS search_space,
            {time("u.started_us")} AS started_at, {time("u.finished_us")} AS finished_at,
            {time(last_of_run)} AS last_received_at,
            {over("coalesce(sum(c.outcomes), 0)", of_run)} + (
                SELECT count(*) FROM results r
                WHERE r.run_id = u.id AND r.seq IN ({started}) AND {no_outcome}
            ) AS results,
            {over("coalesce(sum(c.ok), 0)", of_run)} AS ok,
            {over("coalesce(sum(c.failed), 0)", of_run)} AS failed,
            {over("count(*)", of_run)} AS problems,
            (SELECT count(DISTINCT k.name) {kernels_of_run}) AS kernels,
            (SELECT CASE WHEN min(k.name) = max(k.name) THEN min(k.name) END {kernels_of_run}) AS kernel
        FROM runs u
        JOIN environments e ON e.id = u.environment_id
    """)
    op.execute(f"""
        CREATE VIEW v_kernels AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            {over("count(DISTINCT c.problem_id)", of_kernel)} AS problems,
            {over("count(DISTINCT c.run_id)", of_kernel)} AS runs,
            {over("sum(c.ok)", of_kernel)} AS ok,
            {over("sum(c.failed)", of_kernel)} AS failed,
            {time(over("max(c.last_received_us)", of_kernel))} AS last_received_at,
            k.source AS kernel_source
        FROM kernels k
        WHERE EXISTS (SELECT 1 FROM run_problems c WHERE {of_kernel})
    """)
