"""Problems get summaries, and a ban can cover all of a kernel's shapes."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0003"
down_revision = "tunebase_0002"


def upgrade() -> None:
    op.add_column("changes", sa.Column("run_id", sa.BigInteger()))
    op.add_column("changes", sa.Column("is_removal", sa.Boolean()))
    op.add_column("rulings", sa.Column("overridden_by", sa.Text()))
    op.create_table(
        "problem_summaries",
        sa.Column("problem_id", sa.BigInteger(), primary_key=True),
        sa.Column("environment_id", sa.BigInteger(), primary_key=True),
        sa.Column("configs", sa.BigInteger(), nullable=False),
        sa.Column("has_selected", sa.Boolean(), nullable=False),
        sa.Column("algorithms", sa.Text(), nullable=False),
        sa.Column("whole_after", sa.BigInteger()),
        sa.Column("runs", sa.Text()),
    )
    op.create_table(
        "config_summaries",
        sa.Column("problem_id", sa.BigInteger(), primary_key=True),
        sa.Column("environment_id", sa.BigInteger(), primary_key=True),
        sa.Column("config_id", sa.BigInteger(), primary_key=True),
        sa.Column("config_hash", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("latency_ms", sa.Double()),
        sa.Column("ranked_ms", sa.Double()),
        sa.Column("hosts", sa.BigInteger(), nullable=False),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.Column("tallies", sa.Text(), nullable=False),
    )
    op.create_index(
        "ix_config_summaries_rank",
        "config_summaries",
        ["problem_id", "environment_id", "role", "ranked_ms", "config_hash"],
    )
    op.create_table(
        "kernel_bans",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("kernel", sa.Text(), nullable=False, index=True),
        sa.Column("kernel_hash", sa.Text()),
        sa.Column("device", sa.Text()),
        sa.Column("config_id", sa.BigInteger(), sa.ForeignKey("configs.id"), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("made_us", sa.BigInteger(), nullable=False),
    )
    _replace_view(postgres=op.get_bind().dialect.name == "postgresql")
    # The server makes the summaries, as it does for new results: on demand, and in the background.
    op.execute("""
        INSERT INTO changes (problem_id, environment_id)
        SELECT DISTINCT c.problem_id, u.environment_id FROM run_problems c JOIN runs u ON u.id = c.run_id
    """)


def _replace_view(postgres: bool) -> None:
    json = "::jsonb" if postgres else ""
    # On Postgres a replaced view keeps its grants, and the views that users built on it.
    if not postgres:
        op.execute("DROP VIEW v_best")
    op.execute(f"""
        CREATE {"OR REPLACE" if postgres else ""} VIEW v_best AS SELECT
            k.name AS kernel, k.hash AS kernel_hash, p.key{json} AS key,
            e.device, e.label AS environment, e.versions{json} AS versions, e.timing{json} AS timing,
            c.config{json} AS config, c.digest AS config_hash,
            w.latency_ms, w.spread_ms, w.baseline_ms, w.samples, w.runs, w.hosts, w.configs,
            w.checked, w.confirmed, w.pinned, w.speedup, w.ties{json} AS ties,
            p.specialization{json} AS specialization,
            (
                SELECT min(pin.digest) FROM rulings r JOIN configs pin ON pin.id = r.config_id
                WHERE r.problem_id = w.problem_id AND r.environment_id = w.environment_id
                    AND r.overridden_by IS NOT NULL
            ) AS overridden_pin
        FROM winners w
        JOIN problems p ON p.id = w.problem_id
        JOIN kernels k ON k.id = p.kernel_id
        JOIN environments e ON e.id = w.environment_id
        JOIN configs c ON c.id = w.config_id
    """)
