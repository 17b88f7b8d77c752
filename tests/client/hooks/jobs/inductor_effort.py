"""Counts what Inductor times and compiles, and notes the configs that it launches."""

from torch._inductor.runtime import benchmarking, triton_heuristics

from tunebase._tuners.triton_text import parse_config
from tunebase.hooks.core import guard

_seen = {"timings": [], "compiled": [], "launched": []}


def _after(owner, name, note):
    original = getattr(owner, name)

    def noting(self, *args, **kwargs):
        answer = original(self, *args, **kwargs)
        note(self, *args)
        return answer

    setattr(owner, name, noting)


def _launched(tuner, *_):
    """Once for each kernel, since a template is also launched in this way while it is timed."""
    if not hasattr(tuner, "was_launched"):
        tuner.was_launched = True
        _seen["launched"].append([tuner.fn.__name__, parse_config(str(tuner.launchers[0].config))])


def _arrived(tuner, *own_values):
    """With values to restore, the tuner was only copied for the graph cache, and came from no worker."""
    if not own_values:
        _seen["compiled"] += [tuner.fn.__name__] * len(tuner.compile_results)


def listen():
    for name in ("benchmark_gpu", "benchmark_cpu"):
        _after(type(benchmarking.benchmarker), name, lambda *_: _seen["timings"].append(1))
    tuner = triton_heuristics.CachingAutotuner
    _after(tuner, "run", _launched)
    _after(tuner, "_precompile_config", lambda self, *_: _seen["compiled"].append(self.fn.__name__))
    _after(tuner, "restore_after_unpickle", _arrived)


def since_last_asked():
    effort = {name: list(seen) for name, seen in _seen.items()}
    effort |= {"timings": len(_seen["timings"]), "swallowed": list(guard.swallowed)}
    for seen in (*_seen.values(), guard.swallowed):
        seen.clear()
    return effort
