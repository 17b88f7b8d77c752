"""The source files of a kernel that is not written in Triton."""

import glob
from collections.abc import Iterable
from pathlib import Path

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import text_hash


class SourceFiles:
    """The files that some paths and glob patterns name. Relative ones start at `folder`."""

    def __init__(self, patterns: Iterable[str], folder: Path) -> None:
        self.folder = folder
        self.paths = list(dict.fromkeys(path for pattern in patterns for path in self._matches(pattern)))
        self._stamps: list[tuple[int, int, int]] | None = None
        self._text = ""

    def text(self) -> str:
        """All the files as they are now, each under its name. Neither order nor the folder's place counts."""
        try:
            stamps = [(each.st_ino, each.st_ctime_ns, each.st_size) for each in map(Path.stat, self.paths)]
            if stamps != self._stamps:
                self._text, self._stamps = "\n".join(sorted(map(self._section, self.paths))), stamps
        except OSError as error:
            raise TunebaseError(f"cannot read the source file {error.filename}: {error.strerror}") from None
        return self._text

    def digest(self) -> str:
        return text_hash(self.text())

    def _matches(self, pattern: str) -> list[Path]:
        is_literal = (self.folder / pattern).is_file()
        names = [pattern] if is_literal else sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))  # noqa: PTH207
        files = [path for name in names if (path := self.folder / name).is_file()]
        if not files:
            hint = f"; for a folder's files write {pattern.rstrip('/') + '/**'!r}" if names else ""
            raise TunebaseError(f"sources names {pattern!r}, which matches no file in {self.folder}{hint}")
        return files

    def _section(self, path: Path) -> str:
        name = path.relative_to(self.folder) if path.is_relative_to(self.folder) else path.name
        return f"// ==> {name} <==\n{path.read_bytes().decode(errors='backslashreplace')}"
