"""What every hook needs."""

# How a job's settings reach its child processes. Only `settings` reads its content.
VARIABLE = "TUNEBASE_CAPTURE"
