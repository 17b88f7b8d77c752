"""Reads what `heuristic --dump` wrote for Inductor's generated kernels, and adds it to a bundle."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from tunebase._heuristic.kernel_rule import KernelRule
from tunebase._model.bundle import Winner, encode_bundle
from tunebase._model.errors import TunebaseError
from tunebase._model.precedent import BundleRule
from tunebase._model.records import JsonObject


class _BundleLists(msgspec.Struct):
    winners: list[Winner]
    rules: list[BundleRule] = []


def read_fitted(path: Path) -> JsonObject:
    try:
        rule = msgspec.json.decode(path.read_bytes(), type=JsonObject)
        KernelRule(rule)
    except OSError as error:
        raise TunebaseError(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise TunebaseError(f"{path} is not the JSON that `heuristic --dump` writes: {error}") from None
    except TunebaseError as error:
        raise TunebaseError(f"{path}: {error}") from None
    return rule


def with_fitted(bundle: bytes, fitted: Iterable[JsonObject]) -> bytes:
    lists = msgspec.json.decode(bundle, type=_BundleLists)
    return encode_bundle(lists.winners, [*lists.rules, *map(BundleRule.of_fitted, fitted)])
