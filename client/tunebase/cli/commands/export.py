"""`tunebase export`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, cast

import typer

from tunebase._display.values import counted
from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import OF_RESULTS, Filters, with_filters
from tunebase.cli.misses import note_misses, note_pruned
from tunebase.cli.options import DbOption, UrlOption, open_for_reading, option
from tunebase.cli.render.output import note
from tunebase.cli.render.progress import counting
from tunebase.formats.registry import WRITABLE, writer_for

if TYPE_CHECKING:
    from tunebase.formats.exporting.selection import Selection

_Writer = Callable[["Selection", BinaryIO], None]
# Each of these formats' modules also has `files(selection)`.
_FOLDER_FORMATS = ("vllm-moe", "vllm-gemm", "sglang-moe", "sglang-gemm")


@with_filters(*OF_RESULTS)
def export(
    to: Annotated[str, option("--to", "FORMAT", f"The format to write: {', '.join(WRITABLE)}.")],
    filters: Filters,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            help="The file to write, gzipped if its name ends in .gz. For an archive, vLLM or SGLang, "
            "name a folder. Default: standard output.",
        ),
    ] = None,
    min_hosts: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            help="Export as the winner the best config that was timed on at least N hosts.",
        ),
    ] = 1,
    rules: Annotated[
        bool,
        typer.Option(
            "--rules",
            help="Add the other configs' slowdowns to a bundle, so that `run --budget` can predict.",
        ),
    ] = False,
    heuristic: Annotated[
        list[Path] | None,
        option(
            "--heuristic",
            "FILE",
            "Put a rule from `heuristic --dump` into a bundle, or its picks into an inductor-table.",
        ),
    ] = None,
    kernels: Annotated[
        Path | None,
        option(
            "--kernels",
            "DIR",
            "With --heuristic, pick for the kernels of these saved launches or this Inductor cache.",
        ),
    ] = None,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Write results or winners to a file.

    Results go into tables for DuckDB, pandas and other tools. `--to archive` adds the new results to a
    folder of Parquet files. Winners go into a bundle for `tunebase run --bundle`, into Inductor's look-up
    table, or into the config files of vLLM and SGLang.
    """
    from tunebase.formats.exporting.selection import Selection

    write: _Writer = writer_for(to)
    if rules and to != "bundle":
        raise TunebaseError("--rules needs --to bundle.")
    if min_hosts > 1 and to not in ("bundle", "inductor-table", *_FOLDER_FORMATS):
        raise TunebaseError(f"--min-hosts applies to winners, but {to} holds results. Leave it out.")
    if min_hosts > 1 and filters.get("status") == ["selected"]:
        raise TunebaseError("--min-hosts cannot go with --status selected, whose winners were never timed.")
    if kernels and not (heuristic and to == "inductor-table"):
        raise TunebaseError("--kernels needs --to inductor-table and --heuristic FILE.")
    if kernels and filters:
        raise TunebaseError("--kernels takes every kernel in its folder, so filters do not apply.")
    if heuristic and min_hosts > 1 and to == "inductor-table":
        raise TunebaseError(
            "--min-hosts applies to winners, but this table holds a rule's picks. Leave it out."
        )
    if rules or heuristic:
        write = _writer_with_rules(to, rules, heuristic or [], kernels)
    if to == "parquet" and out is None and sys.stdout.isatty():
        raise TunebaseError("Parquet is not text. Name a file with --out.")
    if to == "archive":
        _update_archive(out, filters, url, db)
        return
    with open_for_reading(url, db) as client, counting("Exporting", "results") as advance:
        selection = Selection(client, filters, advance, min_hosts)
        if to in _FOLDER_FORMATS and out is not None and _names_a_folder(out):
            _write_files(to, selection, out)
        else:
            with _opened(out) as file:
                write(selection, file)
                if to != "bundle":  # An empty bundle is of use: it says that no winner is proven yet.
                    selection.refuse_if_all_skipped()
        if not (selection.count or selection.skipped):
            note_misses(client, filters)
        if selection.noun == "result" and not heuristic:
            note_pruned(client, filters)
    for line in selection.skip_notes():
        note(line)
    also = f" and {counted(len(heuristic), 'fitted rule')}" if heuristic and to == "bundle" else ""
    note(f"Exported {counted(selection.count, selection.noun)}{also}{f' to {out}' if out else ''}.")


def _update_archive(out: Path | None, filters: Filters, url: str | None, db: str | None) -> None:
    from tunebase.formats.exporting.archive import folder, update
    from tunebase.formats.exporting.selection import Selection

    if out is None or str(out) == "-":
        raise TunebaseError("An archive is a folder. Name it with --out.")
    if filters:
        raise TunebaseError("An archive holds all results. To export a part, use --to parquet.")
    with open_for_reading(url, db) as client, counting("Exporting", "results") as advance:
        if not (out / folder.STATE_FILE).exists():  # Later, it may hold what was pruned.
            note_pruned(client, filters)
        selection = Selection(client, filters, advance)
        update.write(selection, out)
    note(f"Exported {counted(selection.count, 'result')} to {out}.")


def _writer_with_rules(to: str, rules: bool, paths: list[Path], kernels: Path | None) -> _Writer:
    from tunebase.formats import bundle
    from tunebase.formats.inductor.fitted_rules import read_fitted
    from tunebase.formats.inductor.lookup_table import write_picks

    if to not in ("bundle", "inductor-table"):
        raise TunebaseError("--heuristic needs --to bundle or --to inductor-table.")
    fitted = list(map(read_fitted, paths))
    if to == "bundle":
        return partial(bundle.write, with_rules=rules, fitted=fitted)
    return partial(write_picks, rules=fitted, folder=kernels)


def _names_a_folder(path: Path) -> bool:
    return path.is_dir() or not (path.exists() or path.suffix in (".json", ".gz") or str(path) == "-")


def _write_files(to: str, selection: "Selection", folder: Path) -> None:
    for name, content in import_module(f"tunebase.formats.{WRITABLE[to]}").files(selection):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with _opened(folder / name) as file:
            file.write(content)


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    """A file takes its name only once it is whole, so a failed export leaves the old one."""
    import gzip

    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    if not path.parent.is_dir():
        raise TunebaseError(f"The folder {path.parent} does not exist.")
    if path.is_symlink() or (path.exists() and not path.is_file()):  # /dev/stdout, a named pipe
        with path.open("wb") as stream:
            yield stream
        return
    unfinished = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with gzip.open(unfinished, "wb", 4) if path.suffix == ".gz" else unfinished.open("wb") as file:
            yield cast(BinaryIO, file)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
