"""Counts and times against the program's own."""

import itertools
import time

import pytest

from harness import ROOT, wait_until
from self_report import own_times

BUILDS = ["-".join(words) for words in itertools.product(
    ["gcc", "clang"], ["O0", "O2", "cet"], ["pie", "fixed", "static", "staticpie"])] + ["gcc-large-pie"]
GUEST_BUILDS = {"gcc-O2-pie", "clang-cet-fixed"}


@pytest.mark.parametrize("build", [
    pytest.param(build, marks=[pytest.mark.vm] if build in GUEST_BUILDS else []) for build in BUILDS])
def test_every_shape_of_call(lab, build):
    shapes = lab.copy(f"counts/shapes-{build}")
    result, profile = lab.launch([shapes])
    assert (result.status, result.stdout) == lab.run(shapes)[:2]
    profile.assert_agrees(result.stdout)
    profile.assert_times_add_up()
    assert [name for name in profile.calls() if name == "_start" or ".cold" in name] == []


def test_a_function_that_jumped_stays_open(lab):
    _, profile = lab.attach([lab.copy("counts/shapes-gcc-O2-pie")])
    paths = profile.paths()
    assert paths["all_shapes", "tail_calls_pointer", "pointed_leaf"] == 40
    assert paths["all_shapes", "jump_table", "tail_calls_leaf", "bare_leaf"] == 5


def test_eight_threads_lose_nothing_to_the_live_drain(lab, trace):
    result, profile = trace([lab.copy("counts/threads"), 8, 10_000], "--interval", "0.02")
    assert result.status == 0
    assert profile.calls()["work"] == 8 * 10_000 + 28
    profile.assert_agrees(result.stdout)
    profile.assert_times_add_up()


def test_probe_cost_is_subtracted(lab):
    # The shortest calls are compared: they are the ones that no other process interrupted.
    program = lab.copy("counts/millisecond")
    untraced_ns = min(own_times(lab.run(program).stderr, "parent"))
    _, profile = lab.attach([program], "-f", "parent", "-f", "child")
    profile.assert_exact({"parent": 200, "child": 20_000})
    shortest_ns = {row["function"]: row["min_ns"] for row in profile.rows("stats")}
    assert shortest_ns["parent"] == pytest.approx(untraced_ns, rel=0.05)


@pytest.mark.vm
def test_an_open_call_shows_its_time_so_far(lab):
    target = lab.start_gated(lab.copy("counts/waits"))
    recorder = lab.record("-p", target.pid, "--interval", "0.1")
    before_ns = time.monotonic_ns()
    target.go()
    target.wait_for("inside")
    inside_ns = time.monotonic_ns()
    recorder.wait_for_checkpoint({"inner": 1})
    first_ns = recorder.profile.row("inner")["total_ns"]
    wait_until(lambda: recorder.profile.row("inner")["total_ns"] > first_ns + 200e6, "time to grow")

    at_least_ns = time.monotonic_ns() - inside_ns
    profile = recorder.stop()
    at_most_ns = time.monotonic_ns() - before_ns
    profile.assert_exact({"outer": 1, "inner": 1})
    assert 0.95 * at_least_ns < profile.row("inner")["total_ns"] <= profile.row("outer")["total_ns"] < at_most_ns
    assert target.finish()[:2] == (0, "ready\ninside\nresult 42\n")


def test_source_positions(lab):
    _, profile = lab.launch([lab.copy("steps")])
    row = profile.row("work")
    source = (ROOT / "tests/fixtures/steps.c").read_text().splitlines()
    assert row["file"].endswith("tests/fixtures/steps.c")
    assert "TRACED long work(long value)" in source[row["line"] - 2:row["line"]]


def test_a_time_that_is_mostly_probe_cost_is_marked_rough(lab):
    _, profile = lab.launch([lab.copy("safety/unwind_time")])
    assert not profile.row("throws")["time_rough"]
    _, profile = lab.launch([lab.copy("steps"), 20000], "-f", "step", "-f", "work", "-f", "leaf")
    row = profile.row("step")
    assert row["time_rough"] == (row["raw_total_ns"] > 2 * row["total_ns"])
    assert ("~" in lab.livegrind("report", profile.path, "--function", "step").stdout) == row["time_rough"]
