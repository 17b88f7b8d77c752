"""A console log that a release imported gains its failures, in the same runs."""

from released.test_released_client import old_command, old_python  # noqa: F401
from support.importing import import_into
from support.inductor_logs import debug_lines, failure, saved, table


def test_a_second_import_adds_only_what_was_missed(old_command, server, tmp_path):  # noqa: F811
    path = saved(tmp_path / "job.log", [*failure(), *table(), *table(m=8), *debug_lines()])
    old_command("import", path)
    before = {run["run_id"] for run in server.items("runs")}
    report = import_into(server, path)
    assert (report.stored, report.already_there, report.faults) == (3, 6, 0)
    runs = server.items("runs")
    assert sorted(run["results"] for run in runs if run["run_id"] in before) == [3, 4]
    assert len(runs) == 3
