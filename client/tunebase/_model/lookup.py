"""The questions that a tuner asks before it times anything, and their answer."""

from typing import Annotated

from msgspec import Meta, Struct

from tunebase._model.bundle import Winner
from tunebase._model.records import MAX_RESULTS, JsonObject, Name


class WinnersRequest(Struct, kw_only=True, omit_defaults=True):
    """A problem, and what narrows the answer."""

    kernel: Name
    key: JsonObject
    kernel_hash: Name | None = None
    # An empty object asks for a problem that has none. Without the member, the job does not know its own.
    specialization: JsonObject | None = None
    device: Name | None = None
    versions: Annotated[dict[Name, Name], Meta(description="Only environments with just these.")] | None = (
        None
    )
    min_hosts: Annotated[int, Meta(ge=1, description="A winner was timed on this many hosts, or pinned.")] = 1
    candidates: (
        Annotated[
            list[Name],
            Meta(max_length=MAX_RESULTS, description="Config hashes. The winner is the best of these."),
        ]
        | None
    ) = None
    predict: Annotated[
        int,
        Meta(
            ge=0, le=1000, description="On a miss, give up to this many configs that history ranks highest."
        ),
    ] = 0


class WiderRequest(Struct, kw_only=True, omit_defaults=True):
    """A kernel revision, and where it runs."""

    kernel: Name
    kernel_hash: Name
    device: Name
    versions: dict[Name, Name]
    min_hosts: Annotated[int, Meta(ge=1, description="A config won on this many hosts, or is pinned.")] = 1


class Winners(Struct, omit_defaults=True):
    items: Annotated[list[Winner], Meta(description="One for each environment.")]
    why: (
        Annotated[str, Meta(description="With no items: what differs in the closest thing stored.")] | None
    ) = None
    barred: Annotated[list[str], Meta(description="With no items: the configs that must not be chosen.")] = []
    predicted: Annotated[
        list[JsonObject],
        Meta(description="With no items: the most promising first, and none that is barred."),
    ] = []
    basis: (
        Annotated[str, Meta(description="What `predicted` was learned from, such as other shapes.")] | None
    ) = None
