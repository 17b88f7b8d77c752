"""Delivers a spool folder in the foreground."""

from dataclasses import dataclass, field
from pathlib import Path

from tunebase._http.connection import Connection, RequestError
from tunebase._http.destination import Destination
from tunebase._http.retry import Retrier
from tunebase._model.errors import TunebaseError
from tunebase._spool.folder import destination_of, folders_with_segments, segment_paths
from tunebase._spool.lines import NewerSpoolError
from tunebase._spool.segment import Segment
from tunebase._spool.upload import SegmentUpload, UploadCounts


@dataclass
class SyncReport:
    counts: UploadCounts = field(default_factory=UploadCounts)
    in_use: int = 0
    unreadable: list[str] = field(default_factory=list)


def choose_folders(top: Path, destination: Destination) -> list[Path]:
    """The spool folders under `top` to deliver, never mixing those of different destinations."""
    if not top.is_dir():
        raise TunebaseError(f"{top} is not a folder.")
    folders = folders_with_segments(top)
    if matching := [folder for folder in folders if destination_of(folder) == destination.label]:
        return matching
    listing = "".join(f"\n  {describe_folder(folder)}" for folder in folders)
    if folders and destination.is_default:
        raise TunebaseError(f"Say where these results should go, with --url or --db:{listing}")
    if len({destination_of(folder) for folder in folders}) > 1:
        raise TunebaseError(f"These were logged for different destinations. Name one folder:{listing}")
    return folders


def describe_folder(folder: Path) -> str:
    return f"{folder} (for {destination_of(folder) or 'an unknown destination'})"


def sync_folder(folder: Path, connection: Connection, retrier: Retrier, report: SyncReport) -> None:
    """Raises when `retrier` gives up. `report` counts what was uploaded before that."""
    for path in segment_paths(folder):
        segment = Segment(path)
        try:
            if segment.claim(is_finished=True):
                upload = SegmentUpload(segment, connection, report.counts)
                while not retrier.call(upload.step):
                    pass
            elif path.exists():
                report.in_use += 1
        except RequestError as error:
            raise TunebaseError(f"{error} What was not delivered stays in the spool.") from error
        except (NewerSpoolError, OSError) as error:
            report.unreadable.append(f"{path} stays in the spool: {error}.")
        finally:
            segment.release()
