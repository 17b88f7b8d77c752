"""The hook of Helion's autotuner."""
