"""Holds the winners of matched problems against each other, reading results only where that is needed."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from tunebase_server.analysis.compare.changes import WinnerChange, change
from tunebase_server.storage.reports.compare.side_reader import SideReader
from tunebase_server.storage.reports.measurements import Pair, measured_from
from tunebase_server.storage.winners.deciding import WinnerTerms

# A problem of the old side, with the one of the new side that it is held against.
Match = tuple[Pair, Pair | None]
# None where the old side has no timed winner. A match that did not fit into the budget is absent.
Changes = dict[Match, WinnerChange | None]


def changes_of(
    connection: Connection, matches: Sequence[Match], old: SideReader, new: SideReader, threshold: float
) -> Changes:
    """If the budget runs out, it has gone to the problems whose stored winners slowed down the most."""
    rough = _of_stored_winners(matches, old, new, threshold)
    # No winner shows that another config has gone wrong.
    suspect = new.with_wrong_results({new_pair for _, new_pair in matches if new_pair})
    found = _settled({m: each for m, each in rough.items() if m[1] not in suspect}, old, new, threshold)

    def urgency(match: Match) -> float:
        slowdown = each.slowdown if (each := rough.get(match)) else None
        return 0 if match[1] is None else math.inf if match[1] in suspect else slowdown or math.inf

    others = sorted((match for match in matches if match not in found), key=urgency, reverse=True)
    taken = [match for match in others if old.take(match[0]) and (not match[1] or new.take(match[1]))]
    return found | _of_results(connection, taken, old, new, suspect, threshold)


def _of_stored_winners(
    matches: Sequence[Match], old: SideReader, new: SideReader, threshold: float
) -> Changes:
    before, after = old.stored(), new.stored()
    return {
        (old_pair, new_pair): change(before[old_pair], after[new_pair] if new_pair else None, threshold)
        for old_pair, new_pair in matches
        if old_pair in before and (new_pair is None or new_pair in after)
    }


def _settled(rough: Changes, old: SideReader, new: SideReader, threshold: float) -> Changes:
    """Those that neither noise nor stages could alter: no new side, or the same winner about as fast."""
    alike = [
        (old_pair, new_pair)
        for (old_pair, new_pair), each in rough.items()
        if new_pair and each and each.old_winner_cost == 1 and abs((each.slowdown or 0) - 1) < threshold
    ]
    old_finals = old.with_finals([old_pair for old_pair, _ in alike])
    new_finals = new.with_finals([new_pair for _, new_pair in alike])
    settled: Changes = {m: rough[m] for m in alike if m[0] not in old_finals and m[1] not in new_finals}
    return settled | {match: each for match, each in rough.items() if match[1] is None}


def _of_results(
    connection: Connection,
    matches: Sequence[Match],
    old: SideReader,
    new: SideReader,
    suspect: set[Pair],
    threshold: float,
) -> Changes:
    olds = old.decided((old_pair for old_pair, _ in matches), WinnerTerms())
    # The new side's standings of all that the old side's shortlist has, so that none looks untried.
    carried = {
        new_pair: olds[old_pair].standings.keys()
        for old_pair, new_pair in matches
        if new_pair and olds[old_pair].winner
    }
    before = measured_from(connection, olds)
    after = measured_from(connection, new.decided(carried, WinnerTerms(also=carried)))
    # Whether a problem broke depends on configs that no shortlist has: the failed ones.
    after |= new.in_full(pair for pair, problem in after.items() if problem.winner is None)

    def changed(match: Match) -> WinnerChange | None:
        return change(before[match[0]], after.get(match[1]) if match[1] else None, threshold)

    found = {match: changed(match) for match in matches}
    # So does whether a wrong config used to work, and whether a slower problem is worth tuning again.
    in_doubt = [
        (old_pair, new_pair)
        for (old_pair, new_pair), each in found.items()
        if new_pair and each
        if new_pair in suspect or (_is_worse(each) and old.may_have_configs_that(old_pair, new, new_pair))
    ]
    before |= old.in_full(old_pair for old_pair, _ in in_doubt)
    after |= new.in_full(new_pair for _, new_pair in in_doubt)
    for match in in_doubt:
        found[match] = changed(match)
    return found


def _is_worse(found: WinnerChange) -> bool:
    return found.verdict in ("slower", "broken") and (found.slowdown or 0) > 1
