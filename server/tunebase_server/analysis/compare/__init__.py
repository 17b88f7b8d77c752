"""The rules of the comparisons: searches, backends, models, environments and hosts."""
