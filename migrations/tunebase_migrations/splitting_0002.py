"""Splits stored problems by their derived specialisations, and environments by architecture and compiler.

Python reads a page at a time, and notes in scratch tables what is to move. SQL then moves it.
"""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Row, text

from tunebase_migrations import rules_0002 as rules

_PAGE = 500
_LAST_SEQ = 2**63 - 1
_SCRATCH = {
    # The runs of each problem and environment that has a ruling, as they were before the split.
    "ruled_runs": "problem_id bigint, environment_id bigint, run_id bigint",
    # Which part some of a run's results on a problem belong to.
    "moves": """run_id bigint, problem_id bigint, first_seq bigint, last_seq bigint, digest text,
        PRIMARY KEY (run_id, problem_id, first_seq)""",
    "parts": "digest text PRIMARY KEY, problem_id bigint, specialization text",
    "relabelled": "problem_id bigint PRIMARY KEY, digest text",
    "recounted": "run_id bigint, problem_id bigint, PRIMARY KEY (run_id, problem_id)",
    "moved_runs": "run_id bigint PRIMARY KEY, digest text",
    "outdated": "problem_id bigint PRIMARY KEY",
    "ruled_parts": "problem_id bigint, environment_id bigint, part_id bigint, part_environment_id bigint",
}

_NOTE_RULED_RUNS = """
    INSERT INTO ruled_runs SELECT c.problem_id, u.environment_id, u.id
    FROM (SELECT DISTINCT problem_id, environment_id FROM rulings) g
    JOIN run_problems c ON c.problem_id = g.problem_id
    JOIN runs u ON u.id = c.run_id AND u.environment_id = g.environment_id"""

# Most problems go whole into one part. They take its name, so their results need no rewriting.
_RELABEL_PROBLEMS = f"""
    ANALYZE moves;
    ANALYZE parts;
    INSERT INTO relabelled SELECT m.problem_id, min(m.digest) FROM moves m GROUP BY m.problem_id
    HAVING min(m.digest) = max(m.digest) AND min(m.last_seq) = {_LAST_SEQ} AND max(m.first_seq) = 0
        AND count(*) = (SELECT count(*) FROM run_problems c WHERE c.problem_id = m.problem_id);
    UPDATE problems SET digest = r.digest, specialization = p.specialization
    FROM relabelled r JOIN parts p ON p.digest = r.digest WHERE r.problem_id = problems.id;
    DELETE FROM moves WHERE problem_id IN (SELECT problem_id FROM relabelled)"""

_SPLIT_PROBLEMS = """
    INSERT INTO problems (digest, kernel_id, key, key_digest, specialization)
    SELECT part.digest, p.kernel_id, p.key, p.key_digest, part.specialization
    FROM parts part JOIN problems p ON p.id = part.problem_id WHERE p.digest <> part.digest
    ORDER BY p.id, part.specialization;
    ANALYZE moves;
    ANALYZE problems;
    UPDATE results SET problem_id = p.id FROM moves m JOIN problems p ON p.digest = m.digest
    WHERE results.run_id = m.run_id AND results.problem_id = m.problem_id
        AND results.seq BETWEEN m.first_seq AND m.last_seq;
    INSERT INTO recounted SELECT run_id, problem_id FROM moves
    UNION SELECT m.run_id, p.id FROM moves m JOIN problems p ON p.digest = m.digest;
    ANALYZE recounted;
    DELETE FROM run_problems WHERE (run_id, problem_id) IN (SELECT run_id, problem_id FROM recounted);
    INSERT INTO run_problems (run_id, problem_id, kernel_id, outcomes, ok, failed, last_received_us)
    SELECT c.run_id, c.problem_id, (SELECT kernel_id FROM problems WHERE id = c.problem_id),
        count(*) FILTER (WHERE r.status <> 'unfinished'), count(*) FILTER (WHERE r.status = 'ok'),
        count(*) FILTER (WHERE r.status NOT IN ('ok', 'skipped', 'unfinished', 'selected')),
        max(r.received_us)
    FROM recounted c CROSS JOIN results r WHERE r.run_id = c.run_id AND r.problem_id = c.problem_id
    GROUP BY c.run_id, c.problem_id"""

