"""`--ray`, on a real cluster of two nodes. The tests that use it run in order: the last kills a node."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter

import pytest

from support.commands import error_of
from support.ports import free_port
from support.ray_cluster import LOOPBACK, ONLY_LOOPBACK, Cluster
from support.server import TUNEBASE, Server
from tunebase._http.destination import Destination
from tunebase._model.errors import TunebaseError
from tunebase.sweep.ray.cluster import check_destination, connected, lay_out

TOKEN = "a-token-that-ray-must-not-keep"


@pytest.fixture(scope="module")
def guarded_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("ray") / "results.db", env={"TUNEBASE_ADMIN_TOKEN": TOKEN}) as server:
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield server


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as running:
        yield running


def node(host="gpu-1", model=None, **resources):
    models = {f"accelerator_type:{model}": 1.0} if model else {}
    return {"NodeManagerHostname": host, "Resources": resources | models}


def refusal(address):
    with pytest.raises(TunebaseError) as refused, connected(address):
        pass
    return str(refused.value)


def wait_for(condition, command):
    deadline = time.monotonic() + 200
    while not condition():
        assert command.poll() is None, command.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("address", ["", "local", LOOPBACK, f"{LOOPBACK}:port", f"http://{LOOPBACK}:8265"])
def test_an_address_of_the_wrong_form_is_refused(address):
    assert "HOST:PORT" in refusal(address)


def test_an_address_without_a_cluster_is_refused_at_once(guarded_server):
    assert "no Ray cluster answers" in refusal(f"{LOOPBACK}:{free_port()}")
    assert "is not Ray's head" in refusal(f"{LOOPBACK}:{guarded_server.port}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install ray==" in refusal(f"{LOOPBACK}:{free_port()}")


def test_a_file_is_a_destination_only_for_nodes_of_this_host():
    here = node(socket.gethostname())
    check_destination(Destination(db="/data/results.db"), [here])
    check_destination(Destination(url="http://tunebase:8000"), [here, node()])
    with pytest.raises(TunebaseError, match=r"gpu-1 cannot reach /data/results\.db.*--url"):
        check_destination(Destination(db="/data/results.db"), [here, node()])


def test_shards_go_to_the_gpus_of_one_model():
    nodes = [node(CPU=4), node(model="A100", GPU=8, CPU=8), *[node(model="H100", GPU=8, CPU=96)] * 2]
    layout = lay_out(nodes)
    assert (layout.shards, layout.compilers, layout.placement["accelerator_type"]) == (16, 12, "H100")
    assert "16 of its 24 GPUs (H100)" in layout.warning
    assert lay_out(nodes[2:]).warning is None


def test_without_gpus_each_node_takes_a_shard():
    layout = lay_out([node(), node(CPU=2), node(CPU=8)])
    assert (layout.shards, "num_gpus" in layout.placement) == (2, False)
    assert "no GPU" in layout.warning
    with pytest.raises(TunebaseError, match="no node"):
        lay_out([node()])


def test_a_server_that_nodes_cannot_reach_stops_the_sweep(cluster):
    url = f"http://{LOOPBACK}:{free_port()}"
    message = error_of("sweep", "example:softmax", "--ray", cluster.address, "--url", url, env=ONLY_LOOPBACK)
    assert "every node must reach" in " ".join(message.split())
    assert url in message


def test_the_shard_of_a_dead_node_runs_elsewhere(cluster, guarded_server, specs, tmp_path):
    server, spec = guarded_server, shutil.copy(specs / "on_ray.py", tmp_path)
    arguments = ["sweep", spec, "--ray", cluster.address, "--url", server.url, "--format", "json"]
    with subprocess.Popen(
        [*TUNEBASE, *arguments, "--timeout", "300"],
        env=os.environ | ONLY_LOOPBACK | {"TUNEBASE_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            wait_for((cluster.folder / "stalled").exists, command)
            # Both nodes have posted, and the worker all that it will.
            posted = "SELECT count(*) FROM v_results GROUP BY run_id HAVING count(*) >= 2"
            wait_for(lambda: len(server.query(posted)) == 2, command)
            assert cluster.addresses_in_use() <= {LOOPBACK, "::1"}
            cluster.nodes[1].kill()
            printed, notes = command.communicate(timeout=200)
        finally:
            command.kill()
    assert command.returncode == 0, notes
    assert "is gone" in notes

    results = server.items("results")
    screened = [result for result in results if result["stage"] == "screen"]
    assert Counter(result["config"]["n"] for result in screened) == dict.fromkeys(range(12), 1)
    assert sorted(Counter(result["run_id"] for result in screened).values()) == [2, 4, 6]
    runs = server.items("runs")
    assert Counter(run["shard"] for run in runs)[None] == 1  # the joint final
    assert len({run["group"] for run in runs}) == 1

    (best,) = server.items("best")
    assert (best["config"], best["confirmed"]) == ({"n": 7}, True)
    assert [winner["config"] for winner in json.loads(printed)] == [{"n": 7}]

    kept = [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert any(path.name.startswith("gcs_server") for path in kept)
    assert [path for path in kept if TOKEN.encode() in path.read_bytes()] == []
    assert TOKEN not in notes
