"""Results on disk, from the call that logs them until a server has committed them.

The format is described in docs/reference/client.md. Every later release must read it.
"""
