"""`tunebase sync`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tunebase._display.values import counted
from tunebase.cli.options import DbOption, UrlOption
from tunebase.cli.render.output import note

if TYPE_CHECKING:
    from tunebase._spool.upload import UploadCounts


def sync(
    folder: Annotated[
        Path | None, typer.Argument(help="A spool folder from another host. Default: this host's spool.")
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, help="Give up once a busy server has accepted nothing for this long."
        ),
    ] = 60,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Deliver results that are still waiting on disk.

    Results wait in a folder, the spool, for as long as their server cannot be reached.
    """
    from tunebase._http.connection import Connection
    from tunebase._http.destination import resolve
    from tunebase._http.retry import Retrier
    from tunebase._spool.folder import folders_with_segments, spool_folder, spool_root
    from tunebase._spool.sync import SyncReport, choose_folders, describe_folder, sync_folder

    destination = resolve(url, db=db)
    folders = [spool_folder(destination)] if folder is None else choose_folders(folder, destination)
    report, retrier = SyncReport(), Retrier(timeout)
    counts = report.counts
    try:
        with closing(Connection(destination)) as connection:
            for path in folders:
                sync_folder(path, connection, retrier, report)
    except BaseException:
        if counts.accepted:
            print(_summary(counts, destination.label))
        raise
    print(_summary(counts, destination.label))
    if report.in_use:
        note(f"Left {counted(report.in_use, 'file')} for running processes to deliver.")
    for other in folders_with_segments(folder or spool_root()):
        if other not in folders:
            note(f"Also waiting: {describe_folder(other)}")
    for problem in report.unreadable:
        note(f"Error: {problem}")
    if report.unreadable or counts.conflicts or counts.refused or counts.damaged:
        raise typer.Exit(1)


def _summary(counts: "UploadCounts", label: str) -> str:
    others = {
        "there already": counts.duplicates,
        "in conflict with stored results": counts.conflicts,
        "refused": counts.refused,
        "damaged": counts.damaged,
    }
    rest = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
    return f"Delivered {counted(counts.accepted, 'new result')} to {label}{rest}."
