"""Errors that the server turns into HTTP responses."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from tunebase._model.errors import TunebaseError


class BatchFault(Struct, kw_only=True):
    """One thing wrong with a batch."""

    index: Annotated[int | None, Meta(description="The result's place in the batch; null for the run.")] = (
        None
    )
    seq: int | None = None
    member: str | None = None
    message: str

    def __str__(self) -> str:
        place = "" if self.index is None else f"results[{self.index}]"
        path = ".".join(part for part in (place, self.member) if part)
        seq = "" if self.seq is None else f" (seq {self.seq})"
        return f"{path}{seq}: {self.message}" if path else self.message


class Refusal(Struct, omit_defaults=True):
    """The body of every error."""

    detail: str
    errors: list[BatchFault] = []


class HttpError(TunebaseError):
    """An error with the HTTP status and the message to answer with."""

    def __init__(
        self, status: int, detail: str, faults: Sequence[BatchFault] = (), *, parameter: str | None = None
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.parameter = parameter
        self.status = status
        self.faults = list(faults)


class InvalidBatch(HttpError):
    def __init__(self, *faults: BatchFault) -> None:
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        super().__init__(422, f"Nothing was stored. {faults[0]}{more}", faults)


class Unavailable(HttpError):
    """The database cannot answer now; the same request may work later."""

    def __init__(self, detail: str) -> None:
        super().__init__(503, detail)
