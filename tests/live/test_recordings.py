# SPDX-License-Identifier: BSD-2-Clause
"""Real recordings, read by `report`, `export`, `merge` and `diff`, and one with over a million probes."""

import time

import pytest

from saved import columns, succeed
from test_exports import annotate, annotated_costs, figures, pprof, pprof_flat
from test_merge_diff import diff, merge


def test_the_views_of_a_real_recording_agree(lab):
    before_ns = time.time_ns()
    _, profile = lab.launch([lab.copy("steps"), 50], "-f", "step", "-f", "work", "-f", "leaf", "--trace=1000")
    after_ns = time.time_ns()
    assert columns(profile.rows("tree", "--frame", "work"), "path", "calls_per_frame") == [
        (["step"], 0.02), (["step", "work"], 1), (["step", "work", "leaf"], 2)]
    assert columns(profile.rows("callers", "-f", "leaf"), "path", "calls") == [
        (["leaf"], 100), (["work", "leaf"], 100), (["step", "work", "leaf"], 100)]
    assert columns(profile.rows("trace"), "function", "depth") == [
        ("step", 0), *[("work", 1), ("leaf", 2), ("leaf", 2)] * 50]
    [stats] = profile.rows("stats", "-f", "work")
    assert stats["calls"] == 50 and stats["min_ns"] <= stats["p50_ns"] <= stats["p99_ns"] <= stats["max_ns"]
    slowest = profile.rows("slow", "-f", "work")[0]
    assert (slowest["duration_ns"], slowest["path"]) == (stats["max_ns"], ["step", "work"])
    assert before_ns < slowest["start_unix_ns"] < after_ns
    assert columns(profile.rows("threads"), "thread", "calls", "total_ns") == [
        ("steps", 151, profile.row("step")["total_ns"])]


def test_the_readers_agree_on_a_recording_of_sqlite(lab):
    _, recorded = lab.launch([lab.copy("real/sqlite"), 100], "-f", "exe:sqlite3*", "-o", "a.callgrind", "-o", "a.pb.gz")
    own_ns = figures(recorded, "self_ns")
    assert len(own_ns) > 100
    assert annotated_costs(annotate(lab, lab.directory / "a.callgrind", "--auto=no")) == own_ns
    assert pprof_flat(pprof(lab, "a.pb.gz", "-top", "-unit=ns")) == own_ns
    assert pprof_flat(pprof(lab, "a.pb.gz", "-top", "-sample_index=calls")) == figures(recorded, "calls")


def test_real_runs_merge_across_aslr_and_diff_finds_the_extra_work(lab):
    program = lab.copy("steps")
    short, long = (lab.launch([program, calls], "-f", "work", "-f", "leaf")[1] for calls in (10, 30))
    mean = merge(lab, [short, long], "--average")
    assert columns(mean.rows("flat", "--sort", "calls"), "function", "calls", "exact") == [
        ("leaf", 40, True), ("work", 20, True)]
    status, rows = diff(lab, short, long, "--fail-above", "100", "--fail-on", "calls")
    assert (status, rows["work"]["calls_change_percent"]) == (1, 200)


@pytest.mark.parametrize("fixture, selection", [("re2", "exe:*"), ("go_library", "exe:main.*")])
def test_the_guides_gate_passes_two_runs_of_a_real_program(lab, fixture, selection):
    program = lab.copy(f"real/{fixture}")
    for name in "main.lgdb", "branch.lgdb":
        succeed(lab, "record", "-f", selection, "-o", name, "--", program)
    succeed(lab, "diff", "main.lgdb", "branch.lgdb", "--fail-above", "5", "--fail-on", "calls")


def test_fail_on_finds_more_allocations(lab):
    program = lab.copy("real/yaml")
    _, old = lab.launch([program], "-f", "main", "-e", "alloc")
    new = merge(lab, [old, old])
    options = "--fail-above", "5", "--fail-on", "allocated_bytes"
    assert (diff(lab, old, old, *options)[0], diff(lab, old, new, *options)[0]) == (0, 1)


def test_more_probes_than_the_kernel_takes_in_one_link(lab):
    last = 2**20 + 1000
    (lab.directory / "many.s").write_text(
        "".join(f".globl n{i}\n.type n{i},%function\nn{i}: ret\n.size n{i},.-n{i}\n" for i in range(last + 1)))
    (lab.directory / "main.c").write_text(f"void n0(void), n{last}(void); int main(void) {{ n0(); n{last}(); }}")
    assert lab.run("gcc", "-z", "noexecstack", "main.c", "many.s", "-o", "many").status == 0
    result, profile = lab.launch(["./many"], "-f", "n[0-9]*", "--max-probes", 2 * last)
    assert result.status == 0, result.stderr
    assert profile.edges() == {("main", "n0"): 1, ("main", f"n{last}"): 1}
