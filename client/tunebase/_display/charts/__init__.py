"""Draws Vega-Lite specs. It is in the client so that `tunebase plot --url` needs no server package."""

from importlib import resources


def asset(name: str) -> str:
    return (resources.files(__name__) / name).read_text(encoding="utf-8")
