"""Records what other autotuners time, from inside their process.

    _capture, _startup/   turn recording on, in code or in a process under `tunebase run`
    _child, _collector    the process of `tunebase run` itself
    _registry             installs each hook once, when its tuner is imported
    _guard                keeps a hook's errors from the host
    _session, _runs       what is being recorded, and the recorders for it
    _reuse*               the fleet's winners, for hooks to hand to their tuners
    _environment          the device and versions of a run

A hook is a module with `install(module)`. Its wrappers stay for good, and only call through while
`_session.current()` is None. They call the original outside `guard`, and record after the timing.
`_registry`, `_guard` and `_session` load in every process of a job, so they import next to nothing.
"""
