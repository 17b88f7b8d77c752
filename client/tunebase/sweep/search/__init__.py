"""Chooses which configs to try, and in what order."""
