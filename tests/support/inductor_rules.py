"""A small rule for looped reductions, in the form that `heuristic --dump` writes."""

import json

PICK = {"XBLOCK": 8, "R0_BLOCK": 256, "num_warps": 4, "num_stages": 1}
FOR_OTHER_HINTS = {"XBLOCK": 64, "R0_BLOCK": 8, "num_warps": 2, "num_stages": 1}


def write_rule(path, pick=PICK):
    """`pick` is for INNER reductions, so a kernel gets it only if its traits reach the rule."""
    members = ["x", "r0_", "reduction_hint"]
    candidates = [
        {"config": each, "layouts": [0], "worked": [], "failed": []} for each in (FOR_OTHER_HINTS, pick)
    ]
    rule = {"format": "tunebase-rule", "version": 2, "kind": "tree", "trees": [[0, 0.5, 0, 1]], "shapes": []}
    rule |= {"key_members": members, "layouts": [members], "candidates": candidates, "config_terms": []}
    rule["key_terms"] = [{"path": "reduction_hint", "equals": "INNER", "default": 0}]
    path.write_text(json.dumps(rule))
    return path
