"""Saves a release's public surface and the files that it writes, in a folder named after its commit.

Run it once, with that commit checked out, and never change what it wrote:
    PYTHONPATH=tests python tests/released/make.py
"""

import json
import os
import runpy
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import tunebase
from released import samples
from released.surface import ROOT, read_surface, read_views
from support.commands import output_of
from support.postgres import Postgres
from support.records import new_run, result
from support.server import Server

HELION_REPORT = {
    "kernel_name": "add",
    "specialization_key": "((torch.float16, torch.Size([4096]), (1,)), 'cuda')",
    "hardware": "NVIDIA H100",
    "total_search_space_size": "96",
    "search_algorithm": "PatternSearch",
    "configs_tested": 2,
    "dimensions": [{"name": "num_warps", "cardinality": 2, "possible_values": [4, 8]}],
}


def save_surface(folder, server, postgres):
    with Server(postgres.new_database()) as other:
        views = {"sqlite views": read_views(server), "postgres views": read_views(other)}
    sections = [
        f'"{section}": {{\n'
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(part)}" for name, part in parts.items())
        + "\n}"
        for section, parts in (read_surface(server) | views).items()
    ]
    (folder / "surface.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


def save_spool(folder, scratch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        recorder = tunebase.Recorder(f"http://127.0.0.1:{deaf.getsockname()[1]}", **samples.RUN_FACTS)
        common = {"kernel": "scale", "key": {"n": 1024}, "kernel_source": samples.SOURCE}
        for logged in samples.LOGGED:
            recorder.log(**common, **logged, measured_at=samples.MEASURED_AT)
        recorder.close(timeout=0)
    (segment,) = scratch.rglob("*.spool")
    (folder / "spool").mkdir()
    shutil.copy(segment, folder / "spool" / "segment.spool")  # Its own name has a hash of the host's.


def save_bundle(folder, server):
    output_of("run", "--url", server.url, *samples.tune(3, 1, 2))
    bundle = folder / "bundle.json"
    output_of("export", "--url", server.url, "--to", "bundle", "--kernel", "tiny", "--out", bundle)
    (winner,) = json.loads(bundle.read_text())["winners"]
    bundle.write_text(bundle.read_text().replace(winner["device"], "DEVICE"))  # It names this host's CPU.


def save_rule(folder, server, scratch):
    server.post(new_run(), samples.timings_to_fit())
    files = ["--dump", folder / "rule.json", "--out", scratch / "pick.py"]
    output_of("heuristic", "--url", server.url, "--kernel", "fitted", "--rule", "learned", *files)
    pick = runpy.run_path(scratch / "pick.py")["pick"]
    (folder / "picks.json").write_text(json.dumps([[key, pick(**key)] for key in samples.UNSEEN_KEYS]) + "\n")


def save_database(folder, scratch, postgres):
    """With a sweep's search space, Helion's, a ban and a pin."""
    plan = output_of(
        "sweep", samples.JOBS / "spec.py", "--dry-run", "--target", "cuda:90", "--format", "json"
    )
    (space,) = json.loads(plan)
    file, url = scratch / "stored.db", postgres.new_database()
    with Server(file) as server, tunebase.Client(server.url) as client:
        configs = [{"BLOCK": block, "num_stages": 2} for block in (16, 32, 64)]
        results = [
            result(seq, kernel, latency_ms=1.0 + seq % 3, config=configs[seq % 3])
            for seq, kernel in enumerate(["matmul"] * 3 + ["softmax"] * 3)
        ]
        client.post(new_run(id=str(uuid.UUID(int=1)), tuner="tunebase", search_space=space), results[:3])
        client.post(new_run(id=str(uuid.UUID(int=2))), results[3:])
        client.rule("ban", kernel="matmul", config=configs[0], reason="hangs")
        client.rule("pin", kernel="softmax", config=configs[2], reason="reviewed")
        report = json.dumps(HELION_REPORT, indent=2)
        output_of("import", "-", "--from", "helion-search-space", "--url", server.url, stdin=report)
    output_of("db", "copy", url, "--db", file)
    with closing(sqlite3.connect(file)) as connection:
        (folder / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    dump = subprocess.check_output([postgres.programs / "pg_dump", "--inserts", "-O", "-x", url], text=True)
    lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET "))]
    (folder / "postgres.sql").write_text("\n".join(lines) + "\n")


def main():
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=ROOT, text=True).strip()
    folder = Path(__file__).with_name(commit)
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith("TUNEBASE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        scratch = Path(name)
        os.environ["TUNEBASE_HOME"] = str(scratch / "home")
        with Server(scratch / "scratch.db") as server:
            save_surface(folder, server, postgres)
            save_bundle(folder, server)
            save_rule(folder, server, scratch)
        save_database(folder, scratch, postgres)
        save_spool(folder, scratch)


if __name__ == "__main__":
    main()
