"""Results can be excluded, and runs, rulings and exclusions name the token that made them."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0004"
down_revision = "tunebase_0003"

_NO_OUTCOME = """NOT EXISTS (
    SELECT 1 FROM results later
    WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
        AND later.config_id = r.config_id AND later.status <> 'unfinished')"""
_IS_VISIBLE = f"(r.status <> 'unfinished' OR {_NO_OUTCOME})"
_OF_THE_RUN = """SELECT 1 FROM exclusions x
    WHERE (x.host = u.host OR x.run_uuid = u.uuid)
        AND NOT EXISTS (SELECT 1 FROM exempt_runs s WHERE s.exclusion_id = x.id AND s.run_uuid = u.uuid)"""
_IS_EXCLUDED = f"""EXISTS ({_OF_THE_RUN}
    AND (x.since_us IS NULL OR coalesce(r.measured_us, r.received_us) >= x.since_us)
    AND (x.before_us IS NULL OR coalesce(r.measured_us, r.received_us) < x.before_us))"""
# Asked once for a whole query.
_ANY = "EXISTS (SELECT 1 FROM exclusions)"


def upgrade() -> None:
    for table in ("runs", "rulings", "kernel_bans"):
        op.add_column(table, sa.Column("token_name", sa.Text()))
    op.create_table(
        "exclusions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("host", sa.Text(), index=True),
        sa.Column("run_uuid", sa.Text(), index=True),
        sa.Column("since_us", sa.BigInteger()),
        sa.Column("before_us", sa.BigInteger()),
        sa.Column("reason", sa.Text()),
        sa.Column("made_us", sa.BigInteger(), nullable=False),
        sa.Column("token_name", sa.Text()),
        sa.CheckConstraint("(host IS NULL) <> (run_uuid IS NULL)", name="of_a_host_or_a_run"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "exempt_runs",
        sa.Column("exclusion_id", sa.BigInteger(), sa.ForeignKey("exclusions.id"), primary_key=True),
        sa.Column("run_uuid", sa.Text(), primary_key=True),
    )
    postgres = op.get_bind().dialect.name == "postgresql"
    _replace_views(postgres)
    if postgres:
        _grant_new_views()


def _grant_new_views() -> None:
    """Logins that read the results, such as a dashboard's, also get the new views."""
    op.execute("""
        DO $$ DECLARE reader text; BEGIN
            FOR reader IN
                SELECT a.grantee::regrole::text FROM pg_class c, aclexplode(c.relacl) a
                WHERE c.oid = 'v_results'::regclass AND a.privilege_type = 'SELECT' AND a.grantee <> 0
            LOOP
                EXECUTE 'GRANT SELECT ON v_rulings, v_exclusions TO ' || reader;
            END LOOP;
        END $$
    """)


