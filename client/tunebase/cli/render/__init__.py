"""Prints answers in the terminal."""
