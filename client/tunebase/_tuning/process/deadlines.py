"""How long a worker process may take over each phase of its work."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["setup", "compile", "run"]
_MIN_SETUP_S = 600.0


@dataclass(frozen=True)
class Deadlines:
    compile_s: float = 300.0
    run_s: float = 60.0

    def seconds(self, phase: Phase) -> float:
        """Imports and inputs do not depend on the config, so a short limit does not apply to them."""
        if phase == "setup":
            return max(_MIN_SETUP_S, self.compile_s, self.run_s)
        return self.compile_s if phase == "compile" else self.run_s


@dataclass(frozen=True)
class PhaseStarted:
    """A worker's message that starts a deadline, and names the candidate at fault if the worker then dies."""

    phase: Phase
    candidate: int | None = None
    extra_s: float = 0.0  # added to the deadline of a step of many calls
