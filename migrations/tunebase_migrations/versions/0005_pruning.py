"""Results can be pruned into compact records, and a run says how many of its results were."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0005"
down_revision = "tunebase_0004"

_NO_OUTCOME = """NOT EXISTS (
    SELECT 1 FROM results later
    WHERE later.problem_id = r.problem_id AND later.run_id = r.run_id AND later.seq > r.seq
        AND later.config_id = r.config_id AND later.status <> 'unfinished')"""
_OF_THE_RUN = """SELECT 1 FROM exclusions x
    WHERE (x.host = u.host OR x.run_uuid = u.uuid)
        AND NOT EXISTS (SELECT 1 FROM exempt_runs s WHERE s.exclusion_id = x.id AND s.run_uuid = u.uuid)"""
_IS_EXCLUDED = f"""EXISTS ({_OF_THE_RUN}
    AND (x.since_us IS NULL OR coalesce(r.measured_us, r.received_us) >= x.since_us)
    AND (x.before_us IS NULL OR coalesce(r.measured_us, r.received_us) < x.before_us))"""


def upgrade() -> None:
    op.add_column("runs", sa.Column("pruned", sa.BigInteger()))
    op.add_column("runs", sa.Column("last_pruned_seq", sa.BigInteger()))
    op.create_table(
        "pruned_results",
        sa.Column("run_id", sa.BigInteger(), primary_key=True),
        sa.Column("first_seq", sa.BigInteger(), primary_key=True),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("problem_id", sa.BigInteger(), nullable=False),
        sa.Column("earliest_us", sa.BigInteger(), nullable=False),
        sa.Column("latest_us", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("outcomes", sa.BigInteger(), nullable=False),
        sa.Column("excluded_outcomes", sa.BigInteger(), nullable=False),
        sa.Column("excluded_ok", sa.BigInteger(), nullable=False),
        sa.Column("excluded_failed", sa.BigInteger(), nullable=False),
        sa.Column("last_counted_us", sa.BigInteger()),
        sa.Column("record", sa.LargeBinary(), nullable=False),
    )
    op.create_index("ix_pruned_results_problem", "pruned_results", ["problem_id", "run_id"])
    _replace_view(postgres=op.get_bind().dialect.name == "postgresql")


def _replace_view(postgres: bool) -> None:
    json = "::jsonb" if postgres else ""

    def time(microseconds: str) -> str:
        if postgres:
            return f"timestamptz 'epoch' + {microseconds} * interval '1 microsecond'"
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {microseconds} / 1e6, 'unixepoch')"

    def of_run(aggregate: str, table: str = "run_problems") -> str:
        return f"(SELECT CAST({aggregate} AS bigint) FROM {table} c WHERE c.run_id = u.id)"

    # On Postgres a replaced view keeps its grants, and the views that users built on it.
    if not postgres:
        op.execute("DROP VIEW v_runs")
    kernels_of_run = "FROM run_problems c, kernels k WHERE c.run_id = u.id AND c.kernel_id = k.id"
    # A query of its own that the index of failures covers, or SQLite would read every result of the run.
    started = "SELECT seq FROM results WHERE run_id = u.id AND status = 'unfinished' AND status <> 'ok'"
    op.execute(f"""
        CREATE {"OR REPLACE" if postgres else ""} VIEW v_runs AS SELECT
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
            CASE WHEN EXISTS (SELECT 1 FROM exclusions) AND EXISTS ({_OF_THE_RUN}) THEN (
                SELECT count(*) FROM results r
                WHERE r.run_id = u.id AND (r.status <> 'unfinished' OR {_NO_OUTCOME}) AND {_IS_EXCLUDED}
            ) + {of_run("coalesce(sum(c.excluded_outcomes), 0)", "pruned_results")}
            ELSE 0 END AS excluded_results,
            coalesce(u.pruned, 0) AS pruned
        FROM runs u
        JOIN environments e ON e.id = u.environment_id
    """)
