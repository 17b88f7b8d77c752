"""Gives a result that names no specialisation the one that its run's facts imply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from tunebase._tuners import specialization
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.identities import read_specialization
from tunebase_server.storage.ingest.runs import LockedRun
from tunebase_server.storage.ingest.submission import Submission, SubmittedProblem, distinct, problem_of

# Each problem gets a copy of the run's facts, so a small body could otherwise fill memory.
_MOST_DERIVED_BYTES = 4 * 2**20
_TOO_MUCH_DERIVED = (
    "The size of the run's facts, multiplied by the number of keys with no specialisation, is over the "
    "limit of 4 MiB a request. Send fewer results at a time."
)

_decode = msgspec.json.decode


def with_specializations(submissions: Sequence[Submission], runs: Sequence[LockedRun]) -> list[Submission]:
    """The submissions with each specialisation filled in that can be derived."""
    completed: list[Submission] = []
    copied_bytes = 0
    for submission, run in zip(submissions, runs, strict=True):
        unknown = sum(not problem.specialization for problem in submission.problems)
        if unknown and run.tuner == "inductor":
            submission = _with_precisions(submission)
        elif (
            unknown
            and run.tuner in specialization.TUNERS
            and run.facts is not None
            and specialization.of_run(run.tuner, facts := _decode(run.facts), {})
        ):
            # The first copy is free, so that a single problem is never refused.
            copied_bytes += (unknown - (not completed)) * len(run.facts)
            if copied_bytes > _MOST_DERIVED_BYTES:
                raise HttpError(413, _TOO_MUCH_DERIVED)
            submission = _from_facts(submission, run.tuner, facts)
        completed.append(submission)
    return completed


def _from_facts(submission: Submission, tuner: str, facts: Any) -> Submission:
    derived = [
        problem
        if problem.specialization
        else _specialized(problem, specialization.of_run(tuner, facts, _decode(problem.key.text)))
        for problem in submission.problems
    ]
    return replace(submission, problems=derived)


def _with_precisions(submission: Submission) -> Submission:
    results_of: dict[int, list[int]] = defaultdict(list)
    keys = {
        place: _decode(problem.key.text)
        for place, problem in enumerate(submission.problems)
        if not problem.specialization and specialization.FP32 in problem.key.text
    }
    if not keys:
        return submission
    for index, place in enumerate(submission.problem_of):
        if place in keys:
            results_of[place].append(index)
    of_each = [submission.problems[place] for place in submission.problem_of]
    for place, indexes in results_of.items():
        indexes.sort(key=submission.columns["seq"].__getitem__)
        for found, search in specialization.of_fp32_searches(keys[place], _choices(submission, indexes)):
            problem = _specialized(submission.problems[place], found)
            for index in search:
                of_each[index] = problem
    problems, places = distinct(of_each)
    return replace(submission, problems=problems, problem_of=places)


def _choices(submission: Submission, indexes: Sequence[int]) -> Iterator[tuple[int, Any, Any]]:
    facts = submission.columns.get("facts")
    for index in indexes:
        config = submission.configs[submission.config_of[index]]
        yield index, _decode(config.text), _decode((facts and facts[index]) or "{}")


def _specialized(problem: SubmittedProblem, members: Any) -> SubmittedProblem:
    found = read_specialization(msgspec.json.encode(members))
    return problem_of(problem.kernel_digest, problem.key, found)
