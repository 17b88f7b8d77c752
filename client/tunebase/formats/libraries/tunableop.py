"""PyTorch TunableOp's results: `Validator` lines, then the winning solution of each GEMM."""

import csv
import math
import re
from collections.abc import Iterator
from functools import partial

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import Device, JsonObject, Result, Timing
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.libraries.row_order import in_any_order, seq_of
from tunebase.formats.libraries.tunableop_signatures import OP, problem_of

TUNER = "tunableop"
# The run's fact with the file's validators, as pairs of name and value.
VALIDATORS = "validators"

_OWN_LINE = re.compile(r'\s*"?(?:Validator"?([,;\t])\s*"?[A-Z_]+|\w+TunableOp_[\w:<>]+"?([,;\t])\s*"?\w+)')
_is_no_title = re.compile(r"\W*(?i:validator)\b|\W*\w+TunableOp_").match
_MOST_TITLE_LINES = 10
_TIME = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf", re.I | re.A)
# PYTORCH_TUNABLEOP_BLAS_LOG=1 ends each line with this and a description of the call.
_BLAS_LOG = "BLAS_PARAMS"


def detect(source: InputFile) -> bool:
    for text in source.head.strip().split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]:
        if own := _OWN_LINE.match(text):
            if (own[1] or own[2]) != ",":
                raise FormatError("TunableOp puts commas between cells. Import the file as PyTorch wrote it")
            if own[2] and len(_cells(text)) == 2:
                raise FormatError(
                    "it lists GEMMs that TunableOp has not tuned. Tune them with "
                    "torch.cuda.tunable.tune_gemm_in_file, and import the results"
                )
            return True
    return False


def read(source: InputFile) -> Iterator[LogEntry]:
    return in_any_order(source, TUNER, partial(_entries, searches={}))


def _entries(source: InputFile, searches: dict[str, LoggedSearch]) -> Iterator[LogEntry]:
    validators: dict[str, str] = {}
    # Empty until the first result under these validators.
    revision = ""
    for line in source.lines():
        if not line.text.strip(", \t") or line.text.lstrip().startswith(("#", "```")):
            continue
        if not validators and not revision and not _is_no_title(line.text):
            continue
        with source.guard(line):
            cells = _cells(line.text)
            if cells[0] == "Validator":
                if len(cells) != 3:
                    raise ValueError("a Validator line has a name and a value")
                if revision or cells[1] in validators:  # Another file was appended to this one.
                    validators, revision = {}, ""
                validators[cells[1]] = cells[2]
                continue
            if line.may_be_cut and len(cells) < 4:
                raise ValueError("the solution may be cut short")
            # A solution's number means something only to the exact builds that the validators name.
            revision = revision or text_hash(canonical_json(validators))[:16]
            if revision not in searches:
                searches[revision] = _search(validators, source.flags.device)
            result = _result(cells, revision)
            yield LogEntry(searches[revision], result, line.number, result.seq)


def _cells(text: str) -> list[str]:
    try:
        cells = [cell.strip() for cell in next(csv.reader([text.partition(f",{_BLAS_LOG}")[0]]), [])]
    except csv.Error as error:
        raise ValueError(str(error)) from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _search(validators: dict[str, str], given_device: str | None) -> LoggedSearch:
    return LoggedSearch(
        tuner=TUNER,
        device=_device(validators, given_device),
        versions=_versions(validators) or None,
        timing=Timing(statistic="mean"),
        facts={VALIDATORS: [list(pair) for pair in validators.items()]},
    )


def _device(validators: dict[str, str], given: str | None) -> Device | None:
    if cuda := re.fullmatch(r"(\d+)\.(\d+):(.+)", validators.get("CUDA_DEVICE", "")):
        return Device(name=cuda[3], arch=f"sm_{cuda[1]}{cuda[2]}")
    if arch := validators.get("GCN_ARCH_NAME"):
        # Several models share an architecture, so it stands for the model only if --device names none.
        return Device(name=None if given else arch.partition(":")[0], arch=arch)
    return None


def _versions(validators: dict[str, str]) -> dict[str, str | None]:
    versions: dict[str, str | None] = {}
    for validator, value in validators.items():
        name = validator.removesuffix("_VERSION").lower()
        if name == "hip" and re.fullmatch(r"\d{3,4}", value):  # 702 is 7.2
            versions.setdefault("rocm", f"{int(value[:-2])}.{int(value[-2:])}")
        elif validator.endswith("_VERSION"):
            versions["torch" if name == "pt" else name] = value
    return versions


def _result(cells: list[str], revision: str) -> Result[JsonObject]:
    if len(cells) not in (3, 4) or not OP.fullmatch(cells[0]) or not all(cells):
        raise ValueError("a result is OP,PROBLEM,SOLUTION and perhaps a time with a decimal point")
    op, signature, solution, time = [*cells, "0"][:4]
    if "." in solution and _TIME.fullmatch(solution):
        raise ValueError("a cell is missing: the time stands where the solution should")
    if not _TIME.fullmatch(time):
        raise ValueError(f"the time is not a number of milliseconds: {time[:80]!r}")
    kernel, key = problem_of(op, signature)
    # PyTorch writes 0 for a time that it was not given.
    is_timed = 0 < float(time) < math.inf
    latency_ms = float(time) if is_timed else None
    return Result(
        seq=seq_of([revision, op, signature, solution, latency_ms]),
        kernel=kernel,
        kernel_hash=revision,
        key=key,
        config={"solution": solution},
        status="ok" if is_timed else "selected",
        latency_ms=latency_ms,
    )
