"""A real Ray cluster on loopback, whose nodes can be killed. Run as a script, this file is one node.

By default Ray looks up its own IP by aiming a socket at a public DNS server, and asks cloud metadata
addresses where it runs: for TPUs, and from the dashboard's process, which it starts even with the dashboard
and usage statistics off. All of that is turned off here.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"
ONLY_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: this host's IP is 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_AUTH_MODE": "disabled",
}


class Node:
    """It claims one GPU. Where there is none, a sweep that is given it uses the interpreter."""

    def __init__(self, folder, name, head_address):
        self.name = name
        self._ready = folder / f"{name}.json"
        self._log = folder / f"{name}.log"
        own = {"NODE_NAME": name, "TUNEBASE_HOME": str(folder / name), "TRITON_INTERPRET": "1"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(folder), str(self._ready), head_address],
                env=os.environ | ONLY_LOOPBACK | own,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def address(self):
        """The head's, once this node is up."""
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, ValueError):
                return json.loads(self._ready.read_text())
            time.sleep(0.05)
        raise AssertionError(f"the node did not come up:\n{self._log.read_text()}")

    def processes(self):
        if self._process.poll() is not None:
            return []
        launcher = psutil.Process(self._process.pid)
        return [launcher, *launcher.children(recursive=True)]

    def kill(self):
        """As a power cut would: no process sees another die."""
        processes = self.processes()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        self._process.wait()
        self._process.stdin.close()


class Cluster:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))  # short, since it holds sockets
        self.nodes = [Node(self.folder, "head", "")]
        try:
            self.address = self.nodes[0].address()
            self.nodes.append(Node(self.folder, "worker", self.address))
            self.nodes[1].address()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in reversed(self.nodes):
            node.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def addresses_in_use(self):
        """Every IP that a process of the cluster listens on or is connected to."""
        found = set()
        for process in [process for node in self.nodes for process in node.processes()]:
            with suppress(psutil.Error):
                found |= {
                    end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end
                }
        return {ip.removeprefix("::ffff:") for ip in found}


def _be_a_node(folder, ready, head_address):
    from ray._private import node
    from ray._private.parameter import RayParams

    class NodeWithoutDashboard(node.Node):
        def start_api_server(self, **_):
            pass

    assert hasattr(node.Node, "start_api_server"), "this Ray starts its dashboard some other way"
    quick_to_miss_a_node = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
    role = {"gcs_address": head_address} if head_address else {"_system_config": quick_to_miss_a_node}
    parameters = RayParams(
        node_ip_address=LOOPBACK,
        num_cpus=1,
        num_gpus=1,
        resources={"TPU": 0},
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        dashboard_agent_listen_port=0,
        min_worker_port=0,
        max_worker_port=0,
        temp_dir=folder,
        **role,
    )
    started = NodeWithoutDashboard(parameters, head=not head_address)
    Path(ready).write_text(json.dumps(started.gcs_address))
    sys.stdin.read()  # the node ends with the tests, however they end


if __name__ == "__main__":
    _be_a_node(*sys.argv[1:])
