"""The stored form of kernels, keys, configs and environments, with the digests that identify them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from tunebase._model.identity import (
    canonical_json,
    config_hash,
    counts_as_absent,
    device_identity,
    environment_device,
    environment_versions,
    text_hash,
)
from tunebase._model.records import JsonObject, Run, Timing

_LARGEST_CACHED_BYTES = 2048

_decode_object = msgspec.json.Decoder(JsonObject).decode


class StoredKey(NamedTuple):
    """A key or a specialisation."""

    digest: str
    text: str


class StoredConfig(NamedTuple):
    digest: str
    text: str
    members: str


class StoredEnvironment(NamedTuple):
    digest: str
    label: str
    device: str | None
    device_identity: str | None
    versions: str
    timing: str


def json_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def member_line(name: str, value: Any) -> str:
    """One member in canonical form. JSON has no raw line break, so searching for this is exact."""
    return f"\n{canonical_json({name: value})[1:-1]}\n"


def member_lines(members: Mapping[str, Any]) -> str:
    return "".join(member_line(name, value) for name, value in members.items())


def key_term(name: str, value: Any) -> int:
    return _term(member_line(name, value))


def specialization_term(name: str, value: Any) -> int:
    return _term("specialization" + member_line(name, value))


def _term(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text_hash(text)[:16]), signed=True)


def kernel_digest(name: str, revision: str | None) -> str:
    return text_hash(canonical_json([name, revision]))


def problem_digest(of_kernel: str, key: StoredKey, specialization: StoredKey | None = None) -> str:
    """With no specialisation, this is also the `key_digest` of all that key's problems."""
    of_key = text_hash(of_kernel + key.digest)
    return text_hash(of_key + specialization.digest) if specialization else of_key


def _read_key(raw: bytes) -> StoredKey:
    key = _decode_object(raw)
    return StoredKey(text_hash(canonical_json(key)), json_text(key))


def _read_config(raw: bytes) -> StoredConfig:
    config = _decode_object(raw)
    present = {name: value for name, value in config.items() if not counts_as_absent(name, value)}
    return StoredConfig(config_hash(present), json_text(config), member_lines(present))


_cached_key = lru_cache(maxsize=4096)(_read_key)
_cached_config = lru_cache(maxsize=8192)(_read_config)


def read_key(raw: bytes) -> StoredKey:
    return (_cached_key if len(raw) <= _LARGEST_CACHED_BYTES else _read_key)(raw)


def read_specialization(raw: bytes) -> StoredKey | None:
    """An empty specialisation is an unknown one."""
    return None if raw in (b"null", b"{}") else read_key(raw)


def read_config(raw: bytes) -> StoredConfig:
    return (_cached_config if len(raw) <= _LARGEST_CACHED_BYTES else _read_config)(raw)


def read_configs(raws: Sequence[bytes]) -> list[StoredConfig]:
    all_short = max(map(len, raws), default=0) <= _LARGEST_CACHED_BYTES
    return list(map(_cached_config if all_short else read_config, raws))


def environment_of(run: Run) -> StoredEnvironment:
    """The GPU model, the versions that change generated code, and the timing method."""
    versions = environment_versions(run.versions or {})
    timing = msgspec.to_builtins(run.timing or Timing())
    device = environment_device((run.device.name or "").strip(), run.device.arch) if run.device else ""
    identity = device_identity(device)
    # Two unknown devices may be any two GPUs, so each is kept to its own file or run.
    scope = None if identity else text_hash(run.origin) if run.origin else str(run.id)
    parts = [f"unknown device {scope[:8]}…{scope[-4:]}" if scope else device]
    parts += [f"{name} {version}" for name, version in versions.items()]
    parts += ["/".join(timing.values())] if timing else []
    return StoredEnvironment(
        digest=text_hash(canonical_json([identity, scope, versions, timing])),
        label=", ".join(parts),
        device=None if scope else device,
        device_identity=identity or None,
        versions=json_text(versions),
        timing=json_text(timing),
    )
