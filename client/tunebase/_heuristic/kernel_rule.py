"""Applies a dumped rule to the kernels that Inductor generates."""

from collections.abc import Mapping
from typing import Any

from tunebase._heuristic.generated import clamped, described
from tunebase._heuristic.pick_file import FORMAT, GENERATED_VERSION
from tunebase._heuristic.picker import Picker
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject


class KernelRule:
    """Takes the JSON of `heuristic --dump`. Its `environment` and `score` say where and how well it fits."""

    def __init__(self, rule: Mapping[str, Any]) -> None:
        if (rule.get("format"), rule.get("version")) != (FORMAT, GENERATED_VERSION):
            raise TunebaseError(
                "This is not a rule for Inductor's generated kernels. "
                "Make one with: tunebase heuristic --kernel 'triton_red_*' --dump FILE"
            )
        if rule.get("kind") == "set":
            raise TunebaseError(
                "This rule is a set of configs to time, so it picks none. Use another --rule."
            )
        try:
            self._picker = Picker(rule)
            self._kinds = [_kind(layout) for layout in rule["layouts"]]
            self._picker.rank({})[0]
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise TunebaseError(f"The rule is damaged: {error!r}") from None

    def pick(self, key: Mapping[str, Any], traits: Mapping[str, Any]) -> JsonObject | None:
        """A config within the size hints, or None if the rule was fitted on no kernel of this kind.

        The caller must still check the config against Inductor's limits.
        """
        shape = described({**traits, **key})
        return clamped(self._picker.pick(shape), shape) if _kind(shape) in self._kinds else None


def _kind(members: Any) -> set[str]:
    """Kernels of one kind take the same parameters."""
    return {"x", "y", "z", "r0_", "r1_", "persistent"}.intersection(members)
