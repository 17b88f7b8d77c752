"""The functions that a sweep's processes run, named by string so that the command imports none of them."""

from tunebase._tuning.compile.pool import COMPILER_ROLE

TIMING_ROLE = "tunebase.sweep.worker.timing_process:main"
PLANNER_ROLE = "tunebase.sweep.worker.planner:main"
SWEEP_ROLES = (COMPILER_ROLE, TIMING_ROLE, PLANNER_ROLE)
