"""The registers, spills and shared memory of the kernels that Inductor has loaded."""

from typing import Any

# Registers, spills and shared memory of each template that this process has loaded, by its module's path.
template_resources: dict[str, dict[str, Any]] = {}


def resources_of(launcher: Any) -> dict[str, Any]:
    names = {"registers": "n_regs", "spills": "n_spills", "shared_bytes": "shared"}
    return {member: getattr(launcher, name, None) for member, name in names.items()}
