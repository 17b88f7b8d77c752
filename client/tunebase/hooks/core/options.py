"""How a job tunes: the flags of `tunebase run`, which are also the arguments of `capture()`."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from tunebase._model.errors import TunebaseError

SAVE_LIMIT_MB = 1000.0


class TuningOptions(msgspec.Struct, frozen=True, kw_only=True):
    reuse: bool = False
    bundle: str | None = None
    min_hosts: Annotated[int, msgspec.Meta(ge=1)] = 1
    budget: Annotated[int, msgspec.Meta(ge=0, le=250)] | None = None
    fast: bool = False
    wider: bool = False
    verbose: bool = False
    save_launches: str | None = None
    save_plain: tuple[str, ...] = ()  # patterns for the names of kernels that have no tuner
    save_limit_mb: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = SAVE_LIMIT_MB

    def updated(self, **given: Any) -> Self:
        """These options, with each given one that is not None."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in "bundle", "save_launches":
            if isinstance(given.get(name), str | os.PathLike):
                given[name] = str(Path(given[name]).expanduser().absolute())
        if isinstance(given.get("save_plain"), str):
            given["save_plain"] = [given["save_plain"]]
        if given.get("reuse") is False:
            given |= {"bundle": None, "min_hosts": 1, "budget": None, "wider": False}
        elif "bundle" in given:
            given = {"reuse": True, "min_hosts": 1} | given
        try:
            options = msgspec.convert(msgspec.structs.asdict(self) | given, type(self))
        except msgspec.ValidationError as error:
            raise TunebaseError(f"{str(error).replace('$.', '')}.") from None
        if options.min_hosts > 1 and options.bundle:
            raise TunebaseError(
                "--min-hosts cannot filter a bundle's winners. Give --min-hosts to `export --to bundle` "
                "instead."
            )
        if options.min_hosts > 1 and not options.reuse:
            raise TunebaseError("--min-hosts says which winners to reuse, so it needs --reuse.")
        if options.budget is not None and not options.reuse:
            raise TunebaseError(
                "--budget picks configs from the fleet's history, so it needs --reuse or --bundle."
            )
        if options.wider and not options.reuse:
            raise TunebaseError("--wider says which winners to reuse, so it needs --reuse or --bundle.")
        if options.wider and options.save_launches:
            raise TunebaseError(
                "--save-launches saves each kernel's own choice, which --wider replaces. Leave one of "
                "them out."
            )
        if given.keys() & {"save_plain", "save_limit_mb"} and not options.save_launches:
            raise TunebaseError("--save-plain and --save-limit-mb need --save-launches DIR.")
        return options
