"""A class name means one thing in the whole project."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for folder in ("client", "server", "migrations"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert {"Recorder", "Database"} <= places.keys()
    clashes = [f"{name}: {', '.join(paths)}" for name, paths in places.items() if len(paths) > 1]
    assert not clashes, "\n".join(clashes)
