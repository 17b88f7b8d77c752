import json
import os
import subprocess
import sys

from support.client_side import spooled_files
from support.commands import run_command
from tunebase_server.settings import load_settings


def test_the_demo_prints_winners_and_commands_that_work(tmp_path, monkeypatch):
    """.ci/check-installed runs this test on the built wheel, and names that Python in DEMO_PYTHON."""
    monkeypatch.chdir(tmp_path)
    python = os.environ.get("DEMO_PYTHON", sys.executable)
    command = [python, "-m", "tunebase", "demo", "--db", tmp_path / "my demo.db"]
    # A fleet's settings must not draw the demo's results to the fleet's server.
    env = os.environ | {"TUNEBASE_URL": "wrong"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    winners, _, advice = done.stdout.partition("Ask for more:")
    best, _results, _runs, sql, pages, serve = filter(None, advice.splitlines())
    assert pages.endswith(f"open http://127.0.0.1:{load_settings().port}/")
    assert " serve --db " in serve

    stored = json.loads(subprocess.check_output(f"{best} --format json", shell=True))
    assert {winner["kernel"] for winner in stored} == {"linear_kernel", "matmul"}
    assert winners.count("step 3: loss") == 3
    assert "reused 2 winners" in done.stderr
    assert all(winner["config_hash"][:8] in winners for winner in stored)
    assert "\nok " in subprocess.check_output(sql, shell=True, text=True)
    assert spooled_files() == []


def test_a_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    done = run_command("demo", "--db", tmp_path / "notes.txt", status=1)
    assert "did not start" in done.stderr
    assert "not a" in done.stderr
