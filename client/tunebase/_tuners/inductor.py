"""The kernel, key and config of what Inductor times, the same from every log and from the live hook.

Stored identities depend on these rules. Nothing here imports torch or runs what it reads.

- Generated kernels: `read_generated_kernel` (or `generated_kernel`), and `triton_text` for the config.
- Template choices: the kernel is the op's name, with no revision. `inputs_key`, then `template_choice`
  for each choice, then `settle_search` for all the choices of one search.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from tunebase._model.identity import canonical_config, text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject
from tunebase._tuners.inductor_module import read_module
from tunebase._tuners.inductor_traits import traits
from tunebase._tuners.triton_text import parse_value

TUNER = "inductor"

_COUNTER = re.compile(r"_(\d+)$")
_DEFINITION = re.compile(r"^def [^(]+\(")


@dataclass(frozen=True)
class GeneratedKernel:
    name: str
    hash: str | None
    key: JsonObject
    source: str | None = None
    traits: JsonObject = field(default_factory=dict)


def kernel_name(name: str) -> str:
    """A generated kernel's name without its counter, which only says where in a graph it stood."""
    return _COUNTER.sub("", name) if name.startswith("triton_") else name


def generated_kernel(
    name: str,
    function_source: str,
    size_hints: Any,
    signature: Mapping[Any, Any],
    meta: Mapping[str, Any] | None = None,
) -> GeneratedKernel:
    """From the text (`def` onwards), size hints, `triton_meta["signature"]` and `inductor_meta`."""
    key: JsonObject = {}
    if isinstance(size_hints, Mapping):
        key.update((str(axis), dimension(hint)) for axis, hint in size_hints.items())
    elif isinstance(size_hints, list | tuple):
        key["size_hints"] = [dimension(hint) for hint in size_hints]
    if dtypes := [kind[1:] for kind in map(str, signature.values()) if kind.startswith("*")]:
        key["dtypes"] = dtypes
    nameless = _DEFINITION.sub("def kernel(", function_source.strip())
    found = traits(key, function_source, meta or {})
    return GeneratedKernel(kernel_name(name), text_hash(nameless), key, function_source, found)


def kernel_of_tuner(tuner: Any) -> GeneratedKernel:
    """From a `CachingAutotuner`."""
    function, signature = tuner.fn, tuner.triton_meta["signature"]
    return generated_kernel(function.__name__, function.src, tuner.size_hints, signature, tuner.inductor_meta)


def read_generated_kernel(name: str, module_path: str) -> GeneratedKernel:
    """From the kernel's module, whose whole text becomes the source.

    Where that cannot be read, `source` is None and the revision is the module's file name, which is
    Inductor's hash of its text.
    """
    path = Path(module_path)
    try:
        if path.suffix == ".py" and path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            return kernel_in_module(name, path.read_text(encoding="utf-8"))
    except (OSError, ValueError, SyntaxError, LookupError, TypeError, RecursionError, MemoryError):
        pass
    return GeneratedKernel(kernel_name(name), PureWindowsPath(module_path).stem or None, {})


def kernel_in_module(name: str, module: str) -> GeneratedKernel:
    found = read_module(module, name)
    kernel = generated_kernel(name, found.function, found.size_hints, found.signature, found.meta)
    return replace(kernel, source=module)


# Where the two matrices stand among an op's inputs.
_FIRST_MATRIX = {"mm": 0, "bmm": 0, "int_mm": 0, "scaled_mm": 0, "addmm": 1, "baddbmm": 1}
_GEOMETRY = re.compile(r"(KERNEL|STRIDE|PADDING|DILATION)_[HWD]|GROUPS")
_BLOCK = re.compile(r"BLOCK_[A-Z]\d?")
# Tunables and their defaults. A default is stored as a fact and not in the config, because some sources
# print it whether or not it was set, and others never do.
USUAL: dict[str, Any] = {
    "num_stages": None,
    "num_warps": None,
    "GROUP_M": 8,
    "EPILOGUE_SUBTILE": 0,
    "USE_TMA": False,
    "matrix_instr_nonkdim": 0,
    "waves_per_eu": 0,
    "kpack": 2,
    "num_consumer_groups": 0,
    "num_buffers_warp_spec": 0,
}
# The default templates. The JSON logs name no template, so a config names only the others.
_USUAL_TEMPLATES = frozenset({"mm", "bmm", "convolution2d", "convolution3d"})
_INFO_NAMES = {"allow_tf32": "ALLOW_TF32", "acc_type": "ACC_TYPE", "epilogue_subtile": "EPILOGUE_SUBTILE"}
_BACKEND_PREFIXES = {
    "triton_": "triton",
    "cutlass_": "cutlass",
    "cuda_cutlass_": "cutlass",
    "cpp_": "cpp",
    "rocm_": "rocm",
    "cutedsl_": "cutedsl",
}
_SETTING = re.compile(r"(?:^|,\s*|\s)([A-Za-z_]\w*)=")


@dataclass(frozen=True)
class TemplateChoice:
    """`config` holds what tells choices apart; `facts` holds whatever else the source said."""

    config: JsonObject
    facts: JsonObject


def dimension(value: Any) -> int | str:
    """A size or stride. A symbolic one stays text."""
    text = str(value).strip()
    return int(text) if re.fullmatch(r"-?\d{1,19}", text) else text


