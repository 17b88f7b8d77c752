"""Targets by name, for planning a sweep on a host without that GPU."""

import re

from tunebase._model.errors import TunebaseError
from tunebase.sweep.spec.spec import Target

# The most shared memory that one block may ask for, in KiB.
_CUDA_SHARED = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99}
_HIP_SHARED = dict.fromkeys(["gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1200", "gfx1201"], 64) | {
    "gfx950": 160
}


def parse_target(text: str) -> Target:
    """`max_shared_bytes` is None for an architecture that is not listed here."""
    if text == "interpreter":
        return Target("interpreter")
    if cuda := re.fullmatch(r"cuda:(?:sm_?)?(\d{2,3})", text):
        return Target("cuda", int(cuda[1]), 32, _bytes(_CUDA_SHARED.get(int(cuda[1]))))
    if hip := re.fullmatch(r"hip:(gfx[0-9a-f]{3,4})", text):
        warp_size = 64 if hip[1].startswith("gfx9") else 32
        return Target("hip", hip[1], warp_size, _bytes(_HIP_SHARED.get(hip[1])))
    raise TunebaseError(f"--target takes a name such as cuda:90, hip:gfx942 or interpreter, not {text!r}.")


def _bytes(kibibytes: int | None) -> int | None:
    return None if kibibytes is None else kibibytes * 1024
