"""Keeps the stored winners up to date, and looks them up."""
