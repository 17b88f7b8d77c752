"""What changes a kernel's best config, though its tuner leaves it out of the key."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from tunebase._model.identity import canonical_config, canonical_json
from tunebase._model.records import JsonObject

# The tuners whose older results say enough to derive a specialisation.
TUNERS = ("triton", "helion", "inductor")
FP32 = "torch.float32"

T = TypeVar("T")


def of_arguments(key: Mapping[str, Any], arguments: Mapping[str, Any]) -> JsonObject:
    """A Triton kernel's arguments that its key lacks, with sizes rounded up to a power of two.

    A tensor is given as its shape. Fractions are left out, since a scale or a rate does not change the work.
    """
    return {
        name: _rounded(value) for name, value in arguments.items() if name not in key and not _is_float(value)
    }


def of_helion(digest: str) -> JsonObject:
    """`digest` stands for the strides, constants, config space and settings of a Helion search."""
    return {"helion": digest}


def of_run(tuner: str | None, facts: Mapping[str, Any], key: Mapping[str, Any]) -> JsonObject:
    """What the facts of a Triton or Helion run say of its specialisation."""
    if tuner == "triton" and isinstance(facts.get("arguments"), dict):
        return of_arguments(key, facts["arguments"])
    if tuner == "helion" and isinstance(facts.get("specialization"), str):
        return of_helion(facts["specialization"])
    return {}


def of_fp32_searches(
    key: Mapping[str, Any], results: Iterable[tuple[T, JsonObject, JsonObject]]
) -> Iterator[tuple[JsonObject, list[T]]]:
    """Split one Inductor run's results on a key into searches, each with its specialisation.

    A result is given as a label, its config and its facts. Only Triton choices state the precision, so the
    others take their search's. A search ends where a config comes again, or the precision changes.
    """
    search: dict[str, T] = {}
    known: JsonObject = {}
    for label, config, facts in results:
        identity, stated = canonical_config(config), _fp32_precision(key, facts | config)
        if identity in search or (stated and known and stated != known):
            yield known, list(search.values())
            search, known = {}, {}
        search[identity] = label
        known = known or stated
    yield known, list(search.values())


def serves(stored: Mapping[str, Any] | None, wanted: Mapping[str, Any] | None) -> bool:
    """Whether all that is known of a stored specialisation is true of the wanted one."""
    stored, wanted = stored or {}, wanted or {}
    return canonical_json(stored) == canonical_json({name: wanted[name] for name in stored if name in wanted})


def _fp32_precision(key: Mapping[str, Any], settings: Mapping[str, Any]) -> JsonObject:
    dtypes, allowed = key.get("dtypes"), settings.get("ALLOW_TF32")
    if not isinstance(dtypes, list) or FP32 not in dtypes[:2] or not isinstance(allowed, bool):
        return {}
    # Inductor turns TF32 off for a small matrix product whatever the setting, so there "off" tells nothing.
    sizes = [(key[name], least) for name, least in (("M", 16), ("N", 512), ("K", 512)) if name in key]
    if not allowed and not all(isinstance(size, int) and size >= least for size, least in sizes):
        return {}
    return {"fp32_precision": "tf32" if allowed else "ieee"}


def _is_float(value: Any) -> bool:
    """JSON holds a float that is not finite as its name."""
    return isinstance(value, float) or (isinstance(value, str) and value in ("NaN", "Infinity", "-Infinity"))


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value if not _is_float(item)]
    return 1 << (value - 1).bit_length() if type(value) is int and value > 1 else value
