"""Winners as vLLM's and SGLang's config files: one for each layer and GPU."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from tunebase._display.specializations import told_apart
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.serving.choosing import ROW_COUNTS, ChosenWinner, WinnerChooser, triton_version
from tunebase.formats.serving.file_names import name_of
from tunebase.formats.serving.layers import TILE, gemm_layer, moe_layer
from tunebase.formats.serving.reading import CHANNELWISE, CUTLASS, NAME_FACT, ONE_CTA_FACT, VERSION_MEMBER

_ORDER = (*TILE, "GROUP_SIZE_M", "SPLIT_K", "num_warps", "num_ctas", "num_stages")
# The loaders' names say nothing of these.
_ARCHITECTURE = re.compile(r" \((gfx|sm_)\w+\)$")
_WHOLE_VERSION = re.compile(r"\d+\.\d+\.\d+")
_NEEDS = {
    "MoE": "the device, E and N",
    "GEMM": "the device, N, K, a dtype such as fp8_w8a8, and block_shape",
}


@dataclass
class _ConfigFile:
    """The winners of one file by row count."""

    winners: dict[int, ChosenWinner] = field(default_factory=dict)
    # The first winner with each member of a specialisation that does not grow with the row count.
    first_with: dict[str, JsonObject] = field(default_factory=dict)

    def add(self, rows: int, chosen: ChosenWinner, name: str) -> None:
        winner = chosen.winner
        first = next(iter(self.winners.values()), chosen)
        for part, value in _origin(first.winner).items():
            if value != (other := _origin(winner)[part]):
                if first.is_timed != chosen.is_timed:
                    raise TunebaseError(
                        f"Timed and imported winners would share {name}. "
                        "Choose the timed winners with --status ok, or the imported ones with --status "
                        "selected."
                    )
                raise TunebaseError(
                    f"Winners with different values of {part} would share {name}: "
                    f"{value} and {other}. Choose with --{part.replace('_', '-')}."
                )
        members = winner.get("specialization") or {}
        for member, value in members.items():
            rival = self.first_with.setdefault(member, winner)
            if type(value) not in (int, list) and rival["specialization"][member] != value:
                raise _two_specializations(rival, winner)
        held = self.winners.setdefault(rows, chosen)
        if (held.winner.get("specialization") or {}) != members:
            raise _two_specializations(held.winner, winner)
        if held.winner["config_hash"] != winner["config_hash"]:
            raise TunebaseError(
                f"Two imports give {name} different configs: runs {held.run.get('run_id')} and "
                f"{chosen.run.get('run_id')}. Choose with --run."
            )

    def content(self, *, with_version: bool) -> bytes:
        members: JsonObject = {}
        # Older loaders fail on this member, so only a file that came with it gets it.
        versions = {(each.run.get("facts") or {}).get(VERSION_MEMBER) for each in self.winners.values()}
        if with_version and len(versions) == 1 and None not in versions:
            members[VERSION_MEMBER] = versions.pop()
        for rows in sorted(self.winners):
            config = _as_imported(self.winners[rows], rows)
            members[str(rows)] = None if config == CUTLASS else dict(sorted(config.items(), key=_place))
        return json.dumps(members, indent=4).encode() + b"\n"


@dataclass(frozen=True)
class ConfigTarget:
    """The files that one loader opens."""

    project: Literal["vLLM", "SGLang"]
    kind: Literal["MoE", "GEMM"]

    def write(self, selection: Selection, file: BinaryIO) -> None:
        found = self._gathered(selection, needs_names=False)
        if len(found) > 1:
            raise TunebaseError(f"These winners make {len(found)} files. Name a folder with --out.")
        file.write(self._content(*found.values()))

    def files(self, selection: Selection) -> list[tuple[str, bytes]]:
        """Each file's path inside the folder, and its content."""
        found = self._gathered(selection, needs_names=True)
        return [(path, self._content(file)) for path, file in found.items()]

    @property
    def _is_sglang_moe(self) -> bool:
        return (self.project, self.kind) == ("SGLang", "MoE")

    def _content(self, file: _ConfigFile) -> bytes:
        return file.content(with_version=(self.project, self.kind) == ("vLLM", "MoE"))

    def _gathered(self, selection: Selection, *, needs_names: bool) -> dict[str, _ConfigFile]:
        found: dict[str, _ConfigFile] = defaultdict(_ConfigFile)
        for chosen in WinnerChooser(selection).winners(by_patch_level=self._is_sglang_moe):
            key = chosen.winner["key"]
            rows = next((key[name] for name in ROW_COUNTS if name in key), None)
            layer = moe_layer(chosen) if self.kind == "MoE" else gemm_layer(chosen)
            if type(rows) is not int or rows < 0 or layer is None:
                selection.skip(f"not of a {self.kind} kernel with M or num_tokens, and BLOCK_SIZE_M, N and K")
                continue
            if self._is_for_the_other_project(layer):
                selection.skip(f"{self.project} has no such kernel")
                continue
            name, folder = self._name(layer, chosen.winner["device"]), self._folder(chosen)
            if needs_names and name is None:
                selection.skip(
                    f"the file's name needs {_NEEDS[self.kind]}. "
                    "Without them, choose one layer and name its .json file with --out"
                )
            elif needs_names and folder is None:
                selection.skip(
                    "the folder needs Triton's whole version, which `import --version triton=X.Y.Z` gives"
                )
            else:
                unnamed = json.dumps([_origin(chosen.winner)["key"], chosen.winner["device"]], sort_keys=True)
                found[f"{folder or ''}{name or unnamed}"].add(rows, chosen, name or "a file")
        if not found:
            reasons = "; ".join(selection.skipped) or "none is stored that matches"
            raise TunebaseError(f"No winner can go into {self.project}'s {self.kind} files: {reasons}.")
        if self._is_sglang_moe:
            _check_down_projections(found)
        return found

    def _is_for_the_other_project(self, layer: JsonObject) -> bool:
        if self.project == "vLLM":
            return layer.get("dtype") == CHANNELWISE
        return layer.get("backend") == "flydsl" or layer.get("dtype") == "nvfp4_emulation"

    def _name(self, layer: JsonObject, device: str | None) -> str | None:
        # Some ROCm builds report an empty name, and the loaders then look for that.
        if not layer or (device is None and layer.get("device_name") != ""):
            return None
        gpu = _ARCHITECTURE.sub("", device or "")
        if (self.project, self.kind) == ("vLLM", "MoE") and "H200" in re.split("[ _]", gpu):
            gpu = "NVIDIA_H200"  # vLLM looks for all of that family under this.
        return name_of(layer | {"device_name": gpu}, ", " if self.project == "SGLang" else ",")

    def _folder(self, chosen: ChosenWinner) -> str | None:
        if not self._is_sglang_moe:
            return ""
        version = _WHOLE_VERSION.match(triton_version(chosen.run) or "")
        return f"configs/triton_{version[0].replace('.', '_')}/" if version else None


