"""Recognises rows that are stored already, but under another key or revision."""

from collections.abc import Iterator
from uuid import UUID

import msgspec

from tunebase._model.records import JsonObject
from tunebase.formats.importing.upload import ImportUploader

_COMPARED_MEMBERS = ("kernel", "config", "status", "latency_ms")


def _agree(stored: JsonObject, arriving: JsonObject) -> bool:
    """A fact that only one has came from a file that the other import could not read."""
    return all(stored[name] == arriving[name] for name in stored.keys() & arriving.keys())


class StoredRows:
    """Reads each run's stored results once, so call `has` in the order of `seq`."""

    def __init__(self, uploader: ImportUploader, given_key: JsonObject) -> None:
        self._uploader = uploader
        self._given_key = given_key
        self._pages: dict[UUID, Iterator[JsonObject]] = {}

    def has(self, run_id: UUID, encoded: bytes) -> bool:
        if run_id not in self._pages:
            self._pages[run_id] = self._uploader.stored("results", {"run": str(run_id)})
        row = msgspec.json.decode(encoded)
        stored = next((result for result in self._pages[run_id] if result["seq"] >= row["seq"]), None)
        return (
            stored is not None
            and all(stored[name] == row.get(name) for name in ("seq", *_COMPARED_MEMBERS))
            and _agree(stored["facts"] or {}, row.get("facts") or {})
            and all(stored["key"].get(name) == row["key"][name] for name in self._given_key)
        )
