"""Spares the tests' Python processes most garbage collection. They find this file through PYTHONPATH.

Importing torch or the server makes many objects and hardly any garbage, and the processes are short.
"""

import atexit
import gc
import sys

gc.set_threshold(1_000_000)


@atexit.register
def _leave_torch_to_the_system():
    if "torch._C" in sys.modules:  # Taking its objects apart one by one is a sixth of such a process.
        gc.freeze()
