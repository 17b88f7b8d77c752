"""What the processes of a job have spooled, and nobody is delivering."""

from pathlib import Path

from tunebase._spool.folder import segment_paths
from tunebase._spool.segment import Segment


def has_leftovers(folder: Path) -> bool:
    for path in segment_paths(folder):
        segment = Segment(path)
        try:
            if not segment.may_be_written_elsewhere() and segment.claim():
                return True
        except OSError:  # Another user's, perhaps.
            continue
        finally:
            segment.release()
    return False
