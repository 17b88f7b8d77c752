"""`tunebase demo`."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from tunebase._model.errors import TunebaseError
from tunebase.cli.options import Format, option
from tunebase.cli.render.output import note

_TUNEBASE = [sys.executable, "-m", "tunebase"]
_EXAMPLE = "example:matmul"
_PAGES = "http://127.0.0.1:8750/"
_QUERY = "select status, count(*) as results, min(latency_ms) as best_ms from v_results group by status"


def demo(
    db: Annotated[
        str | None,
        option("--db", "FILE", "The SQLite file for the results. Default: demo.db in your data folder."),
    ] = None,
) -> None:
    """Show tunebase at work, with or without a GPU.

    The demo starts a server on SQLite, speeds up a training script's tuning, sweeps a matmul and prints the
    winners. The results are kept.
    """
    from tunebase._api.client import Client
    from tunebase._http.destination import default_db, resolve
    from tunebase._http.local_server import local_server
    from tunebase.cli.render.best_table import print_best

    if missing := [name for name in ("fastapi", "torch", "triton") if find_spec(name) is None]:
        raise TunebaseError(
            f"The demo needs {', '.join(missing)}. In tunebase's clone, run: pip install '.[server,worker]'"
        )
    destination = resolve(db=db or Path(default_db()).with_name("demo.db"))
    if not destination.is_file:
        raise TunebaseError("The demo takes the path of a SQLite file.")
    path = destination.label

    with local_server(path) as (url, token):
        note(f"Started a server at {url}, on {path}.")
        environment = os.environ | {"TUNEBASE_URL": url, "TUNEBASE_TOKEN": token}
        _tune_a_program(environment)
        _heading("4. A sweep times every config of a kernel, and checks its output.", f"sweep {_EXAMPLE}")
        # The winners are printed below, as the server has them.
        _run([*_TUNEBASE, "sweep", _EXAMPLE], environment, stdout=subprocess.DEVNULL)
        print("\nThe server's winners:\n")
        with Client(url, token=token) as client:
            print_best(client.best(), Format.table)

    print("\nThe server has stopped, and the results are kept. Ask for more:\n")
    for arguments in ["best"], ["results", "--limit", "10"], ["runs"], ["sql", _QUERY]:
        print(f"  {shlex.join([*_program(), *arguments, '--db', path])}")
    print(f"\nTo see them as pages and plots, run this and open {_PAGES}\n")
    print(f"  {shlex.join([*_program(), 'serve', '--db', path])}")


def _tune_a_program(environment: dict[str, str]) -> None:
    from tunebase.sweep.spec.loading import examples_folder

    script = [sys.executable, str(examples_folder() / "programs" / "train.py")]
    print("\n1. A training script tunes its kernel in its first step.\n$ python train.py", flush=True)
    _run(script, environment)
    _heading(
        "2. With --fast, configs compile on all cores and are timed briefly. The server gets each timing.\n"
        "   That gain needs a GPU: on a CPU, Triton interprets the kernel and compiles nothing.",
        "run --fast -- python train.py",
    )
    _run([*_TUNEBASE, "run", "--fast", "--model", "demo", "--", *script], environment)
    _heading(
        "3. With --reuse, a later job takes the winners and times nothing.", "run --reuse -- python train.py"
    )
    _run([*_TUNEBASE, "run", "--reuse", "--model", "demo", "--", *script], environment)


def _heading(text: str, arguments: str) -> None:
    print(f"\n{text}\n$ tunebase {arguments}", flush=True)


def _run(command: list[str], environment: dict[str, str], stdout: int | None = None) -> None:
    """Each step gets an empty compiler cache, as on a new host, so that none gains from the one before."""
    with tempfile.TemporaryDirectory() as cache:
        status = subprocess.call(command, env=environment | {"TRITON_CACHE_DIR": cache}, stdout=stdout)
    if status:
        raise TunebaseError(f"This step of the demo ended with status {status}: {shlex.join(command)}")


def _program() -> list[str]:
    """The command that starts this installation of tunebase, which may not be on the PATH."""
    script = Path(sys.executable).with_name("tunebase")
    if shutil.which("tunebase") == str(script):
        return ["tunebase"]
    if not script.exists():
        return [sys.executable, "-m", "tunebase"]
    return [str(script.relative_to(Path.cwd()) if Path.cwd() in script.parents[1:] else script)]
