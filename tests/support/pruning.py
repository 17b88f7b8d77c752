"""Prunes and copies a database from the test's own process, which costs less than the commands."""

from contextlib import closing
from datetime import UTC, datetime

from tunebase_server.storage.db import maintenance
from tunebase_server.storage.db.migrate import open_database
from tunebase_server.storage.retention import Pruner


def _unheard(_count):
    pass


def prune(db, before=None, archive=None):
    """How many results were pruned, which must be as many as the plan said."""
    with closing(open_database(str(db))) as database:
        pruner = Pruner(database)
        plan = pruner.plan(before or datetime.now(UTC), _unheard, archive)
        assert pruner.prune(plan, _unheard) == plan.results
    return plan.results


def copy(db, to):
    with closing(open_database(str(db))) as source, closing(open_database(str(to))) as target:
        return maintenance.copy(source, target, _unheard)
