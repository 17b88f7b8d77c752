"""One browser and two servers for all tests of the pages."""

import os
import shutil

import pytest

from support.browser import Watch
from support.commands import output_of
from support.server import Server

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
        output_of("import", real_data, "--url", running.url, env={"TUNEBASE_HOME": str(folder)})
        yield running


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: while playwright runs, its thread cannot call `asyncio.run`."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        reason = "Chromium is not installed"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab. Its test fails on any console error, CSP report, dialog or request to another host."""
    context = browser.new_context(viewport={"width": 1360, "height": 900})
    context.set_default_timeout(60_000)
    watch = Watch(context)
    yield context.new_page()
    context.close()
    assert watch.faults == []
