"""The inner tables as they are today. Migrations make them, and a test checks that they agree.

Both databases get the same plain types. JSON is text, so that it comes back as it was given, and times are
microseconds since 1970 in UTC; the views turn both into each database's own types.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

VIEWS = ("v_results", "v_best", "v_runs", "v_kernels", "v_rulings", "v_exclusions", "v_searches")

metadata = MetaData()


def _id() -> Column[int]:
    # On SQLite only INTEGER names the row id, and it has 64 bits.
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _digest() -> Column[str]:
    return Column("digest", Text, nullable=False, unique=True)


def _reference(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, BigInteger, ForeignKey(f"{table}.id"), nullable=False, **options)


def _index_of_exceptions(column: str, usual: str) -> Index:
    unusual = text(f"{column} <> '{usual}'")
    return Index(
        f"ix_results_not_{usual}", column, "run_id", "seq", sqlite_where=unusual, postgresql_where=unusual
    )


kernels = Table(
    "kernels",
    metadata,
    _id(),
    _digest(),
    Column("name", Text, nullable=False, index=True),
    Column("hash", Text, index=True),
    Column("path", Text),
    Column("source", Text),
)

problems = Table(
    "problems",
    metadata,
    _id(),
    _digest(),
    _reference("kernel_id", "kernels"),
    Column("key", Text, nullable=False),
    # Shared by the specialisations of one kernel revision and key. It is the digest of the unknown one.
    Column("key_digest", Text),
    Column("specialization", Text),
    Index("ix_problems_kernel", "kernel_id", "id"),
    Index("ix_problems_key", "key_digest"),
)

# A row for each member of a key or specialisation, so that `key.M=512` is an index look-up.
key_terms = Table(
    "key_terms",
    metadata,
    Column("term", BigInteger, primary_key=True),
    _reference("problem_id", "problems", primary_key=True),
    sqlite_with_rowid=False,
)

configs = Table(
    "configs",
    metadata,
    _id(),
    _digest(),
    Column("config", Text, nullable=False),
    Column("members", Text, nullable=False),
)

environments = Table(
    "environments",
    metadata,
    _id(),
    _digest(),
    Column("label", Text, nullable=False),
    Column("device", Text),
    Column("device_identity", Text),
    Column("versions", Text, nullable=False),
    Column("timing", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    _id(),
    Column("uuid", Text, nullable=False, unique=True),
    _reference("environment_id", "environments"),
    Column("received_us", BigInteger, nullable=False),
    # The hash of the last description that was merged in, so that a repeat of it costs nothing.
    Column("described_as", Text, nullable=False),
    Column("host", Text),
    Column("tuner", Text),
    Column("algorithm", Text),
    Column("model", Text),
    Column("run_group", Text),
    Column("shard", Text),
    Column("origin", Text),
    Column("started_us", BigInteger),
    Column("finished_us", BigInteger),
    Column("tag_members", Text),
    Column("device", Text),
    Column("versions", Text),
    Column("timing", Text),
    Column("tags", Text),
    Column("facts", Text),
    Column("search_space", Text),
    Column("token_name", Text),  # Of the request that made the run.
    # How many of its results were pruned, and the highest seq among those. Null until any are.
    Column("pruned", BigInteger),
    Column("last_pruned_seq", BigInteger),
    Index("ix_runs_environment", "environment_id", "id"),
    Index("ix_runs_host", "host", "id"),
    Index("ix_runs_model", "model", "id"),
    Index("ix_runs_group", "run_group", "id"),
)

# The next four are written for every batch, and have no foreign keys: Postgres checks those row by row, at
# several times the cost of the insert. What they point at is never deleted, but for runs, and both ingest
# and deletion lock the run's row first.
results = Table(
    "results",
    metadata,
    Column("run_id", BigInteger, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("problem_id", BigInteger, nullable=False),
    Column("config_id", BigInteger, nullable=False),
    Column("received_us", BigInteger, nullable=False),
    Column("measured_us", BigInteger),
    Column("latency_ms", Double),
    Column("spread_ms", Double),
    Column("samples", BigInteger),
    Column("compile_s", Double),
    Column("registers", BigInteger),
    Column("spills", BigInteger),
    Column("shared_bytes", BigInteger),
    Column("generation", BigInteger),
    Column("elapsed_s", Double),
    Column("checked", Boolean),
    Column("status", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("baseline", Text),
    Column("source_status", Text),
    Column("error", Text),
    Column("facts", Text),
    CheckConstraint("(status = 'ok') = (latency_ms IS NOT NULL)", name="only_ok_has_a_latency"),
    Index("ix_results_problem", "problem_id", "run_id", "seq"),
    _index_of_exceptions("status", "ok"),
    _index_of_exceptions("stage", "screen"),
    sqlite_with_rowid=False,
)

# Running counts. `outcomes` leaves out unfinished results, since a later outcome may hide those.
run_problems = Table(
    "run_problems",
    metadata,
    Column("run_id", BigInteger, primary_key=True),
    Column("problem_id", BigInteger, primary_key=True),
    Column("kernel_id", BigInteger, nullable=False),
    Column("outcomes", BigInteger, nullable=False),
    Column("ok", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("last_received_us", BigInteger, nullable=False),
    # The span of its results' times of measuring, or else of arrival. It settles most windows of time.
    Column("earliest_us", BigInteger, nullable=False, server_default=text("0")),
    Column("latest_us", BigInteger, nullable=False, server_default=text("0")),
    Index("ix_run_problems_problem", "problem_id", "run_id"),
    Index("ix_run_problems_kernel", "kernel_id", "run_id"),
    sqlite_with_rowid=False,
)

# Which runs tried which configs, so that a search for a rare config reads few runs. An index on the results
# would do the same at a far higher cost to ingest. A row has a bit for each of `CONFIGS_A_BLOCK` ids.
CONFIGS_A_BLOCK = 63
config_runs = Table(
    "config_runs",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("run_id", BigInteger, primary_key=True),
    Column("bits", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Records of pruned results; `db/pruned.py` has their format. A seq is here or in `results`, never in both.
pruned_results = Table(
    "pruned_results",
    metadata,
    Column("run_id", BigInteger, primary_key=True),
    Column("first_seq", BigInteger, primary_key=True),
    Column("last_seq", BigInteger, nullable=False),
    Column("problem_id", BigInteger, nullable=False),
    # The span of its results' times of measuring, or else of arrival.
    Column("earliest_us", BigInteger, nullable=False),
    Column("latest_us", BigInteger, nullable=False),
    # How many results it holds, and how many of those are not `unfinished`.
    Column("size", BigInteger, nullable=False),
    Column("outcomes", BigInteger, nullable=False),
    # For SQL, which cannot read a record: what is excluded of it, and when the last of the rest arrived.
    Column("excluded_outcomes", BigInteger, nullable=False),
    Column("excluded_ok", BigInteger, nullable=False),
    Column("excluded_failed", BigInteger, nullable=False),
    Column("last_counted_us", BigInteger),
    Column("record", LargeBinary, nullable=False),
    Index("ix_pruned_results_problem", "problem_id", "run_id"),
)

# Winners that are out of date. Ingest only appends, so batches on one problem never wait for each other.
changes = Table(
    "changes",
    metadata,
    _id(),
    Column("problem_id", BigInteger, nullable=False),
    Column("environment_id", BigInteger, nullable=False),
    Column("run_id", BigInteger),  # Null for a ruling.
    Column("is_removal", Boolean),  # The run was deleted or excluded, or changed its environment.
    Index("ix_changes_problem", "problem_id", "environment_id"),
    sqlite_autoincrement=True,
)

# A row for each problem in each environment where it has results.
problem_summaries = Table(
    "problem_summaries",
    metadata,
    Column("problem_id", BigInteger, primary_key=True),
    Column("environment_id", BigInteger, primary_key=True),
    Column("configs", BigInteger, nullable=False),
    Column("has_selected", Boolean, nullable=False),
    Column("algorithms", Text, nullable=False),
    # The summaries of its configs are being rebuilt, and are whole once this change is merged.
    Column("whole_after", BigInteger),
    # Outlines of its newest runs. Null while its history is short, and its configs have no summaries.
    Column("runs", Text),
)

# Each config's window of runs, its bars, and the standing that they give before any ruling.
config_summaries = Table(
    "config_summaries",
    metadata,
    Column("problem_id", BigInteger, primary_key=True),
    Column("environment_id", BigInteger, primary_key=True),
    Column("config_id", BigInteger, primary_key=True),
    Column("config_hash", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("latency_ms", Double),
    Column("ranked_ms", Double),
    Column("hosts", BigInteger, nullable=False),
    Column("standing", Text, nullable=False),
    Column("tallies", Text, nullable=False),
    Index("ix_config_summaries_rank", "problem_id", "environment_id", "role", "ranked_ms", "config_hash"),
)

winners = Table(
    "winners",
    metadata,
    _reference("problem_id", "problems", primary_key=True),
    _reference("environment_id", "environments", primary_key=True),
    _reference("config_id", "configs"),
    Column("latency_ms", Double),
    Column("spread_ms", Double),
    Column("baseline_ms", Double),
    Column("samples", BigInteger),
    Column("runs", BigInteger, nullable=False),
    Column("hosts", BigInteger, nullable=False),
    Column("configs", BigInteger, nullable=False),
    Column("checked", Boolean),
    Column("confirmed", Boolean, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("speedup", Double),
    Column("ties", Text, nullable=False),
    sqlite_with_rowid=False,
)

rulings = Table(
    "rulings",
    metadata,
    _reference("problem_id", "problems", primary_key=True),
    _reference("environment_id", "environments", primary_key=True),
    _reference("config_id", "configs", primary_key=True),
    Column("ruling", Text, nullable=False),
    Column("reason", Text),
    Column("made_us", BigInteger, nullable=False),
    Column("overridden_by", Text),  # What bars a pinned config: a status, or "ban".
    Column("token_name", Text),
    sqlite_with_rowid=False,
)

# Bans on all shapes of a kernel, later ones too. With no revision or device, a ban holds for any.
kernel_bans = Table(
    "kernel_bans",
    metadata,
    _id(),
    Column("kernel", Text, nullable=False, index=True),
    Column("kernel_hash", Text),
    Column("device", Text),
    _reference("config_id", "configs"),
    Column("reason", Text),
    Column("made_us", BigInteger, nullable=False),
    Column("token_name", Text),
)

# Results that no winner or analysis may use: a host's or a run's, in a window of time whose ends may be open.
# A run is named by its uuid, so that it stays excluded if it is deleted and sent again.
exclusions = Table(
    "exclusions",
    metadata,
    _id(),
    Column("host", Text, index=True),
    Column("run_uuid", Text, index=True),
    Column("since_us", BigInteger),
    Column("before_us", BigInteger),
    Column("reason", Text),
    Column("made_us", BigInteger, nullable=False),
    Column("token_name", Text),
    CheckConstraint("(host IS NULL) <> (run_uuid IS NULL)", name="of_a_host_or_a_run"),
    sqlite_autoincrement=True,
)

# Runs that were included again while their host stays excluded.
exempt_runs = Table(
    "exempt_runs",
    metadata,
    _reference("exclusion_id", "exclusions", primary_key=True),
    Column("run_uuid", Text, primary_key=True),
)

# What became of each search of a hooked tuner. A reused one has no run, and a predicted one may have no
# stored problem, so a row stands alone. `problem_digest` is the `digest` of its problem.
_IS_FULL = text("full_s IS NOT NULL")
searches = Table(
    "searches",
    metadata,
    _id(),
    Column("uuid", Text, nullable=False, unique=True),
    Column("reported_us", BigInteger, nullable=False, index=True),
    Column("run_group", Text),
    Column("model", Text),
    Column("tags", Text),
    Column("host", Text),
    Column("tuner", Text),
    Column("device", Text),
    Column("device_identity", Text),
    Column("versions", Text),
    Column("kernel", Text, nullable=False),
    Column("kernel_hash", Text),
    Column("key", Text, nullable=False),
    Column("specialization", Text),
    Column("problem_digest", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("detail", Text),
    Column("reason", Text),
    Column("config", Text),
    Column("latency_ms", Double),
    Column("configs", BigInteger, nullable=False),
    Column("spent_s", Double),
    Column("saved_s", Double),
    Column("full_s", Double),  # `spent_s`, if the fleet spared it nothing. Savings are measured against it.
    Index("ix_searches_group", "run_group", "id"),
    *(Index(f"ix_searches_{name}", name, "id") for name in ("model", "host", "kernel")),
    *(
        Index(name, column, "device_identity", "id", sqlite_where=_IS_FULL, postgresql_where=_IS_FULL)
        for name, column in (("ix_searches_full", "problem_digest"), ("ix_searches_full_of_kernel", "kernel"))
    ),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _digest(),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("created_us", BigInteger, nullable=False),
    Column("revoked_us", BigInteger),
)

# What replicas must agree on and nobody else may read.
secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
