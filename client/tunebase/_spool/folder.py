"""The spool folder of one destination."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from tunebase._http.destination import Destination, home
from tunebase._model.identity import text_hash

SEGMENT_SUFFIX = ".spool"
_LABEL_FILE = "destination.txt"


def spool_root() -> Path:
    chosen = os.environ.get("TUNEBASE_SPOOL")
    return Path(chosen).expanduser().absolute() if chosen else home() / "spool"


def folder_name(destination: Destination) -> str:
    label = destination.label
    readable = Path(label).name if destination.is_file else label.partition("://")[2]
    return f"{re.sub(r'[^A-Za-z0-9.]+', '-', readable).strip('.-')[:48]}-{text_hash(label)[:12]}"


def spool_folder(destination: Destination) -> Path:
    return spool_root() / folder_name(destination)


def make_folder(folder: Path, label: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if destination_of(folder) is None:
        (folder / _LABEL_FILE).write_text(f"{label}\n", encoding="utf-8", errors="backslashreplace")


def destination_of(folder: Path) -> str | None:
    """The destination that the folder's results were logged for, if it says."""
    try:
        return (folder / _LABEL_FILE).read_text(encoding="utf-8", errors="replace").strip() or None
    except OSError:
        return None


def segment_paths(folder: Path) -> list[Path]:
    """Oldest first. Hidden files are not ours: macOS adds them to what it copies."""
    return sorted(folder.glob(f"[!.]*{SEGMENT_SUFFIX}"))


def folders_with_segments(top: Path) -> list[Path]:
    return sorted({path.parent for path in top.rglob(f"[!.]*{SEGMENT_SUFFIX}")})


def refused_path(segment: Path) -> Path:
    return segment.parent / "refused" / f"{segment.stem}.jsonl"


def set_aside(segment: Path, entries: list[tuple[str, bytes]]) -> None:
    """Keep what cannot be delivered: each entry is a reason, and the encoded members that it is about."""
    path = refused_path(segment)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.writelines(b'{"reason":%b,%b}\n' % (json.dumps(why).encode(), what) for why, what in entries)
    sync_to_disk(path)


def sync_to_disk(path: Path) -> None:
    """Best effort: the file may be delivered and gone, and some file systems cannot sync a folder."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
