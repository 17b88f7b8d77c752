"""Connects to a Ray cluster, and decides how many shards of a sweep it takes."""

import logging
import os
import signal
import socket
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from tunebase._http.destination import Destination
from tunebase._model.errors import TunebaseError

_CONNECT_S = 10
# HTTP/2's greeting, and an empty frame of settings. A gRPC server answers with a frame of that type.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_MODEL_RESOURCE = "accelerator_type:"

RayNode = Mapping[str, Any]  # an item of ray.nodes()


@dataclass(frozen=True)
class ClusterLayout:
    shards: int
    placement: dict[str, Any]  # the Ray options of a shard's actor
    compilers: int
    warning: str | None = None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields the `ray` module."""
    if find_spec("ray") is None:
        raise TunebaseError("--ray needs Ray, in the cluster's own version: pip install ray==VERSION")
    if address != "auto":
        _probe(address)
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise TunebaseError(f"cannot join the Ray cluster at {address}: {reason}") from None
    finally:
        if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray's would leave no time to stop in order
            signal.signal(signal.SIGTERM, on_sigterm)
    with redirect_stdout(sys.stderr):  # Ray prints its notices where the winners go
        try:
            yield ray
        finally:
            ray.shutdown()


def _probe(address: str) -> None:
    """Check that Ray's head answers there. Ray itself would try a wrong address for minutes."""
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or parts.path or parts.username:
        raise TunebaseError("--ray takes the head's HOST:PORT (usually 6379), ray://HOST:PORT, or auto.")
    try:
        with socket.create_connection((host, port), _CONNECT_S) as head:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return
            head.sendall(_GREETING)
            answer = head.recv(4, socket.MSG_WAITALL)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TunebaseError(f"no Ray cluster answers at {address}: {reason}") from None
    if answer[3:] != b"\4":
        raise TunebaseError(f"what answers at {address} is not Ray's head, whose port is usually 6379")


def check_destination(destination: Destination, nodes: Sequence[RayNode]) -> None:
    """Refuse a database file if there are other hosts, each of which would write to a file of its own."""
    others = sorted({node["NodeManagerHostname"] for node in nodes} - {socket.gethostname()})
    if destination.is_file and others:
        raise TunebaseError(
            f"the node {others[0]} cannot reach {destination.label}, a file of this host. "
            "Start `tunebase serve`, and give its address with --url."
        )


def lay_out(nodes: Sequence[RayNode]) -> ClusterLayout:
    """One shard for each GPU of the commonest model: shards of two models could never be compared."""
    gpus: Counter[str | None] = Counter()
    for node in nodes:
        gpus[_model(node)] += _count(node, "GPU")
    if not gpus.total():
        cores = [_count(node, "CPU") for node in nodes if _count(node, "CPU")]
        if not cores:
            raise TunebaseError("the Ray cluster has no node with a GPU or a CPU to offer")
        warning = "the Ray cluster has no GPU, so each node sweeps on its CPU"
        return ClusterLayout(
            len(cores), {"num_cpus": 1, "scheduling_strategy": "SPREAD"}, min(cores), warning
        )
    model, shards = gpus.most_common(1)[0]
    chosen = [node for node in nodes if _model(node) == model and _count(node, "GPU")]
    compilers = max(1, min(_count(node, "CPU") // _count(node, "GPU") for node in chosen))
    placement: dict[str, Any] = {"num_gpus": 1, "num_cpus": 0}
    if model:
        placement["accelerator_type"] = model
    if shards == gpus.total():
        return ClusterLayout(shards, placement, compilers)
    warning = (
        f"the Ray cluster has several GPU models; {shards} of its {gpus.total()} GPUs ({model}) are used"
    )
    return ClusterLayout(shards, placement, compilers, warning)


def _count(node: RayNode, resource: str) -> int:
    return int(node["Resources"].get(resource, 0))


def _model(node: RayNode) -> str | None:
    names = (name for name in node["Resources"] if name.startswith(_MODEL_RESOURCE))
    return next((name.removeprefix(_MODEL_RESOURCE) for name in names), None)
