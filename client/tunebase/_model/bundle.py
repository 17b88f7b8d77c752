"""Winners as they are handed back: by `POST /v1/winners`, and in a bundle.

A bundle is JSON with a sorted line for each winner. While its checksum holds, it is as it was exported,
and a look-up reads only the lines that it needs. Any other bundle is decoded whole.
"""

import bisect
import os
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.records import Duration, JsonObject

BUNDLE_FORMAT = "tunebase-bundle"
BUNDLE_VERSION = 2

# The checksum covers all that follows this line.
_FIRST_LINE = f'{{"format":"{BUNDLE_FORMAT}","version":{BUNDLE_VERSION},"crc32":"%08x","winners":[\n'.encode()
# Other lists may follow that of the winners, if none of their lines starts like this.
_WINNER_START = b'{"kernel":'
_BLOCK_BYTES = 32 * 1024
# What a line has after its problem. Latencies and the like move with every new result, so they stay out.
_CHOICE = ("specialization", "device", "versions", "timing", "config", "confirmed", "pinned")
_REQUIRED = ("device", "config")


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


class _Block(NamedTuple):
    """Some whole lines, with the file's running checksum before and after them."""

    first_line: bytes
    offset: int
    size: int
    crc_before: int
    crc_after: int


class Bundle:
    """An open bundle of any version. Threads and forked processes may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._decoded: dict[bytes, list[Winner]] = defaultdict(list)
        self.version = BUNDLE_VERSION
        with _reading(path):
            self._file = _open_plain(path)
            weakref.finalize(self, self._file.close).atexit = False
            self._blocks = _exported_blocks(self._file)
            if self._blocks is None:
                self._file.seek(0)
                self.version, winners = _decode_whole(path, self._file.read())
                for winner in winners:
                    self._decoded[_line_start(winner.kernel, winner.kernel_hash, winner.key)].append(winner)

    def winners(self, kernel: str, kernel_hash: str | None, key: JsonObject) -> list[Winner]:
        """This key's winners, of every specialisation and environment."""
        start = _line_start(kernel, kernel_hash, key)
        if self._blocks is None:
            return list(self._decoded.get(start, []))
        first, end = (
            bisect.bisect(self._blocks, text, key=lambda block: block.first_line)
            for text in (start, start + b"\xff")
        )
        with _reading(self._path):
            return [
                msgspec.json.decode(line.removesuffix(b","), type=Winner)
                for block in self._blocks[max(first - 1, 0) : end]
                for line in self._read(block).split(b"\n")
                if line.startswith(start)
            ]

    def _read(self, block: _Block) -> bytes:
        data = os.pread(self._file.fileno(), block.size, block.offset)
        if zlib.crc32(data, block.crc_before) != block.crc_after:
            raise TunebaseError(f"The bundle {self._path} was overwritten while this process was using it.")
        return data


def encode_bundle(winners: Iterable[Winner]) -> bytes:
    """The same choices give the same bytes, in any order and whatever their evidence."""
    by_timing: dict[str, list[Winner]] = defaultdict(list)
    for each in _by_specialization(winners):
        problem = [each.kernel, each.kernel_hash, each.key, each.specialization or {}]
        by_timing[canonical_json([*problem, device_identity(each.device), each.versions])].append(each)
    lines = sorted(_line(winner) for group in by_timing.values() for winner in _least_confirmed(group))
    rest = b",\n".join(lines) + b"\n]}\n"
    return _FIRST_LINE % zlib.crc32(rest) + rest


def _least_confirmed(winners: list[Winner]) -> list[Winner]:
    """One problem's winners by several timing methods, with `confirmed` only where it decides a config.

    A job whose own method has no winner takes a pinned one, then a confirmed one, then the first by method.
    """
    ordered = sorted(winners, key=lambda each: (not each.pinned, canonical_json(each.timing)))
    chosen = min(ordered, key=lambda each: (not each.pinned, not each.confirmed))
    place = [canonical_json(each.config) for each in ordered].index(canonical_json(chosen.config))
    return [replace(each, confirmed=0 < index == place) for index, each in enumerate(ordered)]


def _by_specialization(winners: Iterable[Winner]) -> Iterator[Winner]:
    """Version 1 holds the configs of all of a Helion key's specialisations in one winner."""
    for winner in winners:
        if not winner.specializations:
            yield winner
        for digest, config in winner.specializations.items():
            yield replace(winner, specialization={"helion": digest}, config=config, specializations={})


def _members(members: dict[str, Any]) -> str:
    return ",".join(f'"{name}":{canonical_json(value)}' for name, value in members.items())


def _line_start(kernel: str, kernel_hash: str | None, key: JsonObject) -> bytes:
    return ("{" + _members({"kernel": kernel, "kernel_hash": kernel_hash, "key": key}) + ",").encode()


def _line(winner: Winner) -> bytes:
    choice = {name: value for name in _CHOICE if (value := getattr(winner, name)) or name in _REQUIRED}
    return _line_start(winner.kernel, winner.kernel_hash, winner.key) + _members(choice).encode() + b"}"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, ValueError, OSError, EOFError, RecursionError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise TunebaseError(f"Cannot read the bundle {path}: {error.strerror}.") from None
        raise TunebaseError(
            f"{path} is not a bundle ({error}). `tunebase export --to bundle` writes one."
        ) from None


def _open_plain(path: Path) -> IO[bytes]:
    """A gzipped bundle is unpacked to a file with no name, to keep it out of memory."""
    file = path.open("rb")
    if not file.peek(2).startswith(b"\x1f\x8b"):
        return file
    import gzip
    import shutil
    import tempfile

    with file, ExitStack() as on_failure:
        plain = on_failure.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(gzip.GzipFile(fileobj=file), plain)
        plain.seek(0)
        on_failure.pop_all()
    return plain


def _exported_blocks(file: IO[bytes]) -> list[_Block] | None:
    """None unless the file is just as this version exports it."""
    first_line = file.readline(_BLOCK_BYTES)
    blocks, offset, crc = [], len(first_line), 0
    while data := file.read(_BLOCK_BYTES) + file.readline():
        before, crc = crc, zlib.crc32(data, crc)
        if data.startswith(_WINNER_START):
            blocks.append(_Block(data[: data.find(b"\n")], offset, len(data), before, crc))
        offset += len(data)
    return blocks if first_line == _FIRST_LINE % crc else None


def _decode_whole(path: Path, data: bytes) -> tuple[int, list[Winner]]:
    header = msgspec.json.decode(data, type=_BundleHeader)
    if header.format != BUNDLE_FORMAT:
        raise ValueError(f"its format is {header.format[:40]!r}")
    if header.version > BUNDLE_VERSION:
        raise TunebaseError(
            f"{path} is a bundle of version {header.version}, and this release reads up to version "
            f"{BUNDLE_VERSION}. Upgrade tunebase."
        )
    return header.version, list(_by_specialization(msgspec.json.decode(data, type=_BundleBody).winners))
