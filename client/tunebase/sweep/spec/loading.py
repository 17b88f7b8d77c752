"""Finds a spec file and the `Sweep` in it."""

import importlib.util
import linecache
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from tunebase._host.error_status import reporting_user_errors
from tunebase._model.errors import TunebaseError
from tunebase.sweep.spec.spec import Sweep

_EXAMPLE_PREFIX = "example:"


@dataclass(frozen=True)
class SpecFile:
    """The source is read once, so that a process started later in the sweep runs the same code."""

    path: Path
    name: str | None
    source: str


def examples_folder() -> Path:
    """Beside the package in a wheel, and at the root of a checkout."""
    installed = Path(__file__).parents[3] / "tunebase_examples"
    return installed if installed.is_dir() else Path(__file__).parents[4] / "examples"


def examples() -> dict[str, Path]:
    """The bundled spec files."""
    return {path.stem: path for path in sorted(examples_folder().glob("*.py"))}


def find_spec_file(argument: str) -> SpecFile:
    """Read `FILE.py`, `FILE.py:NAME` or `example:NAME`."""
    name = None
    if argument.startswith(_EXAMPLE_PREFIX):
        example = argument.removeprefix(_EXAMPLE_PREFIX)
        if example not in examples():
            raise TunebaseError(f"there is no example {example!r}; choose from {', '.join(examples())}")
        path = examples()[example]
    elif ":" in argument and not Path(argument).exists():
        file, _, name = argument.rpartition(":")
        path = Path(file)
    else:
        path = Path(argument)
    try:
        source = importlib.util.decode_source(path.read_bytes())
        compile(source, str(path), "exec", dont_inherit=True)
    except OSError as error:
        raise TunebaseError(f"cannot read the spec file {path}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise TunebaseError(f"{path} is not valid Python: {error}") from None
    return SpecFile(path.resolve(), name or None, source)


def load_sweep(spec: SpecFile) -> Sweep:
    """Run the file, as Python would run a script but for its `__name__`."""
    filename = str(spec.path)
    module = ModuleType(spec.path.stem if spec.path.stem not in sys.modules else f"{spec.path.stem}_spec")
    module.__file__ = filename
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(spec.path.parent))
    # Triton reads a kernel's source through linecache, which keeps an entry that has no time stamp.
    lines = [line + "\n" for line in spec.source.split("\n")]
    linecache.cache[filename] = (len(spec.source), None, lines, filename)
    with reporting_user_errors(f"loading {spec.path.name}"):
        exec(compile(spec.source, filename, "exec", dont_inherit=True), vars(module))
    return _choose(spec, {name: value for name, value in vars(module).items() if isinstance(value, Sweep)})


def _choose(spec: SpecFile, sweeps: dict[str, Sweep]) -> Sweep:
    if not sweeps:
        raise TunebaseError(f"{spec.path.name} defines no tunebase.Sweep at its top level")
    if spec.name in sweeps:
        return sweeps[spec.name]
    matches = {id(sweep): sweep for sweep in sweeps.values() if spec.name in (None, sweep.name)}
    if len(matches) == 1:
        return next(iter(matches.values()))
    problem = "defines several sweeps" if matches else f"has no sweep {spec.name!r}"
    choices = ", ".join(f"{spec.path.name}:{name}" for name in sweeps)
    raise TunebaseError(f"{spec.path.name} {problem}; choose from {choices}")
