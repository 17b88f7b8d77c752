"""The metrics that are read from the database, and so are the same on every worker and replica."""

import threading
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from tunebase_server.analysis.compare.peers import VERDICTS
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.times import now_us
from tunebase_server.storage.reports.compare.hosts import DEFAULT_WINDOW, compare_hosts
from tunebase_server.storage.reports.recent_results import recent_results

# A reading is kept this many times as long as it took, so scrapes cost a worker 1% of its time at most.
_KEPT_FOR = 100
_LONGEST_KEPT_S = 120
_FAILURES_WINDOW = "1 hour"
_FAILURES_WINDOW_US = 3600 * 10**6


class FleetMetrics(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._families: list[GaugeMetricFamily] = []
        self._kept_until = 0.0

    def refresh(self) -> None:
        with self._lock:
            if (started := time.monotonic()) >= self._kept_until:
                with self._database.snapshot() as connection:
                    self._families = list(_read(connection))
                ended = time.monotonic()
                self._kept_until = ended + min(_LONGEST_KEPT_S, _KEPT_FOR * (ended - started))

    def collect(self) -> list[GaugeMetricFamily]:
        return self._families


def _read(connection: Connection) -> Iterator[GaugeMetricFamily]:
    compared, window = compare_hosts(connection, Filters()), DEFAULT_WINDOW.words
    gpus = GaugeMetricFamily("tunebase_gpus", "GPUs, by their verdict.", labels=["verdict", "window"])
    verdicts = Counter(peer.verdict for peer in compared.items)
    for verdict in VERDICTS:
        gpus.add_metric([verdict, window], verdicts[verdict])
    slowdowns = GaugeMetricFamily(
        "tunebase_slow_gpu_ratio",
        "A slow GPU's latency over its peers'.",
        labels=["host", "uuid", "device", "window"],
    )
    for peer in compared.items:
        if peer.verdict == "slow" and peer.slowdown:
            slowdowns.add_metric([peer.host or "", peer.uuid or "", peer.device or "", window], peer.slowdown)
    yield from (gpus, slowdowns)

    counts, is_cut = recent_results(connection, now_us() - _FAILURES_WINDOW_US)
    labels = ["device", "window"]
    results = GaugeMetricFamily("tunebase_recent_results", "Results of recent searches.", labels=labels)
    shares = GaugeMetricFamily("tunebase_failure_ratio", "The share of those that failed.", labels=labels)
    for device, total, failed in counts:
        if total:
            results.add_metric([device or "unknown", _FAILURES_WINDOW], total)
            shares.add_metric([device or "unknown", _FAILURES_WINDOW], failed / total)
    truncated = GaugeMetricFamily(
        "tunebase_truncated", "1 if a metric covers only the newest runs.", labels=["metric"]
    )
    truncated.add_metric(["tunebase_gpus"], compared.truncated)
    truncated.add_metric(["tunebase_failure_ratio"], is_cut)
    yield from (results, shares, truncated)
