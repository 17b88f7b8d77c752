"""The public `Client` and `Recorder`."""
