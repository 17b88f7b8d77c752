"""The folder of saved launches. Reading it imports no torch, and runs none of the code that it holds.

Each launch is a subfolder, in which `launch.json` describes it and lists its other files. A subfolder gets
its name only once it is complete.
"""

import dataclasses
import json
import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject

VERSION = 1
DESCRIPTION = "launch.json"

LaunchKind = Literal["autotuned", "inductor", "plain"]


@dataclass(frozen=True, kw_only=True)
class SavedLaunch:
    path: Path
    kind: LaunchKind
    # The problem, exactly as the hook records it.
    kernel: str
    kernel_hash: str | None
    kernel_source: str | None = None
    kernel_path: str | None = None
    key: JsonObject
    specialization: JsonObject | None = None
    model: str | None = None
    configs: list[JsonObject]  # the kernel's own, after pruning
    choice: JsonObject  # the config that the program used
    constants: JsonObject = field(default_factory=dict)  # a plain kernel's constexpr arguments
    signature: str
    # `heuristic`, `size_hints`, `traits`, and `limits`: the least and greatest value of each tunable.
    inductor: JsonObject | None = None
    python: str = ""  # The code is saved as bytecode, which only this version runs.
    files: dict[str, tuple[int, int]] = field(default_factory=dict)  # each one's size and CRC-32

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())

    def read(self, name: str) -> bytearray:
        """One of the launch's files, checked."""
        size, checksum = self.files[name]
        content = bytearray(size)
        try:
            with (self.path / name).open("rb") as file:
                file.readinto(content)
        except OSError as error:
            raise _damaged(self.path, f"{name}: {error.strerror}") from None
        if zlib.crc32(content) != checksum:
            raise _damaged(self.path, f"{name} has changed")
        return content

    def description(self) -> str:
        members = {"version": VERSION} | dataclasses.asdict(self)
        del members["path"]
        return json.dumps(members, indent=1)


def read_folder(path: str | os.PathLike[str]) -> list[SavedLaunch]:
    """The launches in a folder, by name, or the one whose subfolder this is."""
    folder = Path(path).absolute()
    try:
        folders = [folder] if (folder / DESCRIPTION).exists() else launch_folders(folder)
    except OSError as error:
        raise TunebaseError(f"Cannot read {path}: {error.strerror}.") from None
    if not folders:
        raise TunebaseError(
            f"{path} holds no saved launches. To save some: tunebase run --save-launches {path} -- COMMAND"
        )
    return [read_launch(each) for each in folders]


def launch_folders(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.suffix == ".launch")


def read_launch(folder: Path) -> SavedLaunch:
    try:
        members = msgspec.convert(json.loads((folder / DESCRIPTION).read_bytes()), JsonObject)
        if (version := msgspec.convert(members.get("version"), int)) > VERSION:
            raise TunebaseError(
                f"{folder} has version {version} of the format of saved launches, and this tunebase reads "
                f"up to {VERSION}. Upgrade tunebase."
            )
        saved = msgspec.convert(members | {"path": folder}, SavedLaunch)
        for name, (size, _) in saved.files.items():
            if (found := (folder / name).stat().st_size) != size:
                raise _damaged(folder, f"{name} has {found:,} bytes of {size:,}")
    except OSError as error:
        raise _damaged(folder, f"{Path(error.filename).name}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise _damaged(folder, f"{DESCRIPTION}: {error}") from None
    return saved


def _damaged(folder: Path, fault: str) -> TunebaseError:
    return TunebaseError(f"The saved launch {folder} is damaged ({fault}). Delete it, and save it again.")
