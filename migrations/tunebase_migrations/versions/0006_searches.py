"""Hooks report what became of each search."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0006"
down_revision = "tunebase_0005"


def upgrade() -> None:
    op.create_table(
        "searches",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("uuid", sa.Text(), nullable=False, unique=True),
        sa.Column("reported_us", sa.BigInteger(), nullable=False, index=True),
        sa.Column("run_group", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("tags", sa.Text()),
        sa.Column("host", sa.Text()),
        sa.Column("tuner", sa.Text()),
        sa.Column("device", sa.Text()),
        sa.Column("device_identity", sa.Text()),
        sa.Column("versions", sa.Text()),
        sa.Column("kernel", sa.Text(), nullable=False),
        sa.Column("kernel_hash", sa.Text()),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("specialization", sa.Text()),
        sa.Column("problem_digest", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("config", sa.Text()),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("configs", sa.BigInteger(), nullable=False),
        sa.Column("spent_s", sa.Double()),
        sa.Column("saved_s", sa.Double()),
        sa.Column("full_s", sa.Double()),
    )
    for name, column in (("group", "run_group"), ("model", "model"), ("host", "host"), ("kernel", "kernel")):
        op.create_index(f"ix_searches_{name}", "searches", [column, "id"])
    is_full = sa.text("full_s IS NOT NULL")
    op.create_index(
        "ix_searches_full",
        "searches",
        ["problem_digest", "device_identity", "id"],
        sqlite_where=is_full,
        postgresql_where=is_full,
    )
    op.create_index(
        "ix_searches_full_of_kernel",
        "searches",
        ["kernel", "device_identity", "id"],
        sqlite_where=is_full,
        postgresql_where=is_full,
    )
    postgres = op.get_bind().dialect.name == "postgresql"
    _create_view(postgres)
    if postgres:
        _grant_view()


def _create_view(postgres: bool) -> None:
    json = "::jsonb" if postgres else ""
    reported_at = (
        "timestamptz 'epoch' + reported_us * interval '1 microsecond'"
        if postgres
        else "strftime('%Y-%m-%dT%H:%M:%fZ', reported_us / 1e6, 'unixepoch')"
    )
    op.execute(f"""
        CREATE VIEW v_searches AS SELECT
            uuid AS search_id, {reported_at} AS reported_at, run_group, model, tags{json} AS tags,
            host, tuner, device, versions{json} AS versions,
            kernel, kernel_hash, key{json} AS key, specialization{json} AS specialization,
            outcome, detail, reason, config{json} AS config, latency_ms, configs, spent_s, saved_s
        FROM searches
    """)


def _grant_view() -> None:
    """Logins that read the results, such as a dashboard's, also get the new view."""
    op.execute("""
        DO $$ DECLARE reader text; BEGIN
            FOR reader IN
                SELECT a.grantee::regrole::text FROM pg_class c, aclexplode(c.relacl) a
                WHERE c.oid = 'v_results'::regclass AND a.privilege_type = 'SELECT' AND a.grantee <> 0
            LOOP
                EXECUTE 'GRANT SELECT ON v_searches TO ' || reader;
            END LOOP;
        END $$
    """)