_MOVE_RUNS = """
    ANALYZE moved_runs;
    UPDATE runs SET environment_id = e.id FROM moved_runs m JOIN environments e ON e.digest = m.digest
    WHERE runs.id = m.run_id"""

_IS_FOR_THE_PART = """
    s.problem_id = g.problem_id AND s.environment_id = g.environment_id AND (g.ruling <> 'pin' OR EXISTS (
        SELECT 1 FROM results r JOIN runs u ON u.id = r.run_id
        WHERE r.problem_id = s.part_id AND u.environment_id = s.part_environment_id
            AND r.config_id = g.config_id AND r.status IN ('ok', 'selected')))"""

# A ruling that has no part to go to, since its runs were deleted, stays where it is.
_SPREAD_RULINGS = f"""
    ANALYZE ruled_runs;
    INSERT INTO ruled_parts SELECT DISTINCT g.problem_id, g.environment_id, part.id, u.environment_id
    FROM ruled_runs g
    JOIN runs u ON u.id = g.run_id
    JOIN problems whole ON whole.id = g.problem_id
    JOIN problems part ON part.key_digest = whole.key_digest
    JOIN run_problems c ON c.run_id = g.run_id AND c.problem_id = part.id;
    CREATE INDEX ix_ruled_parts ON ruled_parts (problem_id, environment_id);
    INSERT INTO rulings (problem_id, environment_id, config_id, ruling, reason, made_us)
    SELECT s.part_id, s.part_environment_id, g.config_id, g.ruling, g.reason, g.made_us
    FROM rulings g, ruled_parts s WHERE {_IS_FOR_THE_PART} ON CONFLICT DO NOTHING;
    DELETE FROM rulings AS g WHERE EXISTS (SELECT 1 FROM ruled_parts s WHERE {_IS_FOR_THE_PART})
        AND NOT EXISTS (
            SELECT 1 FROM ruled_parts s
            WHERE s.part_id = g.problem_id AND s.part_environment_id = g.environment_id
                AND {_IS_FOR_THE_PART})"""

_OUTDATE_WINNERS = """
    INSERT INTO outdated SELECT problem_id FROM recounted
    UNION SELECT c.problem_id FROM moved_runs m JOIN run_problems c ON c.run_id = m.run_id;
    DELETE FROM winners WHERE problem_id IN (SELECT problem_id FROM outdated);
    INSERT INTO changes (problem_id, environment_id) SELECT DISTINCT c.problem_id, u.environment_id
    FROM outdated o JOIN run_problems c ON c.problem_id = o.problem_id JOIN runs u ON u.id = c.run_id"""

_RUN_PROBLEMS = f"""
    SELECT c.run_id, c.problem_id, u.tuner, u.facts, p.key, p.key_digest
    FROM run_problems c JOIN runs u ON u.id = c.run_id JOIN problems p ON p.id = c.problem_id
    WHERE (c.run_id, c.problem_id) > (:first, :second) AND u.id >= :first AND (
        u.tuner IN ('triton', 'helion') AND u.facts IS NOT NULL
        OR u.tuner = 'inductor' AND p.key LIKE '%{rules.FP32}%')
    ORDER BY c.run_id, c.problem_id"""
# Facts may hold a whole module's source, so they are read only where they state the precision.
_CHOICES = """
    SELECT r.seq, r.config_id, c.config, CASE WHEN r.facts LIKE '%"ALLOW_TF32"%' THEN r.facts END AS facts
    FROM results r JOIN configs c ON c.id = r.config_id
    WHERE r.problem_id = :problem AND r.run_id = :run AND r.seq > :first ORDER BY r.seq"""
_SPECIALIZED = """
    SELECT id, key, specialization FROM problems
    WHERE id > :first AND specialization IS NOT NULL ORDER BY id"""
_RUNS = """
    SELECT u.id, u.uuid, u.origin, u.device AS gpu, u.versions, e.digest, e.device, e.timing
    FROM runs u JOIN environments e ON e.id = u.environment_id WHERE u.id > :first ORDER BY u.id"""


