"""What sweeps and live tuning share: measuring, compiling and the processes that do it."""
