"""Forks while another thread is halfway through a package that a recorder needs."""

import multiprocessing
import sys
import threading
import time

from tunebase import Recorder

package, keyword, destination = sys.argv[1:]
is_halfway = threading.Event()


def linger(event, arguments):
    if event == "import" and arguments[0].startswith(f"{package}.") and not is_halfway.is_set():
        is_halfway.set()
        time.sleep(0.5)


def record(n):
    """Leaves its recorder open."""
    recorder = Recorder(**{keyword: destination}, model="forked", device="none", versions={})
    recorder.log(kernel="k", key={"n": n}, config={}, latency_ms=1)


sys.addaudithook(linger)
starter = threading.Thread(target=record, args=(1,))
starter.start()
is_halfway.wait()
child = multiprocessing.get_context("fork").Process(target=record, args=(2,), daemon=True)
child.start()
child.join(60)
starter.join()
print(child.exitcode)
