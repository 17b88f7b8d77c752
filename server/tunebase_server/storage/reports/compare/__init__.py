"""Reads the comparisons, each within a bound. A connection must hold one snapshot."""
