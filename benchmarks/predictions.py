"""How close the configs that `--budget` tries come to the best, on problems that history leaves out.

    python benchmarks/predictions.py --db results.db

Import captures or sweeps first. Each problem is predicted from all the others, among the configs that were
timed on it. A figure is the slowdown of the best of the first 1 or 4: its geometric mean, and its worst.
It also times the server's part of a look-up, starting with nothing cached.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from statistics import geometric_mean, mean

from sqlalchemy import select

from tunebase._heuristic.nearness import kind_of, neighbors
from tunebase._heuristic.prediction import predict
from tunebase._model.identity import config_hash
from tunebase._model.lookup import WinnersRequest
from tunebase._model.precedent import FAILED, Precedent
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.schema import kernels
from tunebase_server.storage.winners.predicting import Predictor, precedents_of

BUDGETS = (1, 4)
FAILURE_SLOWDOWN = 10


def cases_of(connection, read):
    """Each stored problem as a request, with the other problems and its own slowdowns."""
    for name, revision in connection.execute(select(kernels.c.name, kernels.c.hash)).all():
        history = precedents_of(connection, WinnersRequest(kernel=name, kernel_hash=revision, key={}))
        for own in history:
            if (own.kernel, own.kernel_hash) != (name, revision):
                continue
            truth = {each.config_hash: min(each.slowdown, FAILURE_SLOWDOWN) for each in read([own])[0]}
            members = {member: getattr(own, member) for member in Precedent.__struct_fields__}
            asked = WinnersRequest(**members, candidates=list(truth), predict=4 * max(BUDGETS))
            if len(truth) > max(BUDGETS):
                yield asked, [each for each in history if each.pair[1] != own.pair[1]], truth


def of_nearest_problem(asked, others, read):
    """The plain alternative: the nearest problem's configs, fastest first."""
    for each in neighbors(asked, others):
        table = sorted(read([each.precedent])[0], key=lambda row: row.slowdown)
        if found := [
            r.config_hash for r in table if r.config_hash in asked.candidates and r.slowdown != FAILED
        ]:
            return found
    return []


def measure(cases, read):
    """By group of kernels and method, each problem's slowdown for each budget."""
    found = defaultdict(list)
    for asked, others, truth in cases:
        configs, basis = predict(asked, others, read)
        group = "generated" if kind_of(asked.kernel) else asked.kernel
        if not configs:
            found["no history", ""].append(None)
            continue
        orders = {
            "predicted": [*map(config_hash, configs)],
            "nearest": of_nearest_problem(asked, others, read),
        }
        for method, order in orders.items():
            slowdowns = [min(map(truth.get, order[:budget])) for budget in BUDGETS]
            found[f"{group}, from {basis}", method].append(slowdowns)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", required=True)
    database = Database(parser.parse_args().db)
    with database.snapshot() as connection:
        read = partial(Predictor(database).slowdowns, connection)
        cases = list(cases_of(connection, read))
        found = measure(cases, read)
        predictor, seconds = Predictor(database), []
        for asked, _, _ in cases:
            started = time.process_time()
            predictor.predict(connection, asked, (), ())
            seconds.append(time.process_time() - started)
    print(f"{len(found.pop(('no history', ''), ()))} of {len(cases)} problems have no useful history.")
    print(f"{'':52}{'method':10}problems" + "".join(f"   first {each}  worst" for each in BUDGETS))
    for (group, method), rows in sorted(found.items()):
        figures = "".join(f"{geometric_mean(each):10.3f}{max(each):7.2f}" for each in zip(*rows, strict=True))
        print(f"{group[:50]:52}{method:10}{len(rows):8}{figures}")
    print(f"A prediction takes {mean(seconds) * 1e3:.1f} ms of CPU, and at most {max(seconds) * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
