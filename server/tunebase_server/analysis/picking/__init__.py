"""Learns from timed shapes which config to use on others. Import its modules late: they load NumPy."""
