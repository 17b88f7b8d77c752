"""What Helion's `.meta.jsonl` and search-space reports add to the trials of a search."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject
from tunebase._tuners import helion
from tunebase._tuners.helion_space import search_space
from tunebase.formats.helion.rows import HEAD_TRIALS, FirstTrials, HelionProblem
from tunebase.formats.importing.entries import LoggedSearch
from tunebase.formats.io.source import ROW_FAULTS, InputFile
from tunebase.formats.io.text import FormatError

CSV, META, TRACE = ".csv", ".meta.jsonl", ".trace.jsonl"

_ANY_H100 = "NVIDIA H100"
# Many searches begin with the same few default configs.
_LEAST_CONFIGS_TO_MATCH = 8
_SIZE = re.compile(r"torch\.Size\((\[[\d, ]*\])\)")


@dataclass
class HelionFiles:
    """The search-space reports that one command imports, and the files it has read, by `file_id`."""

    reports: dict[str, InputFile] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)


class MetaLine(NamedTuple):
    run_id: str
    problem: HelionProblem
    hardware: str | None
    first_config_ids: frozenset[str]
    report: tuple[str, JsonObject] | None


def helion_files(source: InputFile) -> HelionFiles:
    files: HelionFiles = source.memo.setdefault("helion", HelionFiles())
    return files


def file_id(source: InputFile) -> str:
    return str(source.path.resolve()) if source.path else source.label


def side_file(source: InputFile, suffix: str) -> InputFile | None:
    base = re.sub(r"(\.meta|\.trace)?\.\w+$", "", source.name, flags=re.IGNORECASE)
    return source.beside(base + suffix)


def is_report(source: InputFile) -> bool:
    return source.head.lstrip().startswith("{") and '"total_search_space_size":' in source.head


def set_hardware(search: LoggedSearch, hardware: str | None, source: InputFile) -> None:
    """Helion calls every H100 the same, so `--device` may say which one it was."""
    given = device_identity(source.flags.device or "")
    if not (hardware == _ANY_H100 and "h100" in given):
        search.device = helion.device(hardware)


def add_report(search: LoggedSearch, report: JsonObject) -> None:
    search.search_space = search_space(report)
    search.algorithm = search.algorithm or report.get("search_algorithm") or None
    kept = ("kernel_name", "specialization_key", "outcome", "error_type", "elapsed_seconds")
    search.facts = (search.facts or {}) | {name: report[name] for name in kept if report.get(name)}


class HelionSideFiles:
    """The meta lines and search-space reports that belong to one CSV or trace."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._reports: dict[str, dict[str, JsonObject]] = {}

    def describe(self, run_id: str | None, search: LoggedSearch, head: FirstTrials) -> HelionProblem:
        """Fill in the search, and name its problem. A rerun has the `run_id` of its first run."""
        if not run_id:
            return HelionProblem("", {})
        search.facts = {"helion_run_id": run_id}
        if not (metas := self._metas.get(run_id)):
            # The id is a hash of the source, shapes and GPU, so it stands in for what is not known.
            search.default_kernel = f"unnamed-{run_id[:12]}"
            if not self._source.flags.kernel:
                self._source.report.note(
                    f"{self._source.label}: a search has no line in a {META} file, so it is stored as an "
                    "unnamed kernel with no shapes. With HELION_AUTOTUNE_LOG_DETAILS=1, Helion writes "
                    "that line when the search ends. Import the log again then. The import prints the "
                    "`tunebase db delete-run` command that you need to store the search under its real name."
                )
            return HelionProblem("", {} if self._source.flags.key else {"helion_run_id": run_id[:12]})
        set_hardware(search, metas[0].hardware, self._source)
        # A rerun replaces the report.
        for meta in [meta for meta in metas if meta.report][-1:]:
            if meta.report and head.config_ids <= meta.first_config_ids:
                place, report = meta.report
                add_report(search, report)
                helion_files(self._source).done.add(place)
        return metas[0].problem

    def run_id_by_configs(self, head: FirstTrials) -> str | None:
        """For a trace whose CSV is gone: the one search that began with these configs."""
        found = {
            meta.run_id
            for metas in self._metas.values()
            for meta in metas
            if head.config_ids <= meta.first_config_ids
            and len(head.config_ids) >= min(_LEAST_CONFIGS_TO_MATCH, len(meta.first_config_ids))
        }
        return found.pop() if len(found) == 1 else None

    @cached_property
    def _metas(self) -> dict[str, list[MetaLine]]:
        metas: dict[str, list[MetaLine]] = {}
        if (file := side_file(self._source, META)) is None:
            return metas
        done = helion_files(file).done
        file = file.quietly() if file_id(file) in done else file
        done.add(file_id(file))
        for item in file.json_lines():
            with file.guard(item):
                meta = self._meta(item.value)
                metas.setdefault(meta.run_id, []).append(meta)
        return metas

    def _meta(self, line: JsonObject) -> MetaLine:
        text = line.get("kernel_source") or None
        problem = HelionProblem(
            line["kernel_name"].strip(),
            helion.key(line["input_shapes"], line.get("dtypes")),
            helion.revision_hash(text),
            text if text and len(text.encode(errors="replace")) <= MAX_SOURCE_BYTES else None,
        )
        reports = self._reports_of(problem.kernel).items()
        report = next((found for found in reports if _reports_on(found[1], line, problem)), None)
        first_ids = frozenset(islice(line.get("configs") or (), 8 * HEAD_TRIALS))
        return MetaLine(line["run_id"].lower(), problem, line.get("hardware"), first_ids, report)

    def _reports_of(self, kernel: str) -> dict[str, JsonObject]:
        if kernel not in self._reports:
            self._reports[kernel] = {}
            for file in self._report_files(kernel):
                with suppress(FormatError, OSError, *ROW_FAULTS):  # Importing the file itself says why.
                    if is_report(file) and (report := file.document())["kernel_name"] == kernel:
                        search_space(report)
                        self._reports[kernel][file_id(file)] = report
        return self._reports[kernel]

    def _report_files(self, kernel: str) -> Iterator[InputFile]:
        """The possible reports: those that this command imports, and those beside the log."""
        yield from helion_files(self._source).reports.values()
        if self._source.path and kernel.isidentifier():
            for path in sorted(self._source.path.parent.glob(f"*.{glob.escape(kernel)}.*json*")):
                if file := self._source.beside(path.name):
                    yield file.quietly()


def _reports_on(report: JsonObject, meta: JsonObject, problem: HelionProblem) -> bool:
    """Whether the report is of this search. It has no id, so the GPU, shapes and configs must match."""
    shapes = [helion.literal_or_text(size) for size in _SIZE.findall(report.get("specialization_key") or "")]
    if report.get("hardware") not in (None, meta.get("hardware")):
        return False
    if shapes and not all(shape in shapes for shape in problem.key.get("input_shapes", ())):
        return False
    configs = meta.get("configs") or {}
    tried = {canonical_json(config.get("block_sizes")) for config in configs.values()}
    observed = set(map(canonical_json, search_space(report)["observed"].get("block_sizes", ())))
    return report.get("configs_tested") == len(configs) or tried == observed
