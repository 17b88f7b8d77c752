"""Winners as they are handed back: by `POST /v1/winners`, and in a bundle.

A bundle is JSON with a sorted line for each winner, and then for each rule. While its checksum holds,
it is as it was exported, and a look-up reads only the lines that it needs. Any other is decoded whole.
"""

import bisect
import os
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.precedent import BundleRule, Precedent
from tunebase._model.records import Duration, JsonObject

BUNDLE_FORMAT = "tunebase-bundle"
BUNDLE_VERSION = 2

# The checksum covers all that follows this line.
_FIRST_LINE = f'{{"format":"{BUNDLE_FORMAT}","version":{BUNDLE_VERSION},"crc32":"%08x","winners":[\n'.encode()
# Other lists may follow, if none of their lines starts like these. Rules sort after winners.
_WINNER_START, _RULE_START = b'{"kernel":', b'{"rule_for":'
# A prediction reads no more than this on each side of where its own problem would be.
_NEAR_BLOCKS, _NEAR_LINES = 16, 200
_BLOCK_BYTES = 32 * 1024
# What a line has after its problem. Latencies and the like move with every new result, so they stay out.
_CHOICE = ("specialization", "device", "versions", "timing", "config", "confirmed", "pinned", "wider")
_REQUIRED = ("device", "config")
_OF_A_RULE = ("specialization", "device", "versions", "slowdowns", "barred", "fitted")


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
    # By the signature of a launch, a faster config from outside the kernel's list, checked on it.
    wider: dict[str, JsonObject] = {}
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
    rules: list[BundleRule] = []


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
        self._body = _BundleBody([])
        self.version = BUNDLE_VERSION
        with _reading(path):
            self._file = _open_plain(path)
            weakref.finalize(self, self._file.close).atexit = False
            self._blocks = _exported_blocks(self._file)
            if self._blocks is None:
                self._file.seek(0)
                self.version, self._body = _decode_whole(path, self._file.read())
                for winner in self._body.winners:
                    self._decoded[_line_start(winner.kernel, winner.kernel_hash, winner.key)].append(winner)
        self._with_wider = [each for each in self._body.winners if each.wider]

    def winners(self, kernel: str, kernel_hash: str | None, key: JsonObject) -> list[Winner]:
        """This key's winners, of every specialisation and environment."""
        start = _line_start(kernel, kernel_hash, key)
        if self._blocks is None:
            return list(self._decoded.get(start, []))
        with _reading(self._path):
            return [msgspec.json.decode(line, type=Winner) for line in self._lines(start)]

    def wider(self, kernel: str, kernel_hash: str) -> list[Winner]:
        """This revision's winners that have wider configs, of every key."""
        if self._blocks is None:
            return [
                each for each in self._with_wider if (each.kernel, each.kernel_hash) == (kernel, kernel_hash)
            ]
        start = ("{" + _members({"kernel": kernel, "kernel_hash": kernel_hash}) + ",").encode()
        with _reading(self._path):
            found = [
                msgspec.json.decode(line, type=Winner) for line in self._lines(start) if b'"wider":' in line
            ]
        return [each for each in found if each.wider]

    def rules(
        self, kernel: str, kernel_hash: str | None, key: JsonObject, kind: str | None
    ) -> list[BundleRule]:
        """Some rules of this kernel, or of all whose names start with `kind`; or else their winners."""
        if self._blocks is None:

            def is_wanted(each: BundleRule | Winner) -> bool:
                return each.kernel.startswith(kind) if kind else each.kernel == kernel

            rules = list(filter(is_wanted, self._body.rules))
            return rules or list(
                map(_as_rule, islice(filter(is_wanted, self._body.winners), 2 * _NEAR_LINES))
            )
        name = (canonical_json(kind)[:-1] if kind else canonical_json(kernel)).encode()
        own = _line_start(kernel, kernel_hash, key).removeprefix(_WINNER_START)
        with _reading(self._path):
            if lines := self._lines(_RULE_START + name, _RULE_START + own):
                return [msgspec.json.decode(line, type=BundleRule) for line in lines]
            lines = self._lines(_WINNER_START + name, _WINNER_START + own)
            return [_as_rule(msgspec.json.decode(line, type=Winner)) for line in lines]

    def _lines(self, start: bytes, near: bytes | None = None) -> list[bytes]:
        """The lines that start so: all, or those around the place of `near`."""
        blocks = self._blocks or []
        first, middle, end = (
            bisect.bisect(blocks, text, key=lambda block: block.first_line)
            for text in (start, near or start, start + b"\xff")
        )
        if near:
            first, end = max(first, middle - _NEAR_BLOCKS), min(end, middle + _NEAR_BLOCKS)
        lines = [
            line.removesuffix(b",")
            for block in blocks[max(first - 1, 0) : end]
            for line in self._read(block).split(b"\n")
            if line.startswith(start)
        ]
        if near is None:
            return lines
        place = bisect.bisect(lines, near)
        return lines[max(place - _NEAR_LINES, 0) : place + _NEAR_LINES]

    def _read(self, block: _Block) -> bytes:
        data = os.pread(self._file.fileno(), block.size, block.offset)
        if zlib.crc32(data, block.crc_before) != block.crc_after:
            raise TunebaseError(f"The bundle {self._path} was overwritten while this process was using it.")
        return data


