"""Scores all methods, chooses one, and says how far its score can be trusted."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from tunebase._display.values import counted
from tunebase._model.records import JsonObject
from tunebase_server.analysis.picking.heuristic import ENOUGH_SHARE, METHODS, HeuristicOptions, MethodScore
from tunebase_server.analysis.picking.rules import set_rule
from tunebase_server.analysis.picking.scoring import held_out_of, picks_of, score_of, scored, shapes_of
from tunebase_server.analysis.picking.table import SlowdownTable
from tunebase_server.errors import HttpError

_FEWEST_SHAPES = 3


class ChosenRule(NamedTuple):
    scores: dict[str, MethodScore]
    method: str
    rule: JsonObject
    fitted_on: int
    notes: list[str]


def chosen_rule(table: SlowdownTable, options: HeuristicOptions, of_model: Collection[int]) -> ChosenRule:
    """`of_model` has the ids of the held-out model's problems. They have no say in the fit or the choice."""
    training, held_out = held_out_of(
        table, [r for r, o in enumerate(table.origins) if o.problem_id in of_model]
    )
    if (shapes := len(shapes_of(training))) < _FEWEST_SHAPES:
        left_out = "barred configs and the held-out model's kernels" if held_out else "barred configs"
        raise HttpError(
            422,
            f"A heuristic is scored on shapes that it was not fitted on, so it needs timings on "
            f"{_FEWEST_SHAPES} different keys. Leaving out {left_out}, there are timings on {shapes}.",
        )
    scores, fits, costs = {}, {}, {}
    for method in METHODS:
        scores[method], fits[method], costs[method] = scored(method, training, options)
    method, notes = options.rule, []
    if method == "best":
        untimed = [each for each in METHODS if fits[each][1]]
        # Short of enough, the wider score wins, however good a narrower one looks.
        method = min(untimed, key=lambda each: (-min(scores[each].share, ENOUGH_SHARE), costs[each]))
    if held_out:
        scores = {m: score_of(m, fits[m], table, picks_of(fits[m], table, held_out)) for m in METHODS}
        notes.append(
            f"The rules were fitted on {counted(len(training.keys), 'problem')} that the held-out model "
            "does not use."
            + (
                " Cross-validation on those problems chose the kind of rule."
                if options.rule == "best"
                else ""
            )
        )
    columns, rule = fits[method]
    score = msgspec.structs.asdict(scores[method])
    del score["configs"], score["tree"]
    rule = (rule or set_rule(training, columns)) | {"score": score, "held_out_model": options.model}
    return ChosenRule(scores, method, rule, len(training.keys), [*_cautions(table, scores, method), *notes])


def _cautions(table: SlowdownTable, scores: dict[str, MethodScore], chosen: str) -> Iterator[str]:
    score = scores[chosen]
    if not score.covers_enough:
        yield (
            f"The {chosen} rule is unproven: its score covers only {score.scored:,} of "
            f"{counted(score.problems, 'problem')}."
        )
    if score.speedup is not None and score.speedup <= 1:
        yield (
            f"The {chosen} rule does not beat the baseline, on the {score.compared:,} of "
            f"{counted(score.problems, 'problem')} where both have a timing."
        )
    if any(each.untried > (1 - ENOUGH_SHARE) * each.problems for each in scores.values()):
        remedy = (
            "Save the kernels with `tunebase run --save-launches DIR -- COMMAND`, then time one space on all "
            "with `tunebase sweep DIR --kernel 'triton_red_*'`."
            if table.is_generated
            else "Sweep the same configs on all of them."
        )
        yield (
            f"The problems tried different configs: {len(table.common):,} of {len(table.configs):,} "
            "were tried on nearly all problems. Many picks therefore have no timing, and a better config "
            f"may be unknown. {remedy}"
        )
