"""Chooses the config that a sweep names as the winner of a key."""

from dataclasses import replace

from tunebase._model.identity import config_hash
from tunebase.sweep.engine.protocols import KeyReport
from tunebase.sweep.job.prior_results import PriorResults
from tunebase.sweep.worker.messages import CandidateOutcome


def choose_winner(report: KeyReport, prior: PriorResults, *, server_has_report: bool = False) -> KeyReport:
    """Return the engine's report with its winner filled in.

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
            return replace(report, winner=own)
    failed = {each for each, outcome in (report.screened | report.finals).items() if outcome.status != "ok"}
    best = min(
        (each for each in stored if each not in failed),
        key=lambda each: (each != servers_winner, not stored[each].finalist),  # and then the fastest
        default=None,
    )
    if best is None:
        return report
    finals = {
        candidate: CandidateOutcome(
            candidate, "ok", each.latency_ms, each.spread_ms, each.samples, bool(each.checked)
        )
        for candidate, each in prior.by_candidate.items()
        if candidate in (best, prior.baseline) and each.status == "ok"
    }
    configs = report.configs | {candidate: prior.config(candidate) for candidate in finals}
    return replace(report, configs=configs, finals=report.finals | finals, winner=finals[best])
