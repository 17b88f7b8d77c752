"""An import retries and splits its batches as the spool does."""

import secrets

from support.commands import run_command
from support.faulty_proxy import Answer
from support.records import new_kernel
from tunebase import Client


def test_an_import_outlasts_a_busy_server_and_loses_only_the_row_that_is_too_large(url, proxy, tmp_path):
    kernel, table = new_kernel(), tmp_path / "table.csv"
    names = [*"abcdefg", secrets.token_hex(2000), *"hij"]
    rows = "".join(f"{kernel},H100,1,x{name},ok,0.5\n" for name in names)
    table.write_text(f"kernel,device,key.M,config.name,status,latency_ms\n{rows}")
    proxy.faults.append(Answer(503))
    proxy.otherwise = lambda request: Answer(413, b"too large") if len(request.body) > 2000 else None

    assert "table.csv:9" in run_command("import", str(table), "--url", proxy.url, status=1).stderr
    with Client(url) as client:
        stored = {result["config"]["name"] for result in client.results(kernel=kernel)}
    assert stored == {f"x{name}" for name in "abcdefghij"}
