"""Winners in a file that `tunebase run --bundle` reads."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import msgspec

from tunebase._model.bundle import Winner, encode_bundle
from tunebase._model.precedent import FAILED, BundleRule, Precedent, slowdowns_of
from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection

_MOST_CONFIGS_OF_A_RULE = 48


class _ConfigOutcome(msgspec.Struct):
    config: JsonObject
    config_hash: str
    status: str
    latency_ms: float | None
    screen_ms: float | None
    final_ms: float | None
    barred: bool


def write(
    selection: Selection, file: BinaryIO, *, with_rules: bool = False, fitted: Iterable[JsonObject] = ()
) -> None:
    """`with_rules` adds how other configs fared beside each winner. `fitted` is from `heuristic --dump`."""
    winners = list(_winners(selection))
    rules = (_rule(selection, each) for each in winners if with_rules)
    file.write(encode_bundle(winners, chain(rules, map(BundleRule.of_fitted, fitted))))


def _rule(selection: Selection, winner: Winner) -> BundleRule:
    where = {name: getattr(winner, name) for name in Precedent.__struct_fields__}
    answer = selection.client.standings(**where, timing=winner.timing)
    standings = msgspec.convert(answer["configs"], list[_ConfigOutcome])
    table = slowdowns_of(((each.config_hash, each.config, each) for each in standings), answer["winner"])
    # Rounded, so that most of the noise in new timings leaves the bytes alone.
    worked = sorted(
        (float(f"{each.slowdown:.{3 if each.slowdown < 1.2 else 2}g}"), each.config_hash, each.config)
        for each in table
        if each.slowdown != FAILED
    )
    return BundleRule(
        **where,
        slowdowns=[(config, slowdown) for slowdown, _, config in worked[:_MOST_CONFIGS_OF_A_RULE]],
        barred=sorted(each.config_hash for each in table if each.barred),
    )


def _winners(selection: Selection) -> Iterator[Winner]:
    for item in selection.winners(servable=True):
        if item["device"] is None:
            selection.skip("the device is unknown")
        else:
            yield msgspec.convert(item, Winner)
