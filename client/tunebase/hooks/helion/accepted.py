"""Checks a stored config against what a Helion search could have chosen by itself.

Helion writes config values into the code that it generates, and some name files. So the config is built
anew by Helion, of numbers within its ranges and of its own choices.
"""

from typing import Any

from helion import Config
from helion.autotuner import config_fragment as fragments

from tunebase._model.identity import canonical_config, canonical_json
from tunebase._model.records import JsonObject
from tunebase._tuners import helion


def accepted_config(search: Any, values: JsonObject) -> Any:
    """The search's own config with just these values, or None."""
    try:
        config = _rebuilt(search, values)
        if canonical_config(helion.config(config.config)) != canonical_config(values):
            return None
        keep = search.settings.autotune_config_filter
        return config if keep is None or keep(config) == config else None
    except Exception:  # Helion refuses a config with errors of many kinds, assertions among them.
        return None


def _rebuilt(search: Any, values: JsonObject) -> Any:
    overrides = search.settings.autotune_config_overrides or {}
    space = search.config_spec.create_config_generation(
        overrides=overrides or None,
        advanced_controls_files=search.settings.autotune_search_acf or None,
        process_group_name=search.kernel.env.process_group_name,
    )
    flat = space.flatten(Config(**values))
    for name, (indices, _) in space._key_to_flat_indices.items():
        for index in indices if name in values else ():
            fragment = space.flat_spec[index]
            flat[index] = fragment.default() if name in overrides else _own_value(fragment, flat[index])
    return space.unflatten(flat)


def _own_value(fragment: Any, value: Any) -> Any:
    if isinstance(fragment, fragments.ListOf):
        return [_own_value(fragment.inner, item) for item in value]
    if isinstance(fragment, fragments.PermutationFragment):
        return [range(fragment.length).index(item) for item in value if value.count(item) == 1]
    if isinstance(fragment, fragments.IntegerFragment) and type(value) is int:
        return fragment.clamp(value)
    if isinstance(fragment, fragments.EnumFragment):
        choices = list(fragment.choices)
    else:
        choices = fragment.search_values() or []
    by_text = {canonical_json(helion.config({"": each})[""]): each for each in (fragment.default(), *choices)}
    # Any other value becomes the default. It passes only if Helion derives that very value from the rest.
    return by_text.get(canonical_json(helion.config({"": value})[""]), fragment.default())