def inputs_key(
    op: str,
    sizes: Iterable[Iterable[Any]],
    strides: Iterable[Iterable[Any]] | None = None,
    dtypes: Iterable[Any] | None = None,
) -> JsonObject:
    """The key of an op's inputs, with `M`, `N`, `K` and `B` for a matrix product. None is unknown."""
    shapes = [[dimension(size) for size in shape] for shape in sizes]
    key: JsonObject = {}
    matrices = shapes[_FIRST_MATRIX.get(op, len(shapes)) :][:2]
    match matrices:
        case [[m, k], [_, n]]:
            key = {"M": m, "N": n, "K": k}
        case [[b, m, k], [_, _, n]]:
            key = {"B": b, "M": m, "N": n, "K": k}
    key["sizes"] = shapes
    if strides is not None:
        key["strides"] = [[dimension(step) for step in stride] for stride in strides]
    if dtypes is not None:
        key["dtypes"] = [str(dtype) for dtype in dtypes]
    return key


def template_choice(
    op: str, key: JsonObject, name: str = "", description: str = "", info: Mapping[str, Any] | None = None
) -> TemplateChoice:
    """From a choice's `name`, `description` and `info_dict()`, or whichever of them the source has.

    CUTLASS needs no `info`, which is slow to make.
    """
    stated = dict(info or {})
    backend = _backend(name, stated.pop("backend", None) or _implied_backend(stated))
    name = name or str(stated.pop("name", ""))
    stated.pop("name", None)
    config: JsonObject = {"backend": backend}
    if backend == "triton":
        stated = _triton_settings(stated) | _settings(description)
        config |= _triton_config(op, key, name, stated)
    elif backend == "extern":
        if call := str(stated.pop("kernel_call_name", name)).removeprefix("extern_kernels."):
            config["call"] = call
    elif backend == "cutlass":
        stated |= _settings(description)
        operation = description.partition(" ")[0] or stated.get("op_conf_name")
        swizzle = parse_value(str(stated.pop("swizzle", None)))
        config |= {"op": operation, "swizzle": swizzle} if operation else {}
    elif backend == "subgraph":
        name = str(stated.pop("kernel_name", name))
        stated |= _settings(description)
        config["name"] = _COUNTER.sub("", name)
    elif backend != "cpp":
        config |= stated
    if name and len(config) == 1 and backend != "cpp":
        config["choice"] = name  # older logs print nothing else
    config = {member: value for member, value in config.items() if value is not None}
    facts = {member: value for member, value in stated.items() if member not in config}
    return TemplateChoice(config, {"choice": name, **facts} if name else facts)


def settle_search(
    key: JsonObject, choices: Sequence[TemplateChoice]
) -> tuple[JsonObject, list[TemplateChoice]]:
    """The key and choices of one search, completed with what depends on all of its choices.

    A convolution's geometry, which only Triton choices state, joins the key. Choices that look alike
    are different kernels: from the second on, in the order Inductor made them, they get a `variant`.
    """
    geometry = {
        name: value for choice in choices for name, value in choice.facts.items() if _GEOMETRY.fullmatch(name)
    }
    settled = list(choices)
    seen: Counter[str] = Counter()
    for index in sorted(range(len(choices)), key=lambda index: _counter(choices[index])):
        config = choices[index].config
        identity = canonical_config(config)
        seen[identity] += 1
        if seen[identity] > 1:
            settled[index] = replace(choices[index], config={**config, "variant": seen[identity]})
    return key | geometry, settled


def _counter(choice: TemplateChoice) -> int:
    found = _COUNTER.search(choice.facts.get("choice", "")[-20:])
    return int(found[1]) if found else 0


def _implied_backend(info: JsonObject) -> str | None:
    return "extern" if "kernel_call_name" in info else "triton" if "num_warps" in info else None


def _backend(name: str, stated: Any) -> str:
    if stated:
        word = str(stated).lower()
        return {"cuda": "cutlass", "cublas": "extern"}.get(word, word)
    for prefix, backend in _BACKEND_PREFIXES.items():
        if name.startswith(prefix):
            return backend
    if not name:
        return "unknown"
    return "subgraph" if _COUNTER.search(name) else "extern"


def _settings(description: str) -> JsonObject:
    """The `NAME=value` pairs of a description, in which Inductor turned each hyphen into a comma."""
    _, *parts = _SETTING.split(description.strip())
    values = (re.sub(r"(^|(?<=\de)), (?=\d)", "-", text) for text in parts[1::2])
    settings = dict(zip(parts[::2], map(parse_value, values), strict=True))
    return {
        name: parse_value(value) if name == "ALLOW_TF32" and isinstance(value, str) else value
        for name, value in settings.items()
    }


def _triton_settings(info: JsonObject) -> JsonObject:
    """An `info_dict()` under the template's own names, without what it marks as unset."""
    settings: JsonObject = {}
    for name, value in info.items():
        if name == "tile_shape":
            tile = parse_value(str(value))
            if not isinstance(tile, list) or len(tile) != 3:
                raise ValueError(f"tile_shape is {value!r}, not three block sizes")
            settings.update(zip(("BLOCK_M", "BLOCK_K", "BLOCK_N"), tile, strict=True))
        else:
            settings[_INFO_NAMES.get(name, name)] = parse_value(value) if isinstance(value, str) else value
    return {name: value for name, value in settings.items() if value not in (None, -1)}


def _triton_config(op: str, key: JsonObject, name: str, settings: JsonObject) -> JsonObject:
    config: JsonObject = {}
    template = _COUNTER.sub("", name).removeprefix("triton_")
    if settings and template and template != op and template not in _USUAL_TEMPLATES:
        config["template"] = template
    config |= {member: settings[member] for member in sorted(settings) if _BLOCK.fullmatch(member)}
    config |= {
        member: settings[member] for member, usual in USUAL.items() if settings.get(member, usual) != usual
    }
    # Inductor states TF32 for every dtype, but it changes the kernel only for float32.
    if settings.get("ALLOW_TF32") is True and "torch.float32" in key.get("dtypes", ())[:2]:
        config["ALLOW_TF32"] = True
    return config
