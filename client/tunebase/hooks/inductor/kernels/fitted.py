"""Puts the pick of a bundle's fitted rule at the head of a generated kernel's predictions."""

import functools
from dataclasses import replace
from pathlib import Path

import msgspec

from tunebase._heuristic.kernel_rule import KernelRule
from tunebase._model.bundle import Bundle
from tunebase._model.errors import TunebaseError
from tunebase._model.precedent import FITTED_FOR
from tunebase._model.records import JsonObject
from tunebase.hooks.core.guard import warn_once
from tunebase.hooks.reuse.lookup import Reuse
from tunebase.hooks.reuse.offer import Offer

BASIS = "the bundle's fitted rule"


def fitted_rules(reuse: Reuse) -> list[KernelRule]:
    """Like any prediction, a pick needs a budget."""
    return _in_bundle(reuse) if reuse.settings.options.budget is not None else []


def with_pick(reuse: Reuse, offer: Offer, traits: JsonObject) -> Offer:
    if offer.winner is None:
        for rule in fitted_rules(reuse):
            if pick := rule.pick(offer.problem.key, traits):
                predicted = [pick, *(each for each in offer.answer.predicted if each != pick)]
                answer = msgspec.structs.replace(offer.answer, predicted=predicted, basis=BASIS)
                return replace(offer, answer=answer)
    return offer


@functools.cache
def _in_bundle(reuse: Reuse) -> list[KernelRule]:
    if not (path := reuse.settings.options.bundle):
        return []
    try:
        rules = Bundle(Path(path)).rules(FITTED_FOR, None, {}, None)
        return [KernelRule(each.fitted) for each in rules if each.fitted]
    except TunebaseError as error:
        warn_once("reuse", f"{error} This process does without the bundle's fitted rules.")
        return []
