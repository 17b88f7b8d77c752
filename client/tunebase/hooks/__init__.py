"""Records what other autotuners time, from inside their process, and hands them the fleet's winners.

    launch/                       starts a job: `tunebase run` and `tunebase.capture()`
    triton/  inductor/  helion/   one hook for each tuner
    reuse/                        finds winners on a server or in a bundle
    core/                         installs the hooks, keeps their errors from the program, and spools

Each tuner's folder has the same parts:

    hook        installs the wrappers, and is the one place that decides what a search does
    problem     names the kernel, key and environment of a search
    reuse       narrows the tuner's own candidates by what the fleet knows
    fast        sends the compilations of a search to the job's pool
    watching    the wrappers that see timings and failures
    recording   turns what they see into results

Wrappers stay for good, and only call through while `session.current()` is None. They call the tuner outside
`guard`, and record after the timing. A `hook`, its `watching`, and `core`'s `registry`, `guard` and `session`
load in every process of a job, so they import the rest only when a search begins.
"""
