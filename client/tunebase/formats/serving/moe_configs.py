"""vLLM's and SGLang's fused MoE config files: a winner for each token count, with no timing."""

import re
from collections.abc import Iterator

from tunebase._model.records import JsonObject
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.importing.run_ids import RunIdAssigner, head_of
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.serving.file_names import MOE_NAME
from tunebase.formats.serving.reading import (
    identified_by_version,
    maps_sizes_to_configs,
    named_layer,
    winners_of,
)

KERNEL = "fused_moe"

_FIRST_CONFIG = re.compile(r'\s*\{[^{}]*"\d+"\s*:\s*\{[^{}]*"BLOCK_SIZE_M"')


def detect(source: InputFile) -> bool:
    if MOE_NAME.match(source.name):
        return maps_sizes_to_configs(source)
    # A renamed file of any of these kinds is claimed too, so that `read` can say what it lacks.
    return "=" not in source.name and _FIRST_CONFIG.match(source.head) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    layer = named_layer(source) if MOE_NAME.match(source.name) else {}
    if not layer and not source.flags.kernel:
        raise FormatError(
            "the MoE and GEMM configs of vLLM, SGLang and LightLLM look alike, and only a file's name tells "
            "its kernel, layer and GPU. Give it back its name, or pass --kernel, --key and --device"
        )
    search = LoggedSearch(default_kernel=KERNEL)
    entries = winners_of(source, layer, search)
    if (layer and not search.versions) or _is_stored_by_rows_alone(source, layer, entries):
        yield from entries
    elif layer:
        yield from identified_by_version(entries)
    else:
        # Two renamed files may be equal, and yet for different layers.
        stand_in = source.flags.key or ({"file": source.name} if source.name else {})
        for entry in entries:
            assert entry.result is not None
            entry.result.key = stand_in | entry.result.key
        yield from identified_by_version(entries)


def _is_stored_by_rows_alone(source: InputFile, layer: JsonObject, entries: list[LogEntry]) -> bool:
    """Earlier releases left the Triton version and the flags out of a run's id. Find such a run."""
    if not entries:
        return False
    versions = entries[0].search.versions or {}
    sizes = (source.flags.key | layer).items()
    filters = {f"key.{name}": str(value) for name, value in sizes if type(value) is int}
    stored = {
        run["run_id"]: run["facts"] or {}
        for run in source.stored_runs(filters or {"kernel": str(source.flags.kernel)})
        if versions.items() <= (run["versions"] or {}).items()
    }
    head = head_of(entries[0].search, entries)
    return RunIdAssigner().identify(head, stored).stored_facts is not None
