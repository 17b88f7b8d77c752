"""Winners as they are handed back: by `POST /v1/winners`, and in a bundle."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.records import Duration, JsonObject

BUNDLE_FORMAT = "tunebase-bundle"
BUNDLE_VERSION = 1


class Winner(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The winner of one problem in one environment."""

    kernel: str
    kernel_hash: str | None = None
    key: JsonObject
    device: str
    versions: dict[str, str] = {}
    timing: dict[str, str] = {}
    config: JsonObject
    latency_ms: Duration | None = None
    confirmed: bool = False
    pinned: bool = False
    specialization: JsonObject | None = None
    # In a look-up's answer: the job's candidates that have no outcome here yet, and those that are barred.
    untried: list[str] = []
    barred: list[str] = []
    # In a look-up's answer: the algorithms that have searched this problem, such as "coordinate_descent".
    algorithms: list[str] = []
    # Helion's key leaves out strides, constants and settings. This has a config for each set of those.
    specializations: dict[str, JsonObject] = {}


class _BundleHeader(msgspec.Struct):
    format: str
    version: int


class _BundleBody(msgspec.Struct):
    winners: list[Winner]


def encode_bundle(winners: Iterable[Winner]) -> bytes:
    """The same winners give the same bytes, in any order. A line for each keeps diffs readable."""
    lines = ",\n".join(sorted(map(_line, winners)))
    return f'{{"format":"{BUNDLE_FORMAT}","version":{BUNDLE_VERSION},"winners":[\n{lines}\n]}}\n'.encode()


def read_bundle(path: Path) -> list[Winner]:
    import gzip
    import zlib

    try:
        data = path.read_bytes()
    except OSError as error:
        raise TunebaseError(f"Cannot read the bundle {path}: {error.strerror}.") from None
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        header = msgspec.json.decode(data, type=_BundleHeader)
        if header.format != BUNDLE_FORMAT:
            raise ValueError(f"its format is {header.format[:40]!r}")
        if header.version > BUNDLE_VERSION:
            raise TunebaseError(
                f"{path} is a bundle of version {header.version}, and this release reads up to version "
                f"{BUNDLE_VERSION}. Upgrade tunebase."
            )
        return msgspec.json.decode(data, type=_BundleBody).winners
    except (msgspec.MsgspecError, ValueError, OSError, EOFError, RecursionError, zlib.error) as error:
        raise TunebaseError(
            f"{path} is not a bundle ({error}). `tunebase export --to bundle` writes one."
        ) from None


def _line(winner: Winner) -> str:
    members = msgspec.to_builtins(winner).items()
    return "{" + ",".join(f'"{name}":{canonical_json(value)}' for name, value in members) + "}"
