"""TunableOp's two signatures, of the op and of its problem, as a kernel and a key, and back."""

import re

from tunebase._model.records import JsonObject

OP = re.compile(r"([A-Za-z\d]+TunableOp)_([\w:<>]+)_([NT]{2})", re.A)

_SIZE = r"0|[1-9]\d*"
_PROBLEM = re.compile(
    rf"(?P<transposes>[nt]{{2}})_(?P<m>{_SIZE})_(?P<n>{_SIZE})_(?P<k>{_SIZE})(?:_B_(?P<batch>{_SIZE}))?"
    rf"(?:_ld_(?P<lda>{_SIZE})_(?P<ldb>{_SIZE})_(?P<ldc>{_SIZE}))?(?:_(?P<options>[A-Za-z][\w.-]*))?",
    re.A,
)


def problem_of(op: str, signature: str) -> tuple[str, JsonObject]:
    """The kernel and the key. A signature of an unknown form is kept whole, as the member `signature`."""
    if not (named := OP.fullmatch(op)):
        raise ValueError(f"{op[:80]!r} is not the name of a TunableOp")
    kernel, dtype, transposes = named.groups()
    key: JsonObject = {"dtype": dtype, "transposes": transposes}
    parts = _PROBLEM.fullmatch(signature)
    if not parts or parts["transposes"] != transposes.lower():
        return kernel, key | {"signature": signature}
    found = {name: text for name, text in parts.groupdict().items() if text and name != "transposes"}
    return kernel, key | {name: int(text) if text.isdigit() else text for name, text in found.items()}


def signatures_of(kernel: str, key: JsonObject) -> tuple[str, str] | None:
    """None unless `problem_of` gives back this very kernel and key."""
    try:
        op = f"{kernel}_{key['dtype']}_{key['transposes']}"
        signature = key.get("signature") or _problem_signature(key)
        return (op, signature) if problem_of(op, signature) == (kernel, key) else None
    except (KeyError, ValueError, TypeError):
        return None


def _problem_signature(key: JsonObject) -> str:
    parts = [str(key["transposes"]).lower(), key["m"], key["n"], key["k"]]
    parts += ["B", key["batch"]] if "batch" in key else []
    parts += ["ld", key["lda"], key["ldb"], key["ldc"]] if "lda" in key else []
    parts += [key["options"]] if "options" in key else []
    return "_".join(map(str, parts))
