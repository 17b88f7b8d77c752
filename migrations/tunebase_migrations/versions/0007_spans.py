"""A run's counts for a problem also hold the span of its results' times."""

import sqlalchemy as sa
from alembic import op

revision = "tunebase_0007"
down_revision = "tunebase_0006"


def upgrade() -> None:
    # SQLite adds a column that may not be null only if it has a default.
    for name in ("earliest_us", "latest_us"):
        op.add_column(
            "run_problems", sa.Column(name, sa.BigInteger(), nullable=False, server_default=sa.text("0"))
        )
    op.execute("""
        UPDATE run_problems SET earliest_us = spans.earliest_us, latest_us = spans.latest_us
        FROM (
            SELECT run_id, problem_id, min(earliest_us) AS earliest_us, max(latest_us) AS latest_us
            FROM (
                SELECT run_id, problem_id,
                    min(coalesce(measured_us, received_us)) AS earliest_us,
                    max(coalesce(measured_us, received_us)) AS latest_us
                FROM results GROUP BY run_id, problem_id + 0, problem_id
                UNION ALL SELECT run_id, problem_id, earliest_us, latest_us FROM pruned_results
            ) AS raw_and_pruned
            GROUP BY run_id, problem_id
        ) AS spans
        WHERE run_problems.run_id = spans.run_id AND run_problems.problem_id = spans.problem_id
    """)