def split(connection: Connection) -> None:
    if connection.scalar(text("SELECT id FROM runs LIMIT 1")) is None:
        return
    for table, columns in _SCRATCH.items():
        _run(connection, f"CREATE TABLE {table} ({columns})")
    _run(connection, "ANALYZE runs; ANALYZE problems; ANALYZE run_problems; ANALYZE results")
    _run(connection, _NOTE_RULED_RUNS)
    _note_moves(connection)
    _run(connection, _RELABEL_PROBLEMS, _SPLIT_PROBLEMS)
    _add_terms(connection)
    _note_moved_runs(connection)
    _run(connection, _MOVE_RUNS, _SPREAD_RULINGS, _OUTDATE_WINNERS)
    _run(connection, *(f"DROP TABLE {table}" for table in _SCRATCH))


def _note_moves(connection: Connection) -> None:
    for page in _pages(connection, _RUN_PROBLEMS):
        moves, parts = [], {}
        for row in page:
            for specialization, first_seq, last_seq in _searches(connection, row):
                if specialization:
                    digest = rules.problem_digest(row.key_digest, specialization)
                    moves.append((row.run_id, row.problem_id, first_seq, last_seq, digest))
                    parts[digest] = (digest, row.problem_id, rules.json_text(specialization))
        _insert(connection, "moves", moves)
        _insert(connection, "parts", list(parts.values()))


def _searches(connection: Connection, row: Row[Any]) -> list[tuple[rules.JsonObject, int, int]]:
    key = json.loads(row.key)
    if row.tuner != "inductor":
        return [(rules.of_run(row.tuner, json.loads(row.facts), key), 0, _LAST_SEQ)]
    choices = (
        (choice.seq, choice.config_id, json.loads(choice.facts or "{}") | json.loads(choice.config))
        for page in _pages(connection, _CHOICES, problem=row.problem_id, run=row.run_id)
        for choice in page
    )
    searches = list(rules.of_fp32_searches(key, choices))
    return [(searches[0][0], 0, _LAST_SEQ)] if len(searches) == 1 else searches


def _add_terms(connection: Connection) -> None:
    for page in _pages(connection, _SPECIALIZED):
        rows = [
            (term, row.id)
            for row in page
            for term in rules.terms(json.loads(row.key), json.loads(row.specialization))
        ]
        _insert(connection, "key_terms (term, problem_id)", rows)


def _note_moved_runs(connection: Connection) -> None:
    @lru_cache(maxsize=4096)
    def digest_of(
        old: str, name: str, arch: str | None, scope: str | None, versions: str, timing: str
    ) -> str:
        """The new environment's digest, after storing it."""
        row = rules.environment(name, arch, scope, json.loads(versions), json.loads(timing))
        if row["digest"] != old:
            _insert(connection, f"environments ({', '.join(row)})", [tuple(row.values())])
        return str(row["digest"])

    for page in _pages(connection, _RUNS):
        moved = []
        for run in page:
            arch = json.loads(run.gpu or "{}").get("arch")
            scope = None if run.device else rules.scope_of(run.origin, run.uuid)
            digest = digest_of(run.digest, run.device or "", arch, scope, run.versions or "{}", run.timing)
            if digest != run.digest:
                moved.append((run.id, digest))
        _insert(connection, "moved_runs", moved)


def _pages(connection: Connection, query: str, **given: int) -> Iterator[Sequence[Row[Any]]]:
    """The query sorts by its first one or two columns, and starts after `:first` and `:second`."""
    statement, after = text(f"{query} LIMIT {_PAGE}"), {"first": -1, "second": -1}
    while page := connection.execute(statement, given | after).all():
        yield page
        if len(page) < _PAGE:
            return
        after = {"first": page[-1][0], "second": page[-1][1]}


def _insert(connection: Connection, target: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        places = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(rows[0]))
        connection.exec_driver_sql(
            f"INSERT INTO {target} VALUES ({places}) ON CONFLICT DO NOTHING", list(rows)
        )


def _run(connection: Connection, *scripts: str) -> None:
    for statement in ";".join(scripts).split(";"):
        # SQLite would keep the statistics, and the program's queries are planned for having none.
        if connection.dialect.name != "sqlite" or not statement.strip().startswith("ANALYZE"):
            connection.execute(text(statement))
