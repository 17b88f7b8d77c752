"""Adds up the searches of jobs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

# The outcome of a search that is known only from its results. It timed configs, and nobody said why.
RECORDED = "recorded"


class JobSearch(NamedTuple):
    group: str | None
    model: str | None
    host: str | None
    device: str | None
    tuner: str | None
    versions: str | None
    kernel: str
    problem_digest: str
    key: str
    specialization: str | None
    at_us: int
    configs: int
    spent_s: float | None = None
    saved_s: float | None = None
    outcome: str = RECORDED
    detail: str | None = None
    reason: str | None = None

    @property
    def problem(self) -> tuple[str, str | None, str | None]:
        """What was searched, and on what."""
        return self.problem_digest, self.device, self.versions


class SearchTotals:
    """A sum of seconds is None if no search gives any. `untimed` and `unestimated` count those it lacks."""

    def __init__(self, searches: Sequence[JobSearch]) -> None:
        self.searches = searches
        self.first = searches[0]
        self.count = len(searches)
        self.outcomes = Counter(each.outcome for each in searches)
        self.configs = sum(each.configs for each in searches)
        self.last_us = max(each.at_us for each in searches)
        spent = [each.spent_s for each in searches if each.spent_s is not None]
        saved = [each.saved_s for each in searches if each.saved_s is not None]
        self.spent_s, self.untimed = sum(spent) if spent else None, self.count - len(spent)
        self.saved_s, self.unestimated = sum(saved) if saved else None, self.count - len(saved)

    def names(self, member: str) -> list[str]:
        return sorted({getattr(each, member) for each in self.searches} - {None})


def totals_by(searches: Iterable[JobSearch], key: Callable[[JobSearch], Hashable]) -> list[SearchTotals]:
    """The totals of each value of `key` but None."""
    groups: dict[Hashable, list[JobSearch]] = defaultdict(list)
    for each in searches:
        groups[key(each)].append(each)
    return [SearchTotals(group) for value, group in groups.items() if value is not None]
