"""Winners in a file that `tunebase run --bundle` reads."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from tunebase._model.bundle import Winner, encode_bundle
from tunebase.formats.exporting.selection import Selection


def write(selection: Selection, file: BinaryIO) -> None:
    file.write(encode_bundle(_winners(selection)))


def _winners(selection: Selection) -> Iterator[Winner]:
    for item in selection.winners(servable=True):
        if item["device"] is None:
            selection.skip("the device is unknown")
        else:
            yield msgspec.convert(item, Winner)
