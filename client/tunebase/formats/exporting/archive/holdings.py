"""Looks results up in the archive's files, since its state cannot tell that a file was lost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tunebase._api.table.arrow import pa  # First, for its message where pyarrow is missing.

# isort: split
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tunebase._display.values import counted
from tunebase._model.arrivals import ArrivedResult
from tunebase._model.errors import TunebaseError
from tunebase.formats.exporting.archive.files import IDENTITY, files_of_results, identities
from tunebase.formats.exporting.archive.folder import horizon_of

_ADVICE = "Restore its files, or export to a new folder."


class Holdings:
    """It takes no lock: an export replaces a file whole, and moves no result to another file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.horizon = horizon_of(path)
        self._spans = {file: span for file in files_of_results(path) if (span := _span_us(file))}

    def require(self, results: Sequence[ArrivedResult]) -> None:
        """Fail unless the files have each of these results."""
        lacking = pa.Table.from_arrays(list(map(pa.array, zip(*results, strict=True))), IDENTITY.names)
        lacking = lacking.cast(IDENTITY)
        first, last = pc.min_max(lacking["received_at"]).values()
        may_be = pc.field("run_id").isin(pc.unique(lacking["run_id"]))
        may_be &= (pc.field("received_at") >= first) & (pc.field("received_at") <= last)
        for file, (first_us, last_us) in self._spans.items():
            if lacking and first_us <= last.value and last_us >= first.value:
                with _reading(file):
                    held = identities(pq.read_table(file, columns=IDENTITY.names, filters=may_be))
                lacking = lacking.filter(pc.invert(pc.is_in(identities(lacking), held)))
        if lacking:
            raise TunebaseError(
                f"Pruning stopped, since {self._path} lacks {counted(len(lacking), 'result')} that it should "
                f"hold, such as seq {lacking['seq'][0]} of run {lacking['run_id'][0]}. Only results that it "
                f"holds were removed. {_ADVICE}"
            )


def _span_us(file: Path) -> tuple[int, int] | None:
    """The first and last time of arrival, from the file's footer. None if it has no rows."""
    with _reading(file):
        footer = pq.read_metadata(file)
        place = footer.schema.names.index("received_at")
    groups = (footer.row_group(number) for number in range(footer.num_row_groups))
    spans = [group.column(place).statistics for group in groups if group.num_rows]
    if not all(each and each.has_min_max for each in spans):
        return 0, 2**63 - 1
    return (min(each.min_raw for each in spans), max(each.max_raw for each in spans)) if spans else None


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise TunebaseError(f"The archive's file {file} cannot be read: {error} {_ADVICE}") from None
