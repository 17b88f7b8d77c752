"""One browser and two servers for all tests of the pages."""

import asyncio
import shlex
import shutil

import pytest

from support.browser import Watch
from support.commands import output_of
from support.missing import skip_except_in_ci
from support.server import Server

_PUBLIC = ("helion-csv", "t4", "kernel-tuner", "dejavu", "inductor-log")
_MOE_OPTIONS = (
    "--kernel fused_moe --device 'NVIDIA H100 80GB HBM3' --latency-column kernel_time --latency-unit us "
    "--key-column num_tokens --config-column config"
)
# The headless shell draws the same pages, and builds no browser window around each.
_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """An open server. Each module posts its own small data, under kernel names and hosts of its own."""
    with Server(tmp_path_factory.mktemp("site") / "site.db") as running:
        yield running


@pytest.fixture(scope="session")
def real_site(real_data, tmp_path_factory):
    """An open server that holds the real files. Tests only read it."""
    folder = tmp_path_factory.mktemp("real")
    with Server(folder / "real.db") as running:
        moe_log = real_data / "public" / "vllm-moe" / "tune_log_g4small.txt.gz"
        paths = [real_data / "logs", real_data / "sweeps", *(real_data / "public" / name for name in _PUBLIC)]
        for arguments in paths, [moe_log, *shlex.split(_MOE_OPTIONS)]:
            output_of("import", *arguments, "--url", running.url, env={"TUNEBASE_HOME": str(folder)})
        yield running


@pytest.fixture(scope="session")
def _chromium():
    program = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if program is None:
        skip_except_in_ci("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        loop = asyncio.get_running_loop()
        yield chromium, loop
        asyncio._set_running_loop(loop)
        chromium.close()


@pytest.fixture(scope="module")
def browser(_chromium):
    """Playwright leaves its event loop marked as running, which would fail `asyncio.run` in other modules."""
    chromium, loop = _chromium
    asyncio._set_running_loop(loop)
    yield chromium
    asyncio._set_running_loop(None)


@pytest.fixture
def page(browser):
    """A fresh tab. Its test fails on any console error, CSP report, dialog or request to another host."""
    context = browser.new_context(viewport={"width": 1360, "height": 900})
    context.set_default_timeout(60_000)
    watch = Watch(context)
    yield context.new_page()
    context.close()
    assert watch.faults == []
