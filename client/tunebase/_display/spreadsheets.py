"""Keeps text in a CSV file from running as a formula when a spreadsheet opens it."""

import re

# Text that already starts with quotes gets one more, so that the guard can be undone exactly.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