def _check_down_projections(files: dict[str, _ConfigFile]) -> None:
    """SGLang runs both projections with one BLOCK_SIZE_M, which two separate sweeps need not agree on."""
    for path, down in files.items():
        if path.endswith("_down.json") and (up := files.get(path.replace("_down.json", ".json"))):
            for rows in sorted(down.winners.keys() & up.winners.keys()):
                pair = up.winners[rows], down.winners[rows]
                first, second = (each.winner["config"].get("BLOCK_SIZE_M") for each in pair)
                if first != second and any(each.is_timed for each in pair):
                    raise TunebaseError(
                        f"SGLang needs one BLOCK_SIZE_M for both projections, but {path} would have {second} "
                        f"at M={rows}, and the main file {first}. Pin configs that agree."
                    )


def _as_imported(chosen: ChosenWinner, rows: int) -> JsonObject:
    config, facts = dict(chosen.winner["config"]), chosen.run.get("facts") or {}
    if NAME_FACT in facts and config.get("num_ctas", 1) == 1:
        config.pop("num_ctas", None)
        if rows in facts.get(ONE_CTA_FACT, ()):
            config["num_ctas"] = 1
    return config


def _origin(winner: JsonObject) -> JsonObject:
    """What all winners of a file have in common."""
    layer = {name: value for name, value in winner["key"].items() if name not in ROW_COUNTS}
    return {part: winner[part] for part in ("kernel", "kernel_hash", "environment")} | {"key": layer}


def _two_specializations(first: JsonObject, second: JsonObject) -> TunebaseError:
    differing = [{**second, "specialization": each.get("specialization")} for each in (first, second)]
    return TunebaseError(
        f"Winners of two specialisations would share a file: {' and '.join(told_apart(differing))}. "
        "Choose with --specialization."
    )


def _place(member: tuple[str, object]) -> tuple[int, str]:
    return _ORDER.index(member[0]) if member[0] in _ORDER else len(_ORDER), member[0]
