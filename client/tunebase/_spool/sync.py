"""Delivers a spool folder in the foreground."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from tunebase._http.connection import Connection, RequestError, UnreachableError
from tunebase._http.destination import Destination
from tunebase._model.errors import TunebaseError
from tunebase._spool.folder import bound_for, folders_with_segments, segment_paths
from tunebase._spool.lines import NewerSpoolError
from tunebase._spool.segment import Segment
from tunebase._spool.upload import Delivery, Tally, backoff_s, demanded_wait_s


@dataclass
class SyncReport:
    tally: Tally = field(default_factory=Tally)
    in_use: int = 0
    unreadable: list[str] = field(default_factory=list)


def choose_folders(top: Path, destination: Destination) -> list[Path]:
    """The spool folders under `top` to deliver, never mixing those of different destinations."""
    if not top.is_dir():
        raise TunebaseError(f"{top} is not a folder.")
    folders = folders_with_segments(top)
    if matching := [folder for folder in folders if bound_for(folder) == destination.label]:
        return matching
    listing = "".join(f"\n  {describe_folder(folder)}" for folder in folders)
    if folders and destination.is_default:
        raise TunebaseError(f"Say where these results should go, with --url or --db:{listing}")
    if len({bound_for(folder) for folder in folders}) > 1:
        raise TunebaseError(f"These were logged for different destinations. Name one folder:{listing}")
    return folders


def describe_folder(folder: Path) -> str:
    return f"{folder} (for {bound_for(folder) or 'an unknown destination'})"


def sync_folder(folder: Path, connection: Connection, patience_s: float, report: SyncReport) -> None:
    """Raises once the server has taken nothing for `patience_s`. `report` counts what went before that."""
    for path in segment_paths(folder):
        segment = Segment(path)
        try:
            if segment.claim(is_finished=True):
                delivery = Delivery(segment, connection, report.tally)
                while not _step_with_retries(delivery, patience_s, was_reached=report.tally != Tally()):
                    pass
            elif path.exists():
                report.in_use += 1
        except (NewerSpoolError, OSError) as error:
            report.unreadable.append(f"{path} stays in the spool: {error}.")
        finally:
            segment.release()


def _step_with_retries(delivery: Delivery, patience_s: float, *, was_reached: bool) -> bool:
    deadline = time.monotonic() + patience_s
    failures = 0
    while True:
        try:
            return delivery.step()
        except RequestError as error:
            # A server that was never there is more likely a wrong URL than a restart.
            was_reached |= not isinstance(error, UnreachableError)
            failures += 1
            delay = max(backoff_s(failures), demanded_wait_s(error))
            if not (was_reached and error.is_transient) or time.monotonic() + delay > deadline:
                raise TunebaseError(f"{error} What was not delivered stays in the spool.") from error
            time.sleep(delay)