def read_whole(path: Path) -> tuple[list[Winner], list[BundleRule]]:
    """All the winners and rules of a bundle of any version."""
    with _reading(path), _open_plain(path) as file:
        _, body = _decode_whole(path, file.read())
    return body.winners, body.rules


def encode_bundle(winners: Iterable[Winner], rules: Iterable[BundleRule] = ()) -> bytes:
    """The same choices give the same bytes, in any order and whatever their evidence."""
    by_timing: dict[str, list[Winner]] = defaultdict(list)
    for each in _by_specialization(winners):
        problem = [each.kernel, each.kernel_hash, each.key, each.specialization or {}]
        by_timing[canonical_json([*problem, device_identity(each.device), each.versions])].append(each)
    lines = sorted(_line(winner) for group in by_timing.values() for winner in _least_confirmed(group))
    rest = b",\n".join(lines)
    if rule_lines := sorted(set(map(_rule_line, rules))):
        rest += b'\n],"rules":[\n' + b",\n".join(rule_lines)
    rest += b"\n]}\n"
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


def _rule_line(rule: BundleRule) -> bytes:
    start = _line_start(rule.kernel, rule.kernel_hash, rule.key).replace(_WINNER_START, _RULE_START, 1)
    members = {name: value for name in _OF_A_RULE if (value := getattr(rule, name)) or name == "slowdowns"}
    return start + _members(members).encode() + b"}"


def _as_rule(winner: Winner) -> BundleRule:
    where = {name: getattr(winner, name) for name in Precedent.__struct_fields__}
    return BundleRule(**where, slowdowns=[(winner.config, 1.0)])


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
        start = data.find(b"{")  # A block may begin with the line that opens a list.
        if data.startswith((_WINNER_START, _RULE_START), start):
            blocks.append(_Block(data[start : data.find(b"\n", start)], offset, len(data), before, crc))
        offset += len(data)
    return blocks if first_line == _FIRST_LINE % crc else None


def _decode_whole(path: Path, data: bytes) -> tuple[int, _BundleBody]:
    header = msgspec.json.decode(data, type=_BundleHeader)
    if header.format != BUNDLE_FORMAT:
        raise ValueError(f"its format is {header.format[:40]!r}")
    if header.version > BUNDLE_VERSION:
        raise TunebaseError(
            f"{path} is a bundle of version {header.version}, and this release reads up to version "
            f"{BUNDLE_VERSION}. Upgrade tunebase."
        )
    body = msgspec.json.decode(data, type=_BundleBody)
    return header.version, replace(body, winners=list(_by_specialization(body.winners)))
