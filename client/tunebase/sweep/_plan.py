"""Which configs a sweep tries on which key: its space after the rewrite, duplicates and rules."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from tunebase._errors import TunebaseError
from tunebase._identity import canonical_config, canonical_json
from tunebase.sweep._faults import blaming_spec
from tunebase.sweep._space import Config, as_config, stored
from tunebase.sweep._spec import Key, Sweep, Target

# A candidate is a config's number in the space, or this for a baseline that is not in it.
EXTRA_BASELINE = -1
MAX_EXHAUSTIVE = 1_000_000


@dataclass(frozen=True)
class KeyPlan:
    index: int
    key: Key
    candidates: list[int]


@dataclass(frozen=True)
class Plan:
    """Keys and configs are in stored form: the objects themselves stay in the timing process."""

    configs: dict[int, Config]
    keys: list[KeyPlan]
    baseline: int | None
    baseline_kind: Literal["config", "callable"] | None
    search_space: dict[str, Any]

    def can_win(self, candidate: int) -> bool:
        return not (candidate == self.baseline and self.baseline_kind == "callable")


def config_of(sweep: Sweep, candidate: int, target: Target) -> Config:
    """The config that `run` gets."""
    config: Config = dict(sweep.baseline) if candidate == EXTRA_BASELINE else sweep._space[candidate]
    if sweep.rewrite is None:
        return config
    with blaming_spec("rewrite"):
        rewritten = sweep.rewrite(config, target)
    return as_config(rewritten, "what rewrite returns")


def make_plan(sweep: Sweep, target: Target) -> Plan:
    size = sweep._space.size
    if size > MAX_EXHAUSTIVE:
        raise TunebaseError(f"space has {size:,} configs, and a sweep tries at most {MAX_EXHAUSTIVE:,}")
    live: dict[int, Config] = {}
    by_identity: dict[str, int] = {}
    rewritten = 0
    for candidate in range(size):
        config = config_of(sweep, candidate, target)
        identity = canonical_config(stored(config))
        if sweep.rewrite is not None:
            rewritten += identity != canonical_config(stored(sweep._space[candidate]))
        if by_identity.setdefault(identity, candidate) == candidate:
            live[candidate] = config
    configs = {candidate: stored(config) for candidate, config in live.items()}

    baseline: int | None = None
    kind: Literal["config", "callable"] | None = None
    if callable(sweep.baseline):
        baseline, kind = EXTRA_BASELINE, "callable"
        configs[baseline] = {"callable": getattr(sweep.baseline, "__name__", type(sweep.baseline).__name__)}
    elif sweep.baseline is not None:
        config = stored(config_of(sweep, EXTRA_BASELINE, target))
        baseline, kind = by_identity.get(canonical_config(config), EXTRA_BASELINE), "config"
        configs.setdefault(baseline, config)

    removed = Counter(dict.fromkeys(sweep.rules or {}, 0))
    keys: dict[str, KeyPlan] = {}
    for index, key in enumerate(sweep._keys):
        if (identity := canonical_json(stored(key))) not in keys:
            candidates = _allowed(sweep, live, key, target, removed)
            if candidates and baseline is not None and baseline not in candidates:
                candidates.append(baseline)
            keys[identity] = KeyPlan(index, stored(key), candidates)
    if not any(planned.candidates for planned in keys.values()):
        reasons = ", ".join(repr(reason) for reason, count in removed.items() if count)
        raise TunebaseError(f"the rules remove every config on every key: {reasons}")

    search_space = {
        "dimensions": sweep._space.dimensions(),
        "size": size,
        "rewritten": rewritten,
        "duplicates": size - len(live),
        "keys": len(keys),
        "rules": [{"reason": str(reason), "removed": count} for reason, count in removed.items()],
    }
    return Plan(configs, list(keys.values()), baseline, kind, search_space)


def _allowed(
    sweep: Sweep, configs: dict[int, Config], key: Key, target: Target, removed: Counter[str]
) -> list[int]:
    candidates = list(configs)
    for reason, rule in (sweep.rules or {}).items():
        with blaming_spec(f"the rule {reason!r}"):
            kept = [candidate for candidate in candidates if rule(configs[candidate], key, target)]
        removed[reason] += len(candidates) - len(kept)
        candidates = kept
    return candidates
