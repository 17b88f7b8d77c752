"""What sets apart Helion searches that have the same shapes and dtypes."""

import re
from importlib import import_module
from typing import Any

from tunebase._model.identity import canonical_json, text_hash
from tunebase._tuners import helion

# Where a function was loaded differs from process to process, and from host to host.
_PLACE = re.compile(r' at 0x[0-9a-f]+(, file "[^"]*")?')


def specialization_of(search: Any) -> str | None:
    """A hash of the strides, constants, config space and settings that the kernel is compiled for.

    Helion's own cache key will not do: it changes with how the search is run, and with a patch level of CUDA.
    None for a plain function, or a search over several shapes.
    """
    bound, settings = search.kernel, search.settings
    kernel: Any = getattr(bound, "kernel", None)
    if not hasattr(kernel, "_base_specialization_key") or hasattr(search.args, "cases"):
        return None
    arguments = tuple(search.args)
    key = kernel._create_bound_kernel_cache_key(bound, arguments, kernel._base_specialization_key(arguments))
    of_the_code = import_module("helion.autotuner.metrics")._CODEGEN_SETTINGS
    parts = [
        _PLACE.sub("", repr((key.specialization_key, key.extra_results))),
        bound.extra_cache_key(),
        bound.config_spec.cache_fingerprint_hash(),
        {name: str(getattr(settings, name, None)) for name in of_the_code},
        helion.config(settings.autotune_config_overrides or {}),
    ]
    return text_hash(canonical_json(parts))
