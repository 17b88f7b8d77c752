"""The few facts that a comparison of two sides leads with."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from tunebase_server.analysis.compare.changes import WinnerChange

_MOST_NAMED = 3


class Headline(NamedTuple):
    # The problems that both sides have, split by what became of the old winner on the new side.
    carried: int
    untried: int
    failing: int
    # The carried winners' latency over the new winners', as a geometric mean, and where it is highest.
    cost: float | None
    dearest: WinnerChange | None
    worst: list[WinnerChange]

    @property
    def shared(self) -> int:
        return self.carried + self.untried + self.failing


def headline(changes: Sequence[WinnerChange]) -> Headline:
    """The changes come worst first."""
    shared = [each for each in changes if each.new_environment]
    costs = [(each.old_winner_cost, each) for each in shared if each.old_winner_cost]
    failing = sum(each.old_winner_status not in ("ok", "untried", "untimed") for each in shared)
    return Headline(
        carried=len(costs),
        untried=len(shared) - len(costs) - failing,
        failing=failing,
        cost=geometric_mean(cost for cost, _ in costs) if costs else None,
        dearest=max(costs, key=lambda each: each[0])[1] if costs else None,
        worst=[each for each in changes[:_MOST_NAMED] if each.verdict in ("broken", "slower", "unclear")],
    )
