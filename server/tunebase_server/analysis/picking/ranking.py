"""Ranks the configs of one history for a key."""

from typing import NamedTuple

from tunebase._heuristic.picker import Picker, descend, feature_values, leaves, term_values
from tunebase._model.records import JsonObject
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.measured import MeasuredProblem
from tunebase_server.analysis.picking.rules import learned_rule, slowdown_of
from tunebase_server.analysis.picking.table import WORST_SLOWDOWN, SlowdownTable

_MOST_CANDIDATES = 1000


class RankedConfig(NamedTuple):
    config: JsonObject
    config_hash: str
    slowdown: float
    latency_ms: float | None = None


class Ranker:
    def __init__(self, table: SlowdownTable) -> None:
        self.unusable = table.barred | table.never_worked
        self.members = {name for key in table.keys for name in key}
        self._picker: Picker | None = None
        self.usual_members: set[str] = set()
        if table.keys:
            nearest = table.costs.min(axis=0)
            kept = set(sorted(table.working, key=nearest.__getitem__)[:_MOST_CANDIDATES])
            columns = [column for column in table.working if column in kept]
            self._candidates = [(table.configs[column], table.hashes[column]) for column in columns]
            self._rule = learned_rule(table, columns)
            self._picker = Picker(self._rule)
            self.usual_members = {name for name in self.members if all(name in key for key in table.keys)}

    def best_of(self, key: JsonObject, hashes: list[str]) -> str | None:
        """Far cheaper than ranking all. None if the first is new to the model, which then cannot judge."""
        known = {identity: config for config, identity in self._candidates} if self._picker else {}
        if hashes[0] not in known or self._rule["kind"] != "learned":
            return None
        rule = self._rule
        of_key = term_values(rule["key_terms"], leaves(key))

        def cost(identity: str) -> float:
            of_config = term_values(rule["config_terms"], leaves(known[identity]))
            return descend(rule["trees"], feature_values(rule, of_key, of_config))

        return min(filter(known.__contains__, hashes), key=cost)

    def rank(self, key: JsonObject, seen: MeasuredProblem | None) -> list[RankedConfig]:
        """The winner first, then by slowdown. A timing on this key replaces the prediction."""
        predicted = self._picker.rank(key) if self._picker else []
        ranked = [
            (risk, RankedConfig(*self._candidates[place], slowdown_of(cost)))
            for risk, cost, place in predicted
        ]
        if seen is None:
            return [each for _, each in ranked]
        slowdowns = comparable(seen).slowdowns(WORST_SLOWDOWN)
        ranked = [(risk, each) for risk, each in ranked if each.config_hash not in slowdowns]
        for each in seen.configs:
            if (slowdown := slowdowns.get(each.config_hash)) is not None:
                ranked.append(
                    (0, RankedConfig(each.config, each.config_hash, slowdown, each.standing.latency_ms))
                )
        winner = seen.winner.config_hash if seen.winner else None
        ranked.sort(key=lambda each: (each[1].config_hash != winner, each[0], each[1].slowdown))
        return [each for _, each in ranked]
