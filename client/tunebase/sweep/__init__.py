"""Times the configs of a `Sweep` on each of its keys. Each folder imports only those listed below it.

    ray      runs one job for each GPU of a Ray cluster
    job      a whole sweep on one host: skips what the server has, records results, names the winners
    search   chooses which configs to try, and splits them between shards
    engine   screens a key's configs and holds its final, with deadlines and recovery from faults
    worker   the processes that run the spec's code
    spec     loads a spec file or a folder of saved launches, and works out the configs of each key

The command's own process never imports torch. It starts a fork server, which imports torch and Triton once
and forks the workers: a timing process for each GPU, a pool of compilers, and for a dry run or a huge space
a planner. Timing, compiling and the fork server are in `tunebase._tuning`.
"""
