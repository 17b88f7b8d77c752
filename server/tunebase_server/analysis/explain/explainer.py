"""Explains one kernel revision in one environment. It takes a problem at a time, and keeps only counts."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from tunebase._display.values import counted
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.config_values import (
    ParameterValue,
    natural_order,
    token,
    tokens_of,
    unset_token,
)
from tunebase_server.analysis.explain.declared_space import DeclaredSpace, listed
from tunebase_server.analysis.explain.explanation import (
    ClosestTrial,
    Exclusion,
    Finding,
    ParameterRecord,
    SpaceCoverage,
    ValueExplanation,
    ValueRecord,
)
from tunebase_server.analysis.explain.findings import evidence_of, record_of, summary_of
from tunebase_server.analysis.explain.value_stats import (
    ConfigTrial,
    ValueStats,
    Variance,
    log_ratios,
    trials_of,
)
from tunebase_server.analysis.measured import MeasuredProblem

MOST_PARAMETERS = 128
_MOST_VALUES = 64
_MOST_RULES = 100
_MOST_FAILED_CONFIGS = 200


class _ProblemSpace(NamedTuple):
    """The space of one problem, or of a run with no results."""

    space: DeclaredSpace | None
    place: int | None
    tried: int


class Explainer:
    def __init__(self, asked: ParameterValue | None) -> None:
        self.problems = 0
        self.incomparable = 0
        self.overall = ValueStats()
        self.config_hashes: set[str] = set()
        self.failed_with_setting: set[str] = set()
        self.has_more_parameters = False
        self._asked, self._of_asked = asked, ValueStats()
        self._closest: tuple[float, ClosestTrial] | None = None
        self._stats: dict[str, dict[str, ValueStats]] = {}
        self._variances: dict[str, Variance] = {}
        self._variance_so_far = Variance()
        self._scopes: list[_ProblemSpace] = []
        self._spaces: dict[int, DeclaredSpace] = {}

    def add_problem(
        self, problem: MeasuredProblem, space: DeclaredSpace | None, originals: Mapping[str, str]
    ) -> None:
        compared = comparable(problem)
        trials = trials_of(problem, compared, originals)
        self.incomparable += compared.left_out()
        self._count_values(trials)
        self.overall.add_problem(trials)
        self.problems += 1
        self.config_hashes.update(trial.tried.config_hash for trial in trials)
        self._add_scope(_ProblemSpace(space, space.place_of(problem.key) if space else None, len(trials)))
        if self._asked:
            having = [trial for trial in trials if self._asked.is_in(trial.tried.config)]
            self._track_asked(problem, having, compared.best)

    def add_report(self, space: DeclaredSpace) -> None:
        """Add the search space of a run that has no results."""
        self._add_scope(_ProblemSpace(space, None, space.tested or 0))

    def names(self) -> set[str]:
        """The parameters that were tried or searched, and their items."""
        names = set(self._stats)
        for space in self._spaces.values():
            names |= space.searched() | {name for name, _ in space.named_values()}
        return names

    def knows(self, setting: ParameterValue) -> bool:
        names = self.names()
        members = {ParameterValue.of(name, None).member for name in names}
        if setting.name in names or (setting.index is None and setting.member in members):
            return True
        has_items = any(name.startswith(f"{setting.member}[") for name in names)
        return not has_items and any(setting.member in s.named_by_rules() for s in self._spaces.values())

    def coverage(self) -> SpaceCoverage:
        spaces = list(self._spaces.values())
        if spaces:
            size = max((space.size for space in spaces if space.size is not None), default=None)
            left = [(s.tried, s.space.candidates(s.place)) for s in self._scopes if s.space]
        else:
            size = math.prod(map(len, self._stats.values()))
            left = [(scope.tried, size) for scope in self._scopes]
        known = [(tried, count) for tried, count in left if count is not None]
        candidates = sum(count for _, count in known)
        rules = {repr(rule): rule for space in spaces for rule in space.described_rules()}
        return SpaceCoverage(
            source="declared" if spaces else "results",
            size=size,
            candidates=candidates if known else None,
            estimated=any(space.sampled for space in spaces),
            tried=sum(tried for tried, _ in known or left),
            covered=sum(map(min, known)) / candidates if candidates else None,
            rules=list(rules.values())[:_MOST_RULES],
        )

    def parameters(self) -> list[ParameterRecord]:
        stats = {name: dict(of_values) for name, of_values in self._stats.items()}
        for space in self._spaces.values():
            for name, value in space.named_values():
                if name not in stats and len(stats) < MOST_PARAMETERS:
                    stats[name] = self._unset_so_far(name)
                stats.get(name, {}).setdefault(token(value), ValueStats())
        records = [self._parameter(name, of_values) for name, of_values in stats.items()]
        return sorted(records, key=lambda record: (-(record.importance or 0), record.name))

    def verdict(self, errors: list[str], runs_hiding_losers: int) -> ValueExplanation | None:
        """`errors` are sentences on what the configs in `failed_with_setting` failed with."""
        if not (asked := self._asked):
            return None
        record = self._record(asked, self._of_asked)
        evidence = [*evidence_of(record, self.problems), *errors]
        summary = summary_of(record, self.problems)
        if record.finding == "never_sampled" and runs_hiding_losers:
            summary = "is in no result, but may have been tried"
            evidence.append(
                f"The source of {counted(runs_hiding_losers, 'run')} lists only the fastest configs."
            )
        if record.finding == "never_sampled":
            evidence += self._why_not_sampled(asked)
        return ValueExplanation(
            **structs.asdict(record),
            parameter=asked.name,
            summary=f"{asked} {summary}.",
            evidence=list(dict.fromkeys(evidence)),
            closest=self._closest[1] if self._closest else None,
        )

    def _add_scope(self, scope: _ProblemSpace) -> None:
        self._scopes.append(scope)
        if scope.space:
            self._spaces[id(scope.space)] = scope.space

    def _unset_so_far(self, name: str) -> dict[str, ValueStats]:
        return {unset_token(name): self.overall.copy()} if self.overall.tried else {}

    def _count_values(self, trials: list[ConfigTrial]) -> None:
        groups: dict[str, dict[str, list[ConfigTrial]]] = {name: defaultdict(list) for name in self._stats}
        for count, trial in enumerate(trials):
            tokens = tokens_of(trial.tried.config)
            for name in sorted(tokens.keys() - groups.keys()):
                if len(groups) == MOST_PARAMETERS:
                    self.has_more_parameters = True
                    break
                self._stats[name] = self._unset_so_far(name)
                self._variances[name] = replace(self._variance_so_far)
                groups[name] = defaultdict(list, {unset_token(name): trials[:count]} if count else {})
            for name, by_value in groups.items():
                by_value[tokens.get(name) or unset_token(name)].append(trial)
        varying = sum(len(by_value) > 1 for by_value in groups.values())
        for name, by_value in groups.items():
            for value, having in by_value.items():
                self._stats[name].setdefault(value, ValueStats()).add_problem(having)
            timed = list(filter(None, map(log_ratios, by_value.values())))
            self._variances[name].add_problem(timed, varies_alone=varying == 1)
        self._variance_so_far.add_problem(list(filter(None, [log_ratios(trials)])), varies_alone=False)

    def _track_asked(self, problem: MeasuredProblem, having: list[ConfigTrial], best: str | None) -> None:
        self._of_asked.add_problem(having)
        reference = next((tried for tried in problem.configs if tried.config_hash == best), None)
        for trial in having:
            tried = trial.tried
            if trial.failure and len(self.failed_with_setting) < _MOST_FAILED_CONFIGS:
                self.failed_with_setting.add(tried.config_hash)
            if trial.log_ratio is None or not trial.latencies or not reference:
                continue
            rank = -math.inf if tried is reference else trial.log_ratio
            if not self._closest or rank < self._closest[0]:
                _, own_ms, best_ms = trial.latencies
                mine = problem.key, tried.config, tried.config_hash, own_ms
                self._closest = rank, ClosestTrial(*mine, reference.config, best_ms, problem.specialization)

    def _parameter(self, name: str, stats: dict[str, ValueStats]) -> ParameterRecord:
        best_first = sorted(stats, key=lambda value: (-stats[value].won, stats[value].least, value))
        values = [
            self._record(ParameterValue.of(name, json.loads(v)), stats[v]) for v in best_first[:_MOST_VALUES]
        ]
        varies = sum(bool(each.problems_timed) for each in stats.values()) > 1
        return ParameterRecord(
            name=name,
            importance=self._variances[name].share if varies else None,
            values=sorted(values, key=lambda record: natural_order(record.value)),
            values_left_out=len(stats) - len(values),
            fixed=len(stats) == 1
            and all(scope.space for scope in self._scopes)
            and all(space.fixes(name) for space in self._spaces.values()),
        )

    def _record(self, setting: ParameterValue, stats: ValueStats) -> ValueRecord:
        counts: Counter[Exclusion] = Counter()
        ruled_out_in = 0
        found: dict[tuple[int, int | None], list[Exclusion]] = {}
        for space, place, _ in self._scopes:
            if space:
                # Most spaces say the same of every key.
                case = id(space), place if space.exclusions else None
                if case not in found:
                    found[case] = space.excluding(setting, place)
                # A rewrite can make a value that the space does not list.
                holding = [each for each in found[case] if not (stats.tried and each.by == "space")]
                counts.update(dict.fromkeys(holding, 1))
                ruled_out_in += bool(holding)
        exclusions = [structs.replace(each, problems=count) for each, count in counts.most_common()]
        otherwise: Finding = "never_sampled"
        if any(space.saw(setting) for space in self._spaces.values()):
            otherwise = "untimed"
        elif exclusions and ruled_out_in == sum(scope.space is not None for scope in self._scopes):
            otherwise = "ruled_out"
        return record_of(setting.value, stats, exclusions, otherwise=otherwise)

    def _why_not_sampled(self, setting: ParameterValue) -> Iterator[str]:
        coverage = self.coverage()
        if not self._spaces:
            yield "No run declared its search space, so a rule or the space itself may have left it out."
        elif coverage.candidates:
            yield f"The search tried {coverage.tried:,} of {counted(coverage.candidates, 'candidate')}."
        for space in self._spaces.values():
            yield from space.cautions(setting)
        for name, stats in self._stats.items():
            if setting.name in (name, ParameterValue.of(name, None).member):
                values: list[Any] = sorted(map(json.loads, stats), key=natural_order)
                yield f"Tried for {name}: {listed(values)}."
