"""A tab of headless Chromium that notes whatever a page must never do."""

from urllib.parse import urlsplit

_REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`))"""


class Watch:
    def __init__(self, context):
        self.faults = []
        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("console", self._note_message)
        context.on("weberror", lambda event: self.faults.append(f"uncaught: {event.error}"))
        context.on("dialog", self._note_dialog)
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", self._refuse)

    def _note_message(self, message):
        if message.type == "error":
            self.faults.append(f"console: {message.text} ({message.location.get('url')})")

    def _note_dialog(self, dialog):
        self.faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def _refuse(self, route):
        self.faults.append(f"another host: {route.request.url}")
        route.abort()


def visit(page, server, path):
    """Open a page, which must answer 200, and wait for the sections that load by themselves."""
    answer = page.goto(server.url + path)
    assert answer.status == 200, page.inner_text("body")
    page.locator("[aria-busy=true]").first.wait_for(state="detached")
    assert page.locator("[data-load] > .problem").all_inner_texts() == []
    return page


def cells(page, table):
    """The text of a table's rows, by the table's name."""
    rows = page.locator(f"#{table} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))")
