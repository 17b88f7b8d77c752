"""The root of every error that tunebase raises on purpose."""


class TunebaseError(Exception):
    """Something a user can act on. Commands print its message in place of a traceback."""
