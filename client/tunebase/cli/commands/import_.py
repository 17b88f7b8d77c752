"""`tunebase import`."""

import re
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from tunebase._display.values import counted, text
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase.cli.options import DbOption, UrlOption, option, parse_pairs
from tunebase.cli.render.output import note
from tunebase.cli.render.progress import counting
from tunebase.formats.registry import READABLE

if TYPE_CHECKING:
    from tunebase.formats.importing.upload import ImportUploader
    from tunebase.formats.io.flags import ColumnFlags
    from tunebase.formats.io.report import ImportReport

_NAMES_SHOWN = 5


def import_(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="The files, folders or globs to read. - is standard input."),
    ],
    from_: Annotated[
        str | None,
        option("--from", "FORMAT", f"The files' format: {', '.join(READABLE)}. Default: detected."),
    ] = None,
    device: Annotated[
        str | None, option("--device", "NAME", "The GPU model that the timings were made on.")
    ] = None,
    kernel: Annotated[str | None, option("--kernel", "NAME", "The kernel's name.")] = None,
    key: Annotated[
        list[str] | None, option("--key", "NAME=VALUE", "What the kernel ran on, such as M=512. Repeatable.")
    ] = None,
    model: Annotated[str | None, option("--model", "NAME", "The model that was tuned.")] = None,
    host: Annotated[str | None, option("--host", "NAME", "The host that did the tuning.")] = None,
    version: Annotated[
        list[str] | None,
        option("--version", "NAME=VERSION", "A package's version, such as triton=3.6.0. Repeatable."),
    ] = None,
    algorithm: Annotated[str | None, option("--algorithm", "NAME", "The tuner's search algorithm.")] = None,
    tuner: Annotated[str | None, option("--tuner", "NAME", "The tuner, such as triton or helion.")] = None,
    tag: Annotated[
        list[str] | None, option("--tag", "NAME=VALUE", "Label the runs with a tag. Repeatable.")
    ] = None,
    latency_column: Annotated[
        str | None,
        option(
            "--latency-column",
            "COLUMN",
            "The column of latencies in your own table. Write a nested column as a.b.",
        ),
    ] = None,
    latency_unit: Annotated[
        str | None,
        option(
            "--latency-unit",
            "UNIT",
            "That column's unit: s, ms, us or ns. Default: the end of the column's name.",
        ),
    ] = None,
    key_column: Annotated[
        list[str] | None,
        option(
            "--key-column",
            "COLUMNS",
            "The key's columns, as names or patterns with commas between. "
            "A column may hold an object. Repeatable.",
        ),
    ] = None,
    config_column: Annotated[
        list[str] | None,
        option(
            "--config-column", "COLUMNS", "The config's columns, written as for --key-column. Repeatable."
        ),
    ] = None,
    device_column: Annotated[
        str | None, option("--device-column", "COLUMN", "The column that names each row's GPU.")
    ] = None,
    kernel_column: Annotated[
        str | None, option("--kernel-column", "COLUMN", "The column that names each row's kernel.")
    ] = None,
    status_column: Annotated[
        str | None,
        option("--status-column", "COLUMN", "The column that says whether each row's config worked."),
    ] = None,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Import autotuners' logs, or tables of timings.

    Options such as --device and --kernel supply what a file does not say. The column options describe a
    table in your own layout. Importing a file again stores nothing twice.
    """
    from tunebase.formats.import_files import import_files
    from tunebase.formats.importing.upload import ImportUploader
    from tunebase.formats.io.flags import ImportFlags
    from tunebase.formats.io.report import ImportReport

    flags = ImportFlags(
        device=device,
        kernel=kernel,
        key=parse_pairs("--key", key),
        host=host,
        tuner=tuner,
        algorithm=algorithm,
        model=model,
        versions=_versions(version or []),
        tags=parse_pairs("--tag", tag),
        columns=replace(
            _columns(latency_column, latency_unit, key_column or [], config_column or []),
            device=device_column,
            kernel=kernel_column,
            status=status_column,
        ),
    )
    report = ImportReport(lambda message: note(text(message)))
    with closing(ImportUploader(resolve(url, db=db))) as uploader, counting("Importing", "rows") as advance:
        import_files(paths, from_, flags, uploader, report, advance)
    _summarise(report, uploader)
    if report.faults or uploader.failure or not report.files:
        raise typer.Exit(1)


def _versions(pairs: list[str]) -> dict[str, str]:
    """As text, since 3.10 is not 3.1."""
    versions = {}
    for pair in pairs:
        name, _, version = pair.partition("=")
        if not name or not version.lstrip("="):
            raise TunebaseError(f"--version takes NAME=VERSION, such as triton=3.6.0, not {pair!r}.")
        versions[name.lower()] = version.lstrip("=")
    return versions


def _columns(latency: str | None, unit: str | None, key: list[str], config: list[str]) -> "ColumnFlags":
    from tunebase.formats.io.flags import ColumnFlags
    from tunebase.formats.table.reading import UNITS

    if unit and not latency:
        raise TunebaseError("--latency-unit needs --latency-column.")
    if latency and not unit:
        if not (ending := re.search(r"[_ (\[]([mnuµμ]?s)[)\]]?$", latency.lower())):
            raise TunebaseError(f"Give the unit of {latency} with --latency-unit: {', '.join(UNITS)}.")
        unit = ending[1]
    if unit and (unit := re.sub("[µμ]", "u", unit.lower())) not in UNITS:
        raise TunebaseError(f"--latency-unit takes one of {', '.join(UNITS)}, not {unit!r}.")

    def split(lists: list[str]) -> tuple[str, ...]:
        return tuple(name.strip() for names in lists for name in names.split(",") if name.strip())

    return ColumnFlags(latency=latency, unit=unit, key=split(key), config=split(config))


def _some_of(names: list[str]) -> str:
    return text(", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else ""))


def _summarise(report: "ImportReport", uploader: "ImportUploader") -> None:
    if others := report.passed_over:
        note(f"Skipped {counted(len(others), 'file')} with no log in a known format: {_some_of(others)}")
    if files := list(report.without_device):
        note(
            f"No GPU is named in {counted(len(files), 'file')}, whose results cannot be compared with "
            f"those of any other file: {_some_of(files)}. To name the GPU, import again with --device NAME."
        )
    for reason, count in report.skipped.most_common():
        note(f"Skipped {counted(count, 'row')}: {text(reason)}.")
    if report.bad_rows:
        note(f"Skipped {counted(report.bad_rows, 'bad row')}: see above.")
    note(
        f"Stored {counted(report.stored, 'result')}; {report.already_there:,} already there. "
        f"Read {counted(report.runs, 'run')} from {counted(report.files, 'file')}."
    )
    if uploader.failure:
        destination = uploader.destination
        note(
            f"{uploader.failure} Kept {counted(report.spooled, 'result')} in {uploader.spool.folder}. "
            f"To deliver them: tunebase sync {'--url' if destination.url else '--db'} {destination.label}"
        )
