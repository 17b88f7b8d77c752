"""The rules of identity as revision 0002 applies them. The program's own may change, but these never do."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

JsonObject = dict[str, Any]

FP32 = "torch.float32"

_USUAL_COMPILERS = ("triton", "torch", "cuda", "rocm", "helion")
_NO_COMPILER = re.compile(
    r".*driver.*|python|tunebase|(triton.)?dejavu|kernel.?tuner|optuna|ray"
    r"|numpy|scipy|pandas|transformers|diffusers|accelerate|torchvision|torchaudio"
)


def json_text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def problem_digest(key_digest: str, specialization: JsonObject) -> str:
    return _hash(key_digest + _hash(_canonical(specialization)))


def terms(key: JsonObject, specialization: JsonObject) -> Iterator[int]:
    for prefix, members in ("", key), ("specialization", specialization):
        for name, value in members.items():
            digest = _hash(f"{prefix}\n{_canonical({name: value})[1:-1]}\n")
            yield int.from_bytes(bytes.fromhex(digest[:16]), signed=True)


def of_run(tuner: str, facts: JsonObject, key: JsonObject) -> JsonObject:
    """What the facts of a Triton or Helion run say of its specialisation."""
    if tuner == "triton" and isinstance(arguments := facts.get("arguments"), dict):
        return {
            name: _rounded(each)
            for name, each in arguments.items()
            if name not in key and not _is_float(each)
        }
    if tuner == "helion" and isinstance(facts.get("specialization"), str):
        return {"helion": facts["specialization"]}
    return {}


def of_fp32_searches(
    key: JsonObject, results: Iterable[tuple[int, int, JsonObject]]
) -> Iterator[tuple[JsonObject, int, int]]:
    """Each search among one Inductor run's results on a key: its specialisation, first seq and last seq.

    A result is given as its seq, its config's id, and its facts together with its config.
    """
    search: dict[int, int] = {}
    known: JsonObject = {}
    for seq, config_id, settings in results:
        stated = _fp32_precision(key, settings)
        if config_id in search or (stated and known and stated != known):
            yield known, min(search.values()), max(search.values())
            search, known = {}, {}
        search[config_id] = seq
        known = known or stated
    if search:
        yield known, min(search.values()), max(search.values())


def environment(
    name: str, arch: str | None, scope: str | None, given: JsonObject, timing: JsonObject
) -> JsonObject:
    """A row of `environments`. An unknown device has no name, and a `scope` instead."""
    arch = (arch or "").partition(":")[0].strip()
    device = f"{name} ({arch})" if name and arch and not re.search(r"\d", name) else name
    identity = re.sub(r"[\s_]+", "", device).casefold()
    given = {package.lower(): version for package, version in given.items() if version}
    packages = [*_USUAL_COMPILERS, *sorted(each for each in given if not _NO_COMPILER.fullmatch(each))]
    versions = {package: _release(package, given[package]) for package in packages if package in given}
    parts = [f"unknown device {scope[:8]}…{scope[-4:]}" if scope else device]
    parts += [f"{package} {version}" for package, version in versions.items()]
    parts += ["/".join(timing.values())] if timing else []
    return {
        "digest": _hash(_canonical([identity, scope, versions, timing])),
        "label": ", ".join(parts),
        "device": device or None,
        "device_identity": identity or None,
        "versions": json_text(versions),
        "timing": json_text(timing),
    }


def scope_of(origin: str | None, uuid: str) -> str:
    return _hash(origin) if origin else uuid


def _fp32_precision(key: JsonObject, settings: JsonObject) -> JsonObject:
    dtypes, allowed = key.get("dtypes"), settings.get("ALLOW_TF32")
    if not isinstance(dtypes, list) or FP32 not in dtypes[:2] or not isinstance(allowed, bool):
        return {}
    sizes = [(key[name], least) for name, least in (("M", 16), ("N", 512), ("K", 512)) if name in key]
    if not allowed and not all(isinstance(size, int) and size >= least for size, least in sizes):
        return {}
    return {"fp32_precision": "tf32" if allowed else "ieee"}


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or value in ("NaN", "Infinity", "-Infinity")


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(item) for item in value if not _is_float(item)]
    return 1 << (value - 1).bit_length() if type(value) is int and value > 1 else value


def _release(compiler: str, version: str) -> str:
    young = None if compiler in _USUAL_COMPILERS else re.match(r"\s*v?(0\.\d+\.\d+)", version)
    match = young or re.match(r"\s*v?(\d+\.\d+)", version)
    return match[1] if match else version.strip()


def _normalised(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {name: _normalised(member) for name, member in value.items()}
    return [_normalised(item) for item in value] if isinstance(value, list) else value


def _canonical(value: Any) -> str:
    return json.dumps(_normalised(value), sort_keys=True, separators=(",", ":"))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
