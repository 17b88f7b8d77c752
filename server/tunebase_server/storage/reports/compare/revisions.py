"""Compares two revisions of kernels, each named by its hash or by a tag of its runs."""

import re
from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection, exists, select

from tunebase._display.close_names import listed, no_such
from tunebase._display.values import counted, verbatim
from tunebase_server.analysis.compare.common import DEFAULT_THRESHOLD
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import kernels, run_problems, runs
from tunebase_server.storage.listings.items import OF_KERNEL
from tunebase_server.storage.listings.misses import nothing_matches
from tunebase_server.storage.reports.compare.matched import Match
from tunebase_server.storage.reports.compare.sides import (
    SideComparison,
    compare_matches,
    problem_names,
    unmatched_comparison,
)
from tunebase_server.storage.reports.measurements import Pair
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart, by_pair

# Only a digest may be shortened. Else `pr-12`, which has no results, would pass on those of `pr-123`.
_DIGEST, _START_OF_A_DIGEST = re.compile("[0-9a-f]{8,}"), re.compile("[0-9a-f]{4,}")


def compare_revisions(
    connection: Connection, filters: Filters, old: str, new: str, threshold: float = DEFAULT_THRESHOLD
) -> SideComparison:
    """A side is a kernel's hash or its start, a tag as `NAME=VALUE`, or a value that only one tag has."""
    names = _SideNames(connection, filters)
    conditions = {side: names.condition(side) for side in (old, new)}
    if unmatched := [side for side, condition in conditions.items() if condition is None]:
        return unmatched_comparison(unmatched, list(map(names.no_such, unmatched)))
    reader = ResultReader(connection, ReadBudget())
    found = {side: reader.find(filters, each) for side, each in conditions.items() if each is not None}
    shared = set(found[old]) & set(found[new])
    own = {side: [part for part in parts if part not in shared] for side, parts in found.items()}
    if shared and not any(own.values()):
        raise HttpError(422, f"{old[:100]!r} and {new[:100]!r} name the same results.")
    # A hash takes in the tagged runs of that revision too, and a result must not be held against itself.
    olds, news = (own[side] or found[side] for side in (old, new))
    before, after = (_newest_revisions(connection, parts) for parts in (olds, news))
    matches: list[Match] = [(pair, after.get(place)) for place, pair in before.items()]
    matches.sort(key=lambda match: match[1] is None)
    old_parts, new_parts = by_pair(olds), by_pair(news)
    newest = {pair: new_parts[pair] for pair in after.values()}
    answer = compare_matches(connection, reader, matches, old_parts, newest, threshold)
    if shared:
        answer.notes.append("Runs that both sides name count only for a side that has no others.")
    if earlier := len(old_parts) + len(new_parts) - len(before) - len(after):
        left_out = counted(earlier, "problem")
        answer.notes.append(f"Left out: {left_out} that a later revision of the same side has too.")
    if olds and news and {part.environment_id for part in olds}.isdisjoint(p.environment_id for p in news):
        answer.notes.append("The sides share no environment: GPU, versions and timing method must be equal.")
    return answer


def _newest_revisions(connection: Connection, parts: Iterable[RunPart]) -> dict[object, Pair]:
    """For each environment, kernel name and shape, the revision that ran last."""
    pairs = list(by_pair(parts))
    names = problem_names(connection, pairs)
    newest: dict[object, Pair] = {}
    for pair in pairs:
        newest.setdefault((pair[0], names[pair[1]]), pair)
    return newest


class _SideNames:
    """The hashes and tags of the results that the filters match."""

    def __init__(self, connection: Connection, filters: Filters) -> None:
        self._connection, self._filters = connection, filters
        self._matching = filters.of_run_problems() + Counted.of(connection).run_problems()
        has_results = exists().where(OF_KERNEL, *self._matching)
        hashes = select(kernels.c.hash).where(kernels.c.hash.is_not(None), has_results)
        self._hashes = set(connection.scalars(hashes))
        tagged = select(runs.c.tags).where(runs.c.tags.is_not(None), *self._matching).distinct()
        self._tags: dict[tuple[str, str], list[object]] = {}
        for tags in connection.scalars(tagged):
            for name, value in msgspec.json.decode(tags).items():
                if value not in (values := self._tags.setdefault((name, verbatim(value)), [])):
                    values.append(value)

    def condition(self, side: str) -> Condition | None:
        """A condition on `run_problems` and `runs`, or None if the side names nothing."""
        if side in self._hashes:
            return self._of_hash(side)
        tags = [tag for tag in self._tags if side == "=".join(tag)]
        tags = tags or [tag for tag in self._tags if side == tag[1]]
        digests = filter(_DIGEST.fullmatch, self._hashes) if _START_OF_A_DIGEST.fullmatch(side) else ()
        hashes = [each for each in digests if each.startswith(side)]
        if len(meanings := sorted([*hashes, *map("=".join, tags)])) > 1:
            raise HttpError(422, f"{side[:100]!r} may mean {listed(meanings)}. Give one of them whole.")
        if tags:
            return Filters(tag={tags[0][0]: self._tags[tags[0]]}).of_runs()[0]
        return self._of_hash(hashes[0]) if hashes else None

    def no_such(self, side: str) -> str:
        if not self._connection.scalar(select(exists().where(*self._matching))):
            return nothing_matches(self._connection, self._filters)
        known = [*self._hashes, *map("=".join, self._tags)]
        return no_such("revision or tag", side, known, self._filters.named.get("kernel", ()))

    def _of_hash(self, revision: str) -> Condition:
        return Filters({"kernel_hash": [revision]}).on_kernel(run_problems.c.kernel_id)[0]
