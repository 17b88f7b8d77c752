"""The manual's commands work, and nothing public is left out of it."""

import itertools
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import tunebase
from support.manual import REFERENCE, blocks
from support.records import new_run, result
from support.server import Server
from tunebase.cli import app
from tunebase_server.settings import ServerSettings

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]}
MANUAL = "\n".join(PAGES.values())
EXAMPLE_URL = "http://127.0.0.1:8750"


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def flags(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}


def fill(server):
    """What the examples take for granted: a tuned matmul, and some of Inductor's reductions."""
    rows = []
    for size, block, warps in itertools.product((128, 256, 512, 1024), (32, 64, 128), (4, 8)):
        latency_ms = size / block + block / 16 + warps / 100
        matmul = {"key": dict.fromkeys("MNK", size), "config": {"BLOCK_M": block, "num_warps": warps}}
        reduction = {"key": {"x": size}, "config": {"XBLOCK": block, "num_warps": warps}}
        for kernel, members in (("matmul", matmul), ("triton_red_fused_sum", reduction)):
            rows.append(result(len(rows), kernel, latency_ms=latency_ms, elapsed_s=len(rows), **members))
    server.post(new_run(algorithm="exhaustive"), rows)


@pytest.mark.parametrize(
    "page",
    [path for path in PAGES if blocks(PAGES[path], "sh")],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_the_documented_commands_run(page, server, tmp_path, monkeypatch):
    fill(server)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TUNEBASE_URL", server.url)
    for block in blocks(PAGES[page], "sh"):
        if serving := re.fullmatch(r"tunebase serve --db (\S+)\n", block):
            with Server(serving[1]) as started:
                assert started.stop() == 0
            continue
        script = 'curl() { command curl --fail-with-body --noproxy "*" "$@"; }\n' + block
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"


def test_the_python_client_examples_run(server):
    script = "\n".join(blocks(PAGES[REFERENCE / "client.md"], "python")).replace(EXAMPLE_URL, server.url)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0.0101" in done.stdout


def test_the_worked_winner_is_the_one_that_the_server_names(tmp_path):
    page = PAGES[DOCS / "concepts.md"]
    (script,) = blocks(page, "python")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == blocks(page, "text")[-1], done.stderr


def test_examples_that_cannot_run_here_use_real_commands_and_flags():
    known = {path: flags(command) for path, command in commands()}
    lines = re.findall(r"^\s*(?:exec )?tunebase ([a-z].*)", MANUAL.replace("\\\n", ""), re.MULTILINE)
    examples = [line for line in lines if "--" in line and "`" not in line]
    assert len(examples) > 20
    for line in examples:
        words = list(itertools.takewhile(lambda word: word != "--", shlex.split(line, comments=True)))
        (path,) = (path for path in known if tuple(words[: len(path)]) == path)
        assert {word for word in words if word.startswith("--")} <= known[path], line


def test_every_command_and_flag_is_documented():
    page = PAGES[REFERENCE / "commands.md"]
    assert page == runpy.run_path(str(DOCS / "write_commands.py"))["page"]() + "\n", "Run `make docs`."
    for path, command in commands():
        section = page.partition(f"## `{' '.join(path)}`\n")[2].partition("\n## ")[0]
        shown = {flag for each in command.params if not each.hidden for flag in each.opts if "--" in flag}
        assert shown <= set(re.findall(r"--[\w-]+", section)), path
        assert all(each.help for each in command.params), path


def test_every_command_has_a_whole_summary_and_examples_that_parse():
    for group in {path[:-1] for path, _ in commands()}:
        assert "...\n" not in CliRunner().invoke(app, [*group, "--help"]).output.partition("Commands:")[2]
    for path, command in commands():
        examples = re.findall(r"^ +tunebase (.*)", command.epilog, re.MULTILINE)
        assert examples, path
        for words in map(shlex.split, examples):
            assert tuple(words[: len(path)]) == path
            command.make_context(path[-1], words[len(path) :])


def test_every_setting_is_documented():
    sources = [path.read_text() for folder in ("client", "server") for path in (ROOT / folder).rglob("*.py")]
    variables = set(re.findall(r"_?TUNEBASE_[A-Z_]+", "\n".join(sources)))
    variables |= {f"TUNEBASE_{name.upper()}" for name in ServerSettings.model_fields}
    assert sorted(name for name in variables if f"`{name}`" not in MANUAL) == []


def test_every_route_and_python_name_is_documented(server):
    routes = server.http.get("/openapi.json").json()["paths"]
    rest = PAGES[REFERENCE / "rest.md"]
    assert [route for route in routes if route not in rest] == []
    members = [name for kind in (tunebase.Client, tunebase.Recorder) for name in vars(kind)]
    names = [name for name in (*tunebase.__all__, *members) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", MANUAL)] == []


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken, listed = [], set()
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / file).resolve() if file else page
            if page.name == "README.md":
                listed.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
    assert [page.name for page in list(PAGES)[1:] if page not in listed] == []
