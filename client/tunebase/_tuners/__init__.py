"""What the hooks and the log readers of each autotuner share. Nothing here imports the tuner."""
