"""Chooses the config that a sweep names as the winner of a key."""

from dataclasses import replace

from tunebase._model.identity import config_hash
from tunebase._model.stages import on_scale_of, with_screens
from tunebase.sweep.engine.protocols import KeyReport
from tunebase.sweep.job.prior_results import PriorResults, stages_of
from tunebase.sweep.worker.messages import CandidateOutcome


def choose_winner(report: KeyReport, prior: PriorResults, *, server_has_report: bool = False) -> KeyReport:
    """Return the engine's report with its winner and baseline filled in.

    The server's choice is final if it has seen this report's results, since only it knows of other runs, bans
    and pins. Until then the fastest of the report's own final wins. With no final, the stored results decide.
    """
    if report.error:
        return report
    own = min(
        (
            each
            for each in report.finals.values()
            if each.status == "ok" and prior.plan.can_win(each.candidate)
        ),
        key=lambda each: (each.latency_ms, config_hash(report.configs[each.candidate])),
        default=None,
    )
    stored = prior.timed()
    servers_winner = next((each for each in stored if stored[each].config_hash == prior.winner_hash), None)
    if own:
        is_barred = own.candidate in prior.by_candidate and prior.by_candidate[own.candidate].barred
        if not server_has_report or (not is_barred and servers_winner in (None, own.candidate)):
            baseline = None if prior.plan.baseline is None else report.finals.get(prior.plan.baseline)
            return replace(report, winner=own, baseline_ms=baseline.latency_ms if baseline else None)
    failed = {each for each, outcome in (report.screened | report.finals).items() if outcome.status != "ok"}
    best = min(
        (each for each in stored if each not in failed),
        key=lambda each: (each != servers_winner, not stored[each].finalist),  # and then the fastest
        default=None,
    )
    if best is None:
        return report
    found = stored[best]
    winner = CandidateOutcome(
        best, "ok", found.latency_ms, found.spread_ms, found.samples, bool(found.checked)
    )
    stages = with_screens(
        {n: stages_of(each) for n, each in prior.by_candidate.items() if each.status == "ok"}
    )
    baseline_ms = None
    if prior.baseline is not None and prior.baseline in stages and found.latency_ms:
        baseline_ms = on_scale_of(stages[prior.baseline], stages[best], found.latency_ms)
    configs = report.configs | {best: prior.config(best)}
    return replace(report, configs=configs, winner=winner, baseline_ms=baseline_ms)