def _replace_views(postgres: bool) -> None:
    json = "::jsonb" if postgres else ""

    def time(microseconds: str) -> str:
        if postgres:
            return f"timestamptz 'epoch' + {microseconds} * interval '1 microsecond'"
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {microseconds} / 1e6, 'unixepoch')"

    def of_run(aggregate: str) -> str:
        return f"(SELECT CAST({aggregate} AS bigint) FROM run_problems c WHERE c.run_id = u.id)"

    # On Postgres a replaced view keeps its grants, and the views that users built on it.
    create = "CREATE OR REPLACE VIEW" if postgres else "CREATE VIEW"
    if not postgres:
        op.execute("DROP VIEW v_results")
        op.execute("DROP VIEW v_runs")
    op.execute(f"""
        {create} v_results AS SELECT
            u.uuid AS run_id, r.seq, u.host, e.device, e.label AS environment, u.tuner, u.model,
            k.name AS kernel, k.hash AS kernel_hash, k.path AS kernel_path,
            p.key{json} AS key, c.config{json} AS config, c.digest AS config_hash,
            r.status, r.latency_ms, r.spread_ms, r.samples, r.stage, r.checked, r.baseline, r.error,
            r.source_status, r.compile_s, r.registers, r.spills, r.shared_bytes, r.generation, r.elapsed_s,
            {time("r.measured_us")} AS measured_at, {time("r.received_us")} AS received_at,
            r.facts{json} AS facts, p.specialization{json} AS specialization,
            u.algorithm, CASE WHEN {_ANY} THEN {_IS_EXCLUDED} ELSE FALSE END AS excluded
        FROM results r
        LEFT JOIN runs u ON u.id = r.run_id
        LEFT JOIN environments e ON e.id = u.environment_id
        LEFT JOIN problems p ON p.id = r.problem_id
        LEFT JOIN kernels k ON k.id = p.kernel_id
        LEFT JOIN configs c ON c.id = r.config_id
        WHERE {_IS_VISIBLE}
    """)
    kernels_of_run = "FROM run_problems c, kernels k WHERE c.run_id = u.id AND c.kernel_id = k.id"
    # A query of its own that the index of failures covers, or SQLite would read every result of the run.
    started = "SELECT seq FROM results WHERE run_id = u.id AND status = 'unfinished' AND status <> 'ok'"
    op.execute(f"""
        {create} v_runs AS SELECT
            u.uuid AS run_id, u.host, e.device, e.label AS environment, u.tuner, u.algorithm, u.model,
            u.run_group, u.shard, u.origin,
            u.device{json} AS gpu, u.versions{json} AS versions,
            u.timing{json} AS timing, u.tags{json} AS tags, u.facts{json} AS facts,
            u.search_space{json} AS search_space,
            {time("u.started_us")} AS started_at, {time("u.finished_us")} AS finished_at,
            {time(f"coalesce({of_run('max(c.last_received_us)')}, u.received_us)")} AS last_received_at,
            {of_run("coalesce(sum(c.outcomes), 0)")} + (
                SELECT count(*) FROM results r
                WHERE r.run_id = u.id AND r.seq IN ({started}) AND {_NO_OUTCOME}
            ) AS results,
            {of_run("coalesce(sum(c.ok), 0)")} AS ok,
            {of_run("coalesce(sum(c.failed), 0)")} AS failed,
            {of_run("count(*)")} AS problems,
            (SELECT count(DISTINCT k.name) {kernels_of_run}) AS kernels,
            (SELECT CASE WHEN min(k.name) = max(k.name) THEN min(k.name) END {kernels_of_run}) AS kernel,
            u.token_name,
            CASE WHEN {_ANY} AND EXISTS ({_OF_THE_RUN}) THEN (
                SELECT count(*) FROM results r WHERE r.run_id = u.id AND {_IS_VISIBLE} AND {_IS_EXCLUDED}
            ) ELSE 0 END AS excluded_results
        FROM runs u
        JOIN environments e ON e.id = u.environment_id
    """)
    op.execute(f"""
        CREATE VIEW v_rulings AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, p.key{json} AS key,
            e.device, e.label AS environment, c.config{json} AS config, c.digest AS config_hash,
            r.ruling, r.reason, r.overridden_by, {time("r.made_us")} AS made_at,
            p.specialization{json} AS specialization, r.token_name
        FROM rulings r
        JOIN problems p ON p.id = r.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = r.environment_id
        JOIN configs c ON c.id = r.config_id
        UNION ALL SELECT
            b.kernel, b.kernel_hash, NULL, b.device, NULL, c.config{json}, c.digest,
            'ban', b.reason, NULL, {time("b.made_us")}, NULL, b.token_name
        FROM kernel_bans b
        JOIN configs c ON c.id = b.config_id
    """)
    exempt = "FROM exempt_runs s WHERE s.exclusion_id = x.id"
    listed = (
        f"SELECT coalesce(jsonb_agg(s.run_uuid ORDER BY s.run_uuid), '[]') {exempt}"
        if postgres
        else f"SELECT json_group_array(s.run_uuid) {exempt}"
    )
    op.execute(f"""
        CREATE VIEW v_exclusions AS SELECT
            x.host, x.run_uuid AS run_id, {time("x.since_us")} AS since, {time("x.before_us")} AS before,
            ({listed}) AS except_runs, x.reason, {time("x.made_us")} AS made_at, x.token_name
        FROM exclusions x
    """)
