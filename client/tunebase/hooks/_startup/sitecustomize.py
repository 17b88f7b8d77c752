"""Makes a Python process join a captured job. It is found through PYTHONPATH, by any version of Python."""

import os
import sys


def _join():  # type: ignore[no-untyped-def]
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    try:
        from tunebase.hooks._session import join_job

        join_job()
    except Exception:  # This Python has no tunebase, or cannot run it.
        pass


_join()  # type: ignore[no-untyped-call]

# Run the module that this one hides. If there is none, `site` expects just that ImportError.
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
