"""Small sets of configs that leave no problem far from its best."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tunebase_server.analysis.picking.table import SlowdownTable

_MOST_NODES = 200


def best_set(table: SlowdownTable, size: int) -> list[int]:
    """At most `size` columns, for a low mean cost of each problem's fastest: greedy, then by swaps."""
    costs = table.costs[:, table.candidates]

    def best_beside(others: list[int]) -> int:
        reached = costs[:, others].min(axis=1, initial=np.inf, keepdims=True)
        return int(np.minimum(costs, reached).mean(axis=0).argmin())

    chosen: list[int] = []
    while len(chosen) < size and (place := best_beside(chosen)) not in chosen:
        chosen.append(place)
    for slot in range(len(chosen)):
        chosen[slot] = best_beside(chosen[:slot] + chosen[slot + 1 :])
    return [table.candidates[place] for place in sorted(set(chosen))]


def near_best(table: SlowdownTable, within: float, most: int) -> list[int]:
    """The columns that are near the best on some problem, and the best on average. At most `most`."""
    is_close = (table.slowdowns <= within).sum(axis=0)
    close = [column for column in table.candidates if is_close[column] or column == table.candidates[0]]
    return close if len(close) <= most else best_set(table, most)


def smallest_set(table: SlowdownTable, goal: float) -> list[int]:
    """The fewest columns that bring every problem within `goal`, or as near to it as it can come."""
    slowdowns = np.nan_to_num(table.slowdowns[:, table.candidates], nan=np.inf, posinf=np.inf)
    covers = slowdowns <= np.maximum(goal, slowdowns.min(axis=1, keepdims=True))
    # Of configs that cover the same problems, only the best on average can matter.
    places = np.sort(np.unique(covers, axis=1, return_index=True)[1])
    distinct = covers[:, places]
    solved = milp(
        np.ones(len(places)),
        constraints=LinearConstraint(distinct, lb=1),
        integrality=1,
        bounds=Bounds(0, 1),
        options={"node_limit": _MOST_NODES},
    )
    found = distinct.argmax(axis=1) if solved.x is None else np.flatnonzero(solved.x > 0.5)
    chosen = places[np.unique(found)].tolist()
    # Many sets of this size meet the goal. Swaps that keep it lead to one that is good on average too.
    costs = table.costs[:, table.candidates]
    for slot in [*range(len(chosen))] * 2:
        others = chosen[:slot] + chosen[slot + 1 :]
        means = np.minimum(costs, costs[:, others].min(axis=1, initial=np.inf, keepdims=True)).mean(axis=0)
        keeps_goal = covers[~covers[:, others].any(axis=1)].all(axis=0)
        chosen[slot] = int(np.where(keeps_goal, means, np.inf).argmin())
    return [table.candidates[place] for place in sorted(set(chosen))]
