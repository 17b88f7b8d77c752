"""Compiles a running program's Triton kernels in a pool of processes that all its ranks on a host share.

    the program              `client` stops a compilation before it starts, and sends it to the server
      └─ `server`            one for each job and host; it ends when the last process has disconnected
           └─ fork server    and its workers, which fill Triton's disk cache

The program then compiles as ever, and finds the kernel in that cache. So whatever fails here costs only time.
"""
