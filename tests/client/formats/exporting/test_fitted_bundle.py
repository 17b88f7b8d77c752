"""A fitted rule in a bundle."""

import json

from support.commands import run_command
from support.inductor_rules import write_rule
from support.records import new_kernel, new_run, result
from tunebase._model.bundle import Bundle, read_whole
from tunebase._model.precedent import FITTED_FOR


def test_a_fitted_rule_has_a_member_of_its_own_beside_the_other_rules(shared_server, tmp_path):
    kernel, rule, out = new_kernel(), tmp_path / "rule.json", tmp_path / "bundle.json"
    write_rule(rule)
    shared_server.post(new_run(), [result(0, kernel)])
    chosen = ["--url", shared_server.url, "--kernel", kernel]
    run_command("export", *chosen, "--to", "bundle", "--rules", "--heuristic", rule, "--out", out)
    fitted = json.loads(rule.read_text())
    line = {"rule_for": FITTED_FOR, "kernel_hash": None, "key": {}, "slowdowns": [], "fitted": fitted}
    assert json.loads(out.read_text())["rules"][1] == line
    assert [each.fitted for each in Bundle(out).rules(FITTED_FOR, None, {}, None)] == [fitted]
    winners, rules = read_whole(out)
    assert [each.kernel for each in (*winners, *rules)] == [kernel, kernel, FITTED_FOR]
