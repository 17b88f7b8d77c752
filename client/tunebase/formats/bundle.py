"""Winners in a file that `tunebase run --bundle` reads."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from tunebase._model.bundle import Winner, encode_bundle
from tunebase.formats.exporting.selection import Selection


def write(selection: Selection, file: BinaryIO) -> None:
    file.write(encode_bundle(_winners(selection)))


def _winners(selection: Selection) -> Iterator[Winner]:
    for item in selection.winners():
        if item["device"] is None:
            selection.skip("the device is unknown")
            continue
        winner = msgspec.convert(item, Winner)
        if "helion" in winner.versions:
            for found in selection.client.winners(
                kernel=winner.kernel, kernel_hash=winner.kernel_hash, key=winner.key, device=winner.device
            ):
                if (found["versions"], found.get("timing", {})) == (winner.versions, winner.timing):
                    winner.specializations = found.get("specializations", {})
        yield winner
