"""Results on disk, from the call that logs them until a server has committed them.

The format is described in docs/reference/spool.md. Every later release must read it.
"""
