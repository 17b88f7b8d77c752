import time

import pytest

from support.browser import visit
from support.records import new_run, result
from support.server import Server
from tunebase_server.storage.db import tokens
from tunebase_server.storage.db.database import Database
from tunebase_server.web.access import COOKIE, session_for
from tunebase_server.web.links import url
from tunebase_server.web.site import _ROUTERS

ADMIN = "a-secret-from-the-environment"
QUERY = url("/sql", sql="select 6000 * 7 as answer")
BROWSER = {"User-Agent": "Mozilla/5.0"}


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    """It needs a token, and stays empty."""
    env = {"TUNEBASE_ADMIN_TOKEN": ADMIN, "TUNEBASE_LOG_LEVEL": "debug", "TUNEBASE_SQL_MAX_ROWS": "2"}
    with Server(tmp_path_factory.mktemp("closed") / "closed.db", env=env) as running:
        yield running


@pytest.fixture
def database(closed):
    opened = Database(closed.db)
    yield opened
    opened.close()


@pytest.fixture
def http(closed):
    closed.http.cookies.clear()
    return closed.http


def test_a_read_token_signs_in_until_sign_out_or_revocation(page, closed, database):
    token = tokens.create(database, "reader", ["read"])
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def sign_in():
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    visit(page, closed, QUERY)
    sign_in()
    assert page.url == closed.url + QUERY
    assert "has not run" in page.inner_text(".notice")
    page.get_by_role("button", name="Run").click()
    assert page.inner_text("#rows td") == "42000"
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["secure"]) == (True, "Lax", False)

    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert visit(page, closed, "/").inner_text("h1") == "Sign in"
    sign_in()
    assert page.inner_text("h1") == "No results yet"
    assert f"tunebase sweep example:matmul --url {closed.url}\n" in page.inner_text("main")

    tokens.revoke(database, "reader")
    assert visit(page, closed, "/").inner_text("h1") == "Sign in"
    assert token not in cookie["value"] + closed.log() + "".join(requested)


def test_every_page_needs_a_token(http):
    paths = {route.path for router in _ROUTERS for route in router.routes if "GET" in route.methods}
    paths = {path for path in paths if not path.endswith((".js", ".css")) and "{" not in path}
    assert len(paths) > 5
    assert {path for path in paths if http.get(path).status_code != 303} == {"/sign-in", "/docs"}


def test_the_cookie_opens_no_rest_route(http):
    http.post("/sign-in", data={"token": ADMIN})
    assert http.get("/").status_code == 200
    run = new_run()
    for headers in {}, {"Authorization": f"Bearer {http.cookies[COOKIE]}"}:
        posted = http.post("/v1/results", json={"run": run, "results": [result(0)]}, headers=headers)
        assert posted.status_code == http.delete(f"/v1/runs/{run['id']}", headers=headers).status_code == 401


def test_other_tokens_do_not_sign_in(http, database):
    for token, status in (tokens.create(database, "writer", ["write"]), 403), ("tb_\N{SNOWMAN}", 401):
        answer = http.post("/sign-in", data={"token": token})
        assert (answer.status_code, "set-cookie" in answer.headers) == (status, False)
        assert token not in answer.text


def test_a_session_expires_and_cannot_be_prolonged(http):
    now, digest = int(time.time()), tokens.digest_of(ADMIN.encode())
    expired = session_for(digest, now - 1)
    sessions = [
        session_for(digest, now + 600),
        expired,
        expired.replace(str(now - 1), str(now + 600)),
        digest,
    ]
    statuses = [http.get("/", headers={"Cookie": f"{COOKIE}={each}"}).status_code for each in sessions]
    assert statuses == [200, 303, 303, 303]


def test_the_cookie_is_secure_under_https(closed, http):
    headers = {"Origin": closed.url.replace("http", "https")}
    assert "; Secure" in http.post("/sign-in", data={"token": ADMIN}, headers=headers).headers["set-cookie"]


@pytest.mark.parametrize("elsewhere", ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example"])
def test_signing_in_leads_only_to_this_server(http, site, elsewhere):
    assert http.post("/sign-in", data={"token": ADMIN, "next": elsewhere}).headers["location"] == "/"
    assert site.http.get("/sign-in", params={"next": elsewhere}).headers["location"] == "/"


@pytest.mark.parametrize("path", ["/sign-in", "/sign-out"])
def test_another_site_cannot_send_the_forms(http, path):
    assert http.post(path, data={"token": ADMIN}, headers={"Origin": "https://a.example"}).status_code == 403


def test_a_cut_answer_says_so(http):
    http.post("/sign-in", data={"token": ADMIN})
    asked = {"sql": "values (1), (2), (3)"}
    assert "was cut" in http.get("/sql", params=asked).text
    assert "query-truncated.csv" in http.get("/sql.csv", params=asked).headers["content-disposition"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "https://a.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
    ids=str,
)
def test_an_open_server_keeps_its_pages_from_other_sites(site, headers):
    for path in "/", "/runs", QUERY, "/sql.csv?sql=select+1":
        assert site.http.get(path, headers=headers).status_code == 403


def test_a_query_linked_from_another_site_waits_for_run(page, site):
    page.set_content(f'<a href="{site.url}{QUERY}">Look</a>')
    page.click("a")
    assert "has not run" in page.inner_text(".notice")
    assert page.locator("#rows").count() == 0
    page.get_by_role("button", name="Run").click()
    assert page.inner_text("#rows td") == "42000"


def test_without_fetch_metadata_a_browser_must_come_from_these_pages(site):
    referrers = "http://a.example/", f"{site.url}/sign-in", f"{site.url}/sign-in?next=/sql"
    for headers in BROWSER, *(BROWSER | {"Referer": each} for each in referrers):
        assert "42000" not in site.http.get(QUERY, headers=headers).text
        assert site.http.get("/sql.csv?sql=select+1", headers=headers).status_code == 303
    assert "42000" in site.http.get(QUERY, headers=BROWSER | {"Referer": f"{site.url}/sql"}).text


@pytest.mark.parametrize("path", ["/", "/docs", "/no-such-page", "/static/site.js"])
def test_pages_carry_a_strict_policy(site, path):
    headers = site.http.get(path).headers
    policy = dict(part.split(" ", 1) for part in headers["content-security-policy"].split("; "))
    assert policy["script-src"] == "'self'"
    assert (policy["style-src"] == "'self'") == (path != "/docs")
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert headers["x-content-type-options"] == "nosniff"
