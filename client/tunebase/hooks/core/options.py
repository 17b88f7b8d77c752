"""How a job tunes: the flags of `tunebase run`, which are also the arguments of `capture()`."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from tunebase._model.errors import TunebaseError


class TuningOptions(msgspec.Struct, frozen=True, kw_only=True):
    reuse: bool = False
    bundle: str | None = None
    min_hosts: Annotated[int, msgspec.Meta(ge=1)] = 1
    budget: Annotated[int, msgspec.Meta(ge=0, le=250)] | None = None
    fast: bool = False
    verbose: bool = False

    def updated(self, **given: Any) -> Self:
        """These options, with each given one that is not None."""
        given = {name: value for name, value in given.items() if value is not None}
        if isinstance(given.get("bundle"), str | os.PathLike):
            given["bundle"] = str(Path(given["bundle"]).expanduser().absolute())
        if given.get("reuse") is False:
            given |= {"bundle": None, "min_hosts": 1, "budget": None}
        elif "bundle" in given:
            given = {"reuse": True, "min_hosts": 1} | given
        try:
            options = msgspec.convert(msgspec.structs.asdict(self) | given, type(self))
        except msgspec.ValidationError as error:
            raise TunebaseError(f"{str(error).replace('$.', '')}.") from None
        if options.min_hosts > 1 and options.bundle:
            raise TunebaseError("A bundle is used as it is. Give --min-hosts to `export --to bundle`.")
        if options.min_hosts > 1 and not options.reuse:
            raise TunebaseError("--min-hosts says which winners to reuse, so it needs --reuse.")
        if options.budget is not None and not options.reuse:
            raise TunebaseError(
                "--budget picks configs from the fleet's history, so it needs --reuse or --bundle."
            )
        return options
