import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support.commands import error_of, output_of, tunebase
from support.ports import free_port
from support.server import TUNEBASE, query_database

TINY = [sys.executable, str(Path(__file__).parents[1] / "jobs" / "tiny_triton.py")]
# Says which signals it gets, and leaves at SIGUSR2.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
    print(number.name, flush=True)
"""


@contextmanager
def started(*arguments, through=(), **options):
    """In a process group of its own."""
    command = [*through, *TUNEBASE, "run", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True, **options
    ) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_forked_and_spawned_workers_are_recorded_with_no_thread_or_server_of_their_own(tmp_path):
    db = str(tmp_path / "results.db")
    done = tunebase("run", "--db", db, "--model", "llama", "--tag", "step=3", "--", *TINY, "family")
    assert (done.returncode, done.stdout, done.stderr) == (0, "32 1 []\n", "")
    rows = query_database(db, "SELECT key ->> 'n', count(*) FROM v_results GROUP BY 1 ORDER BY 1")
    assert rows == [(1, 3), (2, 3), (3, 3), (4, 3)]
    runs = query_database(db, "SELECT model, tags ->> 'step', count(*) FROM v_runs GROUP BY run_group")
    assert runs == [("llama", 3, 4)]


def test_each_torchrun_rank_is_recorded(fleet):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--local-addr=127.0.0.1"]
    output_of("run", "--url", fleet.url, "--model", "ranks", "--", *torchrun, *loopback, TINY[1], "rank")
    runs = fleet.items("runs", model="ranks")
    assert sorted((run["facts"]["rank"], run["results"]) for run in runs) == [(0, 3), (1, 3)]


def test_a_killed_job_keeps_its_timings_and_its_signal(fleet):
    done = tunebase("run", "--url", fleet.url, "--model", "killed", *TINY, "killed")
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, "")
    assert sorted(result["latency_ms"] for result in fleet.items("results", model="killed")) == [1, 3]


def test_results_arrive_while_the_job_runs(fleet):
    with started("--url", fleet.url, "--model", "live", *TINY, "lingering", stdin=subprocess.PIPE) as job:
        wait_until(lambda: len(fleet.items("results", model="live")) == 3)
        assert job.communicate()[0] == "32\n"


def test_a_traceback_reads_as_it_does_without_us(fleet, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")  # As for most users, there is no other sitecustomize.
    alone = subprocess.run([*TINY, "raising"], capture_output=True, text=True)
    done = tunebase("run", "--url", fleet.url, "--model", "raising", *TINY, "raising")
    assert "ZeroDivisionError" in alone.stderr
    assert (done.returncode, done.stderr) == (alone.returncode, alone.stderr)
    assert {result["status"] for result in fleet.items("results", model="raising")} == {"ok", "runtime_error"}


def test_results_that_a_server_does_not_take_are_kept(fleet):
    wrong_url = f"{fleet.url}/nowhere"
    done = tunebase("run", "--url", wrong_url, *TINY, "lingering", stdin="")
    assert (done.returncode, done.stdout) == (0, "32\n")
    assert f"tunebase sync --url {wrong_url}" in done.stderr
    assert len(list(Path(os.environ["TUNEBASE_HOME"]).rglob("*.spool"))) == 1


def test_streams_arguments_and_exit_code_pass_through(tmp_path):
    script = 'cat; echo "$@"; echo noise >&2; exit 7'
    done = tunebase(
        "run", "--db", tmp_path / "unused.db", "sh", "-c", script, "-", "--db", "--help", stdin="in\n"
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, "in\n--db --help\n", "noise\n")
    assert not (tmp_path / "unused.db").exists()


def test_a_signal_arrives_once_whether_it_is_for_us_or_the_group():
    with started(sys.executable, "-c", LISTENER) as job:
        job.stdout.readline()
        for send in os.kill, os.killpg, os.kill:
            send(job.pid, signal.SIGTERM)
            assert job.stdout.readline() == "SIGTERM\n"
            job.send_signal(signal.SIGINT)  # A repeated SIGTERM would show up instead of, or after, these.
            assert job.stdout.readline() == "SIGINT\n"
            job.send_signal(signal.SIGINT)
            assert job.stdout.readline() == "SIGINT\n"
        job.send_signal(signal.SIGUSR2)
        assert (job.stdout.read(), job.wait()) == ("", 0)


def test_the_command_has_the_terminal_and_gets_ctrl_c_once():
    keyboard, terminal = pty.openpty()
    take_terminal = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY)
os.execv(sys.argv[1], sys.argv[1:])
"""
    with started(
        sys.executable, "-c", LISTENER, through=[sys.executable, "-c", take_terminal], stdin=terminal
    ) as job:
        assert job.stdout.readline().split()[1] == "True"
        os.write(keyboard, b"\x03")
        assert job.stdout.readline() == "SIGINT\n"
        job.send_signal(signal.SIGUSR2)
        assert (job.stdout.read(), job.wait()) == ("", 0)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can pass SIGKILL on")
def test_killing_us_kills_the_command():
    with started(sys.executable, "-c", LISTENER) as job:
        command = psutil.Process(int(job.stdout.readline().split()[0]))
        job.kill()
        with suppress(psutil.NoSuchProcess):
            wait_until(lambda: command.status() == psutil.STATUS_ZOMBIE)


def test_an_idle_python_loads_little_and_keeps_its_own_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'mine'")
    script = "import sys, sitecustomize; print(sitecustomize.MARK, sys.path); print(*sys.modules)"
    variables = {"PYTHONPATH": str(tmp_path)}
    alone = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables, text=True)
    captured = output_of("run", sys.executable, "-c", script, env=variables)
    assert captured.splitlines()[0] == alone.splitlines()[0]
    added = {name.partition(".")[0] for name in set(captured.split()) - set(alone.split())}
    assert added - sys.stdlib_module_names == {"tunebase"}


def test_a_python_without_tunebase_is_unharmed(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    script = "import importlib.util; print(importlib.util.find_spec('tunebase'))"
    done = tunebase("run", tmp_path / "bare/bin/python", "-c", script, env={"PYTHONPATH": ""})
    assert (done.returncode, done.stdout, done.stderr) == (0, "None\n", "")


def test_bad_input_is_refused_before_the_command_runs(tmp_path):
    missing = tunebase("run", "no-such-command")
    assert (missing.returncode, missing.stderr.split(":")[1]) == (127, " Cannot run no-such-command")
    assert "there is no folder" in error_of("run", "--db", tmp_path / "no/x.db", "touch", tmp_path / "ran")
    assert not (tmp_path / "ran").exists()


def test_capture_in_code_reaches_workers_and_delivers_at_exit(tmp_path):
    db = str(tmp_path / "results.db")
    done = subprocess.run([*TINY, "capturing-family", db], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "32 1 []\n", "")
    assert query_database(db, "SELECT model, count(*), sum(results) FROM v_runs") == [("in code", 4, 12)]
