"""The package as a whole."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

FORK_AMID_FIRST_USE = """
import multiprocessing, sys, threading, time
import tunebase
import logging  # Its fork handler must not come before ours.

is_halfway = threading.Event()

def linger(event, arguments):
    if event == "import" and arguments[0].startswith("msgspec.") and not is_halfway.is_set():
        is_halfway.set()
        time.sleep(0.2)

sys.addaudithook(linger)
threading.Thread(target=lambda: tunebase.Recorder).start()
is_halfway.wait()
child = multiprocessing.get_context("fork").Process(target=lambda: tunebase.Recorder, daemon=True)
child.start()
child.join(20)
print(child.exitcode)
"""


def test_a_fork_while_another_thread_first_uses_a_name_does_not_hang():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORK_AMID_FIRST_USE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("0\n", "")


def test_nothing_says_to_install_the_project_by_name():
    """It is not on PyPI, where the name may be anyone's."""
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    for folder in "client", "server", "examples":
        files += [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.html")]
    by_name = re.compile(r"""tunebase\[[\w,]+\](?! @)|pip install ['"]?tunebase(?![\w\[/-]| @)""")
    assert [str(file) for file in files if by_name.search(file.read_text())] == []
