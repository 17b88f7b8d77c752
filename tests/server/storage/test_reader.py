"""The reader that keeps reports within a budget."""

from contextlib import closing

import pytest

from support.records import new_kernel, new_run, result
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.reader import ReadBudget, ReadCoverage, ResultReader


@pytest.fixture(scope="module")
def stored(shared_server):
    """Runs 1, 2 and 3 each time the config of their own number on M=1 and then on M=2."""
    kernel = new_kernel()
    for block in (1, 2, 3):
        shared_server.post(new_run(), [result(m, kernel, block, key={"M": m}) for m in (1, 2)])
    with closing(Database(shared_server.db)) as database, database.snapshot() as connection:
        yield connection, Filters({"kernel": [kernel]})


def blocks(problems):
    return [sorted(each.config["BLOCK"] for each in problem.configs) for problem in problems]


@pytest.mark.parametrize(
    ("budget", "expected", "coverage"),
    [
        (ReadBudget(results=6), [[1, 2, 3]] * 2, (6, 6, 2, False)),
        (ReadBudget(results=5), [[1, 2, 3]], (6, 3, 1, True)),
        (ReadBudget(problems=1), [[1, 2, 3]], (6, 3, 1, True)),
        (ReadBudget(results_a_problem=2), [[2, 3]] * 2, (6, 4, 2, True)),
        (ReadBudget(parts=2), [[3]] * 2, (2, 2, 2, True)),
    ],
)
def test_each_limit_keeps_the_newest_and_shows_in_the_coverage(stored, budget, expected, coverage):
    connection, filters = stored
    reader = ResultReader(connection, budget)
    assert blocks(reader.problems(reader.take(reader.find(filters)))) == expected
    assert reader.coverage == ReadCoverage(*coverage)


def test_whole_problems_lose_no_run(stored):
    connection, filters = stored
    reader = ResultReader(connection, ReadBudget(results=1))
    assert blocks(reader.whole_problems(filters, at_least=1)) == [[1, 2, 3]]
    assert reader.coverage == ReadCoverage(6, 3, 1, True)
