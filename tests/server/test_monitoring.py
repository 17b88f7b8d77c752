"""Every query of deploy/monitoring runs in a real Prometheus that scrapes a real server."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from support.client_side import wait_until
from support.commands import output_of
from support.missing import skip_except_in_ci
from support.ports import free_port
from support.records import H100, new_run, new_search, result
from support.server import Server

FOLDER = Path(__file__).parents[2] / "deploy" / "monitoring"


class Prometheus:
    def __init__(self, port):
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", trust_env=False, verify=False)

    def ask(self, route, **query):
        answer = self.http.get(route, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]

    def values(self, query):
        query = re.sub(r"\$__(range|rate_interval)", "1h", query)
        return [float(each["value"][1]) for each in self.ask("/query", query=query)["result"]]

    def has_scraped(self):
        with suppress(httpx.TransportError, AssertionError):
            return self.values("count_over_time(tunebase_database_up[1h]) > 1")

    def alerts(self):
        found = self.ask("/alerts")["alerts"]
        return {each["labels"]["alertname"]: each["annotations"]["summary"] for each in found}


@pytest.fixture
def watched(tmp_path):
    """A server with tokens, and a Prometheus with the shipped configuration, but quicker."""
    if not shutil.which("prometheus"):
        skip_except_in_ci("Prometheus is not installed")
    db, port = tmp_path / "a.db", free_port()
    (tmp_path / "token").write_text(output_of("token", "create", "--scope", "read", "--db", db))
    with Server(db, env={"TUNEBASE_ADMIN_TOKEN": "a" * 32}) as server:
        server.http.headers["Authorization"] = f"Bearer {'a' * 32}"
        text = (FOLDER / "prometheus.yml").read_text().replace("30s", "400ms")
        text = text.replace("server:8750", f"127.0.0.1:{server.port}")
        (tmp_path / "prometheus.yml").write_text(text.replace("/run/secrets/metrics_token", "token"))
        shutil.copy(FOLDER / "alerts.yml", tmp_path)
        flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
        with subprocess.Popen(["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"]) as process:
            prometheus = Prometheus(port)
            try:
                wait_until(prometheus.has_scraped)
                yield server, prometheus
            finally:
                process.kill()
                prometheus.http.close()


def fill(server):
    for host in ("a", "b", "c", "slow"):
        factor = 1.5 if host == "slow" else 1
        server.post(new_run(host=host), [result(n, block=n, latency_ms=factor) for n in range(10)])
    server.post(new_run(host="broken"), [result(n, block=n, status="crashed") for n in range(120)])
    searches = [new_search("matmul", "missed", configs=8, spent_s=10) for _ in range(90)]
    searches += [new_search("matmul", "reused", spent_s=1) for _ in range(30)]
    for _ in range(2):
        server.post_searches(*searches)


def test_the_dashboard_and_the_alerts_show_what_happens(watched):
    server, prometheus = watched
    panels = json.loads((FOLDER / "grafana" / "dashboards" / "tunebase.json").read_text())["panels"]
    queries = {panel["title"]: target["expr"] for panel in panels for target in panel["targets"]}
    assert prometheus.alerts() == {}

    fill(server)
    expected = {
        "TunebaseSlowGpu": "A GPU of slow takes 50% longer than its peers, "
        "by its newest timings in the last 7 days.",
        "TunebaseManyFailures": f"75% of the results on {H100} failed in the last 1 hour.",
        "TunebaseReuseMisses": "75% of the last hour's look-ups found no winner.",
    }
    wait_until(lambda: prometheus.alerts() == expected)
    wait_until(lambda: all(map(prometheus.values, queries.values())))
    assert prometheus.values("sum(tunebase_searches_total)") == [120]
    assert prometheus.values("sum(tunebase_tuning_saved_seconds_total)") == [30 * 9]
    shown = {title: prometheus.values(query)[0] for title, query in queries.items()}
    assert (shown["Slow GPUs"], shown["Failure share"]) == (1, 0.75)
    assert shown["Reuse hits"] == pytest.approx(0.25)
    # Prometheus extrapolates an increase, so only its size is known.
    assert 270 <= shown["Tuning time saved"] < 930 <= shown["Tuning time spent"]

    # An alert on a misspelt metric would never fire, and never fail.
    (group,) = prometheus.ask("/rules")["groups"]
    for rule in group["rules"]:
        assert rule["health"] == "ok", rule
        assert all(map(prometheus.values, re.findall(r"\b(?:tunebase_\w+|up\b)", rule["query"]))), rule

    for host in ("slow", "broken"):
        server.http.post("/v1/exclusions", params={"host": host}, json={}).raise_for_status()
    wait_until(lambda: prometheus.alerts().keys() == {"TunebaseReuseMisses"})
    server.kill()
    wait_until(lambda: "TunebaseDown" in prometheus.alerts())
