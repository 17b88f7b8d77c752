"""Reads what `heuristic --dump` wrote for Inductor's generated kernels."""

from pathlib import Path

import msgspec

from tunebase._heuristic.kernel_rule import KernelRule
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject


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
