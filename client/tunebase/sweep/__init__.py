"""Times every config of a `Sweep` on every key.

Three kinds of process share the work, and talk in the messages of `_messages`:

    command         _engine, _supervisor, _pool   decides, keeps deadlines, reports; never imports torch
    timing process  _bench                        owns the GPU, and is replaced after a fault
    compilers       _compiler                     fill Triton's disk cache, and launch nothing

The last two are forked by the nursery, which has imported torch and Triton but never touched the GPU. So is
`_planner`, which runs the spec's rules for a dry run or a huge space.

`_job` runs a whole sweep. Its `_campaign` gives the engine a feed for each key: what one of `_searches`
proposes from a shard's `_domain`, less what `_history` finds on the server.
"""
