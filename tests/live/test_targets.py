"""Naming a target and its functions."""

import json
import os

import pytest

from harness import breakpoints
from self_report import own_counts

pytestmark = pytest.mark.vm


def test_counts_edges_and_output(lab, trace):
    steps = lab.copy("steps")
    result, profile = trace([steps, 100])
    assert (result.status, result.stdout) == lab.run(steps, 100)[:2]
    profile.assert_exact(own_counts(result.stdout))
    expected = {("main", "step"): 1, ("step", "work"): 100, ("work", "leaf"): 200}
    assert expected.items() <= profile.edges().items()


@pytest.mark.parametrize("options", [
    ["-f", "step", "-f", "l?af"],
    ["-f", "exe:step", "-f", "step*:leaf"],
    ["-x", "work"],
    ["-f", "@patterns"],
], ids=" ".join)
def test_an_edge_skips_functions_that_are_not_selected(lab, options):
    (lab.directory / "patterns").write_bytes(b"\xef\xbb\xbfstep\r\n\r\nleaf\r\n")
    _, profile = lab.attach([lab.copy("steps")], *options)
    edges = {edge: calls for edge, calls in profile.edges().items() if edge[1] in ("step", "work", "leaf")}
    assert edges == {("main", "step"): 1, ("step", "leaf"): 200}


def test_an_untraced_caller_is_named(lab, trace):
    _, profile = trace([lab.copy("steps")], "-f", "leaf")
    assert profile.edges() == {("work", "leaf"): 200}


def test_a_function_in_a_library(lab):
    _, profile = lab.attach([lab.copy("steps")], "-f", "libc.so*:fflush")
    assert list(profile.calls().values()) == [1]
    assert "libc.so" in profile.row("fflush")["object"]


def test_list_shows_the_plan_and_attaches_nothing(lab):
    steps = lab.copy("steps")
    target = lab.start_gated(steps)
    listed = lab.livegrind("list", "-p", target.pid, "-f", "exe:step", "-f", "leaf", "--format", "json")
    rows = {row["function"]: row for row in json.loads(listed.stdout)["rows"]}
    assert rows.keys() == {"step", "leaf"}
    assert all(row["entry"] and row["cost_ns"] > 0 for row in rows.values())
    assert rows["step"]["exit"] != rows["leaf"]["exit"]
    assert breakpoints(target.pid, steps) == 0


def test_default_outputs_are_private(lab):
    target = lab.start_gated(lab.copy("steps"))
    assert lab.livegrind("record", "-p", target.pid, "-d", "0.1").status == 0
    for name in f"callgrind.out.{target.pid}", f"livegrind.{target.pid}.lgdb":
        assert (lab.directory / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("options, user", [([], 65534), (["--as-root"], 0)])
def test_under_sudo_the_command_and_the_outputs_are_the_users(public_lab, options, user):
    sudo = {"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    shell = public_lab.copy("/bin/sh")
    script = f"id -u; exec {public_lab.copy('steps')}"
    result, profile = public_lab.launch([shell, "-c", script], "-f", "steps:work", *options, env=sudo)
    assert result.stdout.startswith(f"{user}\n")
    assert profile.calls() == {"work": 100}
    assert os.stat(profile.path).st_uid == 65534
