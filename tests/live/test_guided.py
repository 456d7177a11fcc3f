"""The exports for profile-guided optimisation, with their real readers."""

import re

import pytest

import guided


def profile_scanner(lab):
    program = guided.build(lab, "blocks/scanner.c", "scanner")
    result, profile = lab.attach([program], "--blocks", "scan*")
    return program, result.stdout, profile


@pytest.mark.host
def test_profgen_and_clang(lab):
    program, expected, profile = profile_scanner(lab)
    samples = guided.through_profgen(lab, profile, program)
    heads = dict(re.findall(r"^(\w+):\d+:(\d+)$", samples.read_text(), re.MULTILINE))
    assert int(heads["scan_token"]) == profile.calls()["scan_token"]

    options = f"-fprofile-sample-use={samples}", "-S", "-emit-llvm"
    code = guided.build(lab, "blocks/scanner.c", "scanner.ll", *options).read_text()
    assert f'"function_entry_count", i64 {heads["scan_token"]}}}' in code and "branch_weights" in code
    result = lab.run(guided.build(lab, "blocks/scanner.c", "guided", options[0]))
    assert (result.status, result.stdout) == (0, expected)


@pytest.mark.host
def test_bolt(lab):
    program, expected, profile = profile_scanner(lab)
    optimised, report = guided.through_bolt(lab, profile, program)
    assert "invalid" not in report and "stale" not in report
    branches = [row for row in profile.rows("branches") if row["kind"] == "branch"]
    assert guided.bolt_figure(report, "taken conditional branches") == sum(row["count"] for row in branches)
    assert guided.bolt_figure(report, "all conditional branches") == sum(row["executed"] for row in branches)
    result = lab.run(optimised)
    assert (result.status, result.stdout) == (0, expected)


def test_they_are_refused_without_blocks(lab):
    program = lab.copy("blocks/scanner")
    result = lab.livegrind("record", "-o", "a.fdata", "--", program)
    assert (result.status, result.stdout) == (2, "") and "--blocks" in result.stderr
    _, profile = lab.launch([program], "-f", "scan")
    result = lab.livegrind("export", profile.path, "-o", "a.profgen")
    assert result.status == 2 and "--blocks" in result.stderr
