"""Decides whether a value wins, loses or was never tried, and says so in words."""

from collections.abc import Iterator
from typing import Any

from tunebase._display.values import counted
from tunebase_server.analysis.explain.explanation import Exclusion, Finding, ValueRecord
from tunebase_server.analysis.explain.value_stats import ValueStats, slowdown

_EXCLUDED_BY = {"rule": "a rule", "rewrite": "the rewrite", "tuner": "the tuner", "space": "the search space"}


def record_of(
    value: Any, stats: ValueStats, exclusions: list[Exclusion], *, otherwise: Finding
) -> ValueRecord:
    """`otherwise` is the finding for a value with no trials."""
    timed = stats.problems_timed
    return ValueRecord(
        value=value,
        finding=_finding(stats) if stats.tried else otherwise,
        tried=stats.tried,
        failed=by_count(stats.failed),
        problems_timed=timed,
        won=stats.won,
        tied=stats.tied,
        best_slowdown=slowdown(stats.least) if timed else None,
        geomean_slowdown=slowdown(stats.total / timed) if timed else None,
        worst_slowdown=slowdown(stats.most) if timed else None,
        exclusions=exclusions,
    )


def by_count(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def summary_of(record: ValueRecord, problems: int) -> str:
    """What follows `NAME=VALUE` in the verdict's sentence."""
    among = f"of {counted(problems, 'problem')}"
    match record.finding:
        case "wins":
            return f"wins on {record.won:,} {among}" + (
                f", and ties on {record.tied:,} more" * bool(record.tied)
            )
        case "ties":
            return f"never wins, but ties with the winner on {record.tied:,} {among}"
        case "slower":
            return f"was tried and is slower: at best {(record.best_slowdown or 1) - 1:.1%} behind the winner"
        case "always_failed":
            return f"always failed: {_causes(record)}"
        case "untimed":
            return "was tried, but has no timing here"
        case "ruled_out":
            return f"is ruled out by {_excluded_by(record.exclusions[0])}"
        case "never_sampled":
            return "was never sampled"


def evidence_of(record: ValueRecord, problems: int) -> Iterator[str]:
    if record.tried:
        failures = sum(record.failed.values())
        failed = f"{failures:,} failed" if failures else "none failed"
        if record.failed.keys() - {"failed"}:
            failed += f" ({_causes(record)})"
        yield f"{counted(record.tried, 'trial')} had it, and {failed}."
    if record.problems_timed > 1:
        yield (
            f"Its fastest config, against the winner of each of {record.problems_timed:,} problems: "
            f"{record.best_slowdown:.3f}x at best, {record.geomean_slowdown:.3f}x by geomean, "
            f"{record.worst_slowdown:.3f}x at worst."
        )
    if record.finding == "slower" and record.tried < 5 * record.problems_timed:
        yield (
            "These are few trials for each problem, so the other values in those configs may be what is slow."
        )
    if record.finding != "ruled_out" or len(record.exclusions) > 1:
        for each in record.exclusions:
            where = f"On {each.problems:,} of {counted(problems, 'problem')} it" if problems else "It"
            yield f"{where} is ruled out by {_excluded_by(each)}."


def _finding(stats: ValueStats) -> Finding:
    if stats.won or stats.tied:
        return "wins" if stats.won else "ties"
    if stats.problems_timed:
        return "slower"
    return "always_failed" if stats.failed else "untimed"


def _causes(record: ValueRecord) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in record.failed.items())


def _excluded_by(exclusion: Exclusion) -> str:
    return f"{_EXCLUDED_BY.get(exclusion.by, exclusion.by)}: {exclusion.reason.rstrip('.')}"
