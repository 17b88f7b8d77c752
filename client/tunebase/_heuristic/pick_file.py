"""Writes a fitted rule as a Python module. The rule enters it only as quoted JSON, so it is never code."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from tunebase._model.errors import TunebaseError

FORMAT = "tunebase-rule"
VERSION = 1
# A rule for generated kernels, whose keys must be described and whose configs clamped.
GENERATED_VERSION = 2

_LINE = 100
_HEAD = '"""Picks a kernel config with no timing: `pick(**key)`. Written by `tunebase heuristic`."""\n\n'
_TAIL = '''

def pick(**key: Any) -> dict[str, Any]:
    """The config for this key. Members that the rule does not know are ignored."""
    return _PICKER.pick(key)
'''


def pick_source(rule: Mapping[str, Any], remarks: Sequence[str] = ()) -> str:
    if (rule.get("format"), rule.get("version")) != (FORMAT, VERSION):
        raise TunebaseError("The server's rule has a form that this tunebase does not know. Upgrade it.")
    # Escaping leaves no line break by which a remark could leave its comment.
    comments = "".join(f"# {each.encode('unicode_escape').decode()}".rstrip() + "\n" for each in remarks)
    picker = files(__package__).joinpath("picker.py").read_text(encoding="utf-8").split('"""\n', 1)[1]
    text = json.dumps(rule, separators=(",", ":"))
    quoted = "".join(f"    {text[start : start + _LINE]!a}\n" for start in range(0, len(text), _LINE))
    return f"{_HEAD}{comments}{picker}\n\n_RULE = (\n{quoted})\n_PICKER = Picker(json.loads(_RULE))\n{_TAIL}"
