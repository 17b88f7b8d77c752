"""Makes a Python process join a captured job. It is found through PYTHONPATH, by any version of Python."""

import os
import sys

_here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
sys.path[:] = [entry for entry in sys.path if entry != _here]
_this = sys.modules.pop("sitecustomize")
try:
    # The module that this one hides. If there is none, `site` expects just that ImportError.
    __import__("sitecustomize")
finally:
    try:
        from tunebase.hooks.core.session import join_job

        join_job()
    except Exception:  # This Python has no tunebase, or cannot run it.
        pass
