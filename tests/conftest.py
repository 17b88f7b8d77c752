import gc
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.missing import skip_except_in_ci
from support.postgres import Postgres, postgres_programs
from support.server import Server
from tunebase_server.storage.db.migrate import open_database

BACKENDS = ("sqlite", "postgres")
# Under pytest-xdist, short files at the end keep every worker busy until the last moment.
_LONGEST_FIRST = ("web", "test_docs.py", "sweep", "hooks", "server", "cli", "client")
_STARTUP_FOLDER = str(Path(__file__).parent / "support" / "startup")


def pytest_configure():
    """The tests start hundreds of processes, so each must be cheap."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    search_path = dict.fromkeys([*os.environ.get("PYTHONPATH", "").split(os.pathsep), _STARTUP_FOLDER])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    # Idle threads of OpenMP and OpenBLAS would spin, on a core that another test needs.
    os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")
    gc.set_threshold(50_000)  # This process lives long, and its garbage holds files open.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With `--dist loadgroup`, a file stays in one worker. So do all the pages, which share a browser."""
    if not hasattr(config, "workerinput"):
        return
    part = {item: next((name for name in _LONGEST_FIRST if name in _parts(item)), "") for item in items}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("web" if part[item] == "web" else "/".join(_parts(item))))
    items.sort(key=lambda item: (*_LONGEST_FIRST, "").index(part[item]))


def pytest_collection_finish():
    gc.freeze()  # The imported modules stay, and pytest collects garbage many times over.


def _parts(item):
    return item.path.relative_to(Path(__file__).parent).parts


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    for name in [name for name in os.environ if name.startswith("TUNEBASE_")]:
        del os.environ[name]


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEBASE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    if postgres_programs() is None:
        skip_except_in_ci("Postgres is not installed (no initdb)")
    with Postgres() as cluster:
        yield cluster


def _new_db(request, folder):
    if request.param == "sqlite":
        return str(folder / "results.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(params=BACKENDS)
def any_db(request, tmp_path):
    """The path or URL of a database that is still empty."""
    return _new_db(request, tmp_path)


@pytest.fixture(scope="session")
def _migrated_file(tmp_path_factory):
    """Copying a migrated database costs less than migrating a new one."""
    file = tmp_path_factory.mktemp("migrated") / "results.db"
    open_database(str(file)).close()
    return file


@pytest.fixture
def server(tmp_path, _migrated_file):
    with Server(shutil.copy(_migrated_file, tmp_path / "server.db")) as running:
        yield running


@pytest.fixture
def any_server(any_db):
    with Server(any_db) as running:
        yield running


@pytest.fixture(scope="session")
def _shared_servers():
    """pytest ends a fixture whenever its parameter changes, which would be twice in each file."""
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture(scope="session", params=BACKENDS)
def shared_server(request, tmp_path_factory, _shared_servers):
    """For tests that need no server to themselves: each keeps to kernel names and runs of its own."""
    running, stack = _shared_servers
    if request.param not in running:
        db = _new_db(request, tmp_path_factory.mktemp("shared"))
        running[request.param] = stack.enter_context(Server(db))
    return running[request.param]


@pytest.fixture(scope="session")
def real_data():
    """Logs and sweeps from real GPUs. They are not ours to ship, so REAL_DATA_DIR names their folder."""
    if not (named := os.environ.get("REAL_DATA_DIR")):
        pytest.skip("REAL_DATA_DIR is not set")
    assert Path(named).is_dir(), f"REAL_DATA_DIR is not a folder: {named}"
    return Path(named).resolve()
