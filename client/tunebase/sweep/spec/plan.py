"""Which configs a sweep may try on which key: its space after the rewrite, duplicates and rules."""

import inspect
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tunebase._host.error_status import reporting_user_errors
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_config, canonical_json
from tunebase.sweep.spec.grid import ConfigProduct
from tunebase.sweep.spec.space import Config, as_config, stored
from tunebase.sweep.spec.space_report import SpaceReport
from tunebase.sweep.spec.spec import Key, Sweep, Target

# A candidate is a config's number in the space, or this for a baseline that is not in it.
EXTRA_BASELINE = -1
MAX_ENUMERATED = 1_000_000
_SAMPLE = 10_000


@dataclass(frozen=True)
class KeyPlan:
    index: int
    key: Key
    candidates: list[int]


@dataclass(frozen=True)
class SweepPlan:
    """The candidates of each key. Keys and configs are in stored form, so that the plan pickles.

    A product too large to enumerate has a `grid`, and its configs and candidates are only a sample.
    """

    configs: dict[int, Config]
    keys: list[KeyPlan]
    baseline: int | None
    baseline_kind: Literal["config", "callable"] | None
    search_space: dict[str, Any]
    has_reference: bool = False
    grid: ConfigProduct | None = None

    def can_win(self, candidate: int) -> bool:
        return not (candidate == self.baseline and self.baseline_kind == "callable")


def config_of(sweep: Sweep, candidate: int, target: Target) -> Config:
    """The config that `run` gets."""
    config: Config = dict(sweep.baseline) if candidate == EXTRA_BASELINE else sweep._space[candidate]
    if sweep.rewrite is None:
        return config
    with reporting_user_errors("rewrite"):
        rewritten = sweep.rewrite(config, target)
    return as_config(rewritten, "what rewrite returns")


def allowed_configs(sweep: Sweep, candidates: Sequence[int], key: int, target: Target) -> dict[int, Config]:
    """The stored configs of those candidates that the rules allow on one key."""
    originals = {candidate: config_of(sweep, candidate, target) for candidate in candidates}
    return {
        each: stored(originals[each]) for each in _apply_rules(sweep, originals, sweep._keys[key], target)[0]
    }


def make_plan(sweep: Sweep, target: Target) -> SweepPlan:
    space = sweep._space
    dimensions = space.dimensions()
    grid = ConfigProduct(dimensions) if space.is_product and space.size > MAX_ENUMERATED else None
    looked_at = _sample(space.size) if grid else range(space.size)
    report = SpaceReport(
        dimensions, space.size, len(looked_at) if grid else None, map(str, sweep.rules or {})
    )

    originals: dict[int, Config] = {}
    configs: dict[int, Config] = {}
    by_identity: dict[str, int] = {}
    for candidate in looked_at:
        config = config_of(sweep, candidate, target)
        identity = canonical_config(after := stored(config))
        if sweep.rewrite is not None and identity != canonical_config(before := stored(space[candidate])):
            report.add_rewrite(before, after)
        if by_identity.setdefault(identity, candidate) == candidate:
            originals[candidate], configs[candidate] = config, after
    report.set_duplicates(len(looked_at) - len(originals), configs.values())

    baseline: int | None = None
    kind: Literal["config", "callable"] | None = None
    if callable(sweep.baseline):
        baseline, kind = EXTRA_BASELINE, "callable"
        configs[baseline] = {"callable": _name_of(sweep.baseline)}
    elif sweep.baseline is not None:
        config = stored(config_of(sweep, EXTRA_BASELINE, target))
        baseline, kind = by_identity.get(canonical_config(config), EXTRA_BASELINE), "config"
        configs.setdefault(baseline, config)

    keys: dict[str, KeyPlan] = {}
    for index, key in enumerate(sweep._keys):
        if (identity := canonical_json(stored(key))) not in keys:
            candidates, removed = _apply_rules(sweep, originals, key, target)
            report.add_key(
                stored(key),
                {reason: [configs[each] for each in gone] for reason, gone in removed.items()},
                [configs[each] for each in candidates],
            )
            if candidates and baseline is not None and baseline not in candidates:
                candidates.append(baseline)
            keys[identity] = KeyPlan(index, stored(key), candidates)

    search_space = report.search_space(_reason_of(sweep.rewrite))
    if not any(planned.candidates for planned in keys.values()):
        reasons = ", ".join(repr(rule["reason"]) for rule in search_space["rules"] if rule["removed"])
        which = f"all of {len(looked_at):,} sampled configs" if grid else "every config"
        raise TunebaseError(f"the rules remove {which} on every key: {reasons}")
    return SweepPlan(
        configs, list(keys.values()), baseline, kind, search_space, sweep.reference is not None, grid
    )


def _sample(size: int) -> Sequence[int]:
    """Random candidates, the same in every process."""
    draws = random.Random(0)
    return list(dict.fromkeys(draws.randrange(size) for _ in range(_SAMPLE)))


def _apply_rules(
    sweep: Sweep, configs: dict[int, Config], key: Key, target: Target
) -> tuple[list[int], dict[str, list[int]]]:
    """The candidates that are left, and those that each rule was the first to remove."""
    left = list(configs)
    removed: dict[str, list[int]] = {}
    for reason, rule in (sweep.rules or {}).items():
        with reporting_user_errors(f"the rule {reason!r}"):
            verdicts = {candidate: bool(rule(configs[candidate], key, target)) for candidate in left}
        left = [candidate for candidate, is_allowed in verdicts.items() if is_allowed]
        removed[str(reason)] = [candidate for candidate, is_allowed in verdicts.items() if not is_allowed]
    return left, removed


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _reason_of(rewrite: object) -> str:
    """The first paragraph of its docstring, or else its name."""
    paragraph = (inspect.getdoc(rewrite) or "").partition("\n\n")[0] if inspect.isroutine(rewrite) else ""
    name = _name_of(rewrite)
    return " ".join(paragraph.split()) or ("rewritten for the target" if name == "<lambda>" else name)
