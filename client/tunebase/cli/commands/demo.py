"""`tunebase demo`."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from tunebase._model.errors import TunebaseError
from tunebase.cli.options import Format, option
from tunebase.cli.render.output import note

_EXAMPLE = "example:matmul"
_PAGES = "http://127.0.0.1:8750/"
_QUERY = "select status, count(*) as results, min(latency_ms) as best_ms from v_results group by status"


def demo(
    db: Annotated[
        str | None, option("--db", "FILE", "The SQLite file. Default: demo.db in your data folder.")
    ] = None,
) -> None:
    """Start a server, sweep a matmul, and print the winners."""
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
        note(f"Running a worker: tunebase sweep {_EXAMPLE} --url {url}")
        worker = subprocess.run(
            [sys.executable, "-m", "tunebase", "sweep", _EXAMPLE, "--url", url],
            env=os.environ | {"TUNEBASE_TOKEN": token},
            stdout=subprocess.DEVNULL,  # The winners are printed below, as the server has them.
            check=False,
        )
        if worker.returncode:
            raise TunebaseError(f"The worker ended with status {worker.returncode}.")
        print("\nThe server's winners:\n")
        with Client(url, token=token) as client:
            print_best(client.best(), Format.table)

    print("\nThe server has stopped, and the results are kept. Ask for more:\n")
    for arguments in ["best"], ["results", "--limit", "10"], ["runs"], ["sql", _QUERY]:
        print(f"  {shlex.join([*_program(), *arguments, '--db', path])}")
    print(f"\nTo see them as pages and plots, run this and open {_PAGES}\n")
    print(f"  {shlex.join([*_program(), 'serve', '--db', path])}")


def _program() -> list[str]:
    """The command that starts this installation of tunebase, which may not be on the PATH."""
    script = Path(sys.executable).with_name("tunebase")
    if shutil.which("tunebase") == str(script):
        return ["tunebase"]
    if not script.exists():
        return [sys.executable, "-m", "tunebase"]
    return [str(script.relative_to(Path.cwd()) if Path.cwd() in script.parents[1:] else script)]
