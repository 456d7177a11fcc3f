# SPDX-License-Identifier: BSD-2-Clause
"""Figures that reports derive from the tree are right, or are marked."""

import jobs
import pytest

from harness import LIVEGRIND, Profile
from sample_profile import export, write_sample
from saved import game, succeed


def record_call_paths(lab, level_count, *options):
    """Returns the profile, and the fixture's own {function: inclusive bytes}."""
    program = lab.copy("parallel/call_paths")
    result, profile = jobs.record(lab, jobs.mpirun("openmpi", 1, program, level_count), "-f", "call_paths:*", *options)
    assert result.status == 0, result.stderr
    return profile, {name: int(size) for name, size in jobs.tagged(result.stdout, "inclusive")}


@pytest.mark.parametrize("options", [[], ["--max-nodes", 128]], ids=["default", "full_tree"])
def test_inclusive_mpi_bytes_equal_the_programs_own(lab, options):
    profile, expected = record_call_paths(lab, 6, *options)
    assert ("calls_without_context" in profile.losses()) == bool(options)
    rows = {row["function"]: row for row in profile.rows()}
    for column in "sent_bytes", "received_bytes":
        assert {name: rows[name][column] for name in expected} == expected
        assert sum(row[f"self_{column}"] for row in rows.values()) == expected["run_all"]
    assert all(rows[name]["time_exact"] for name in expected)
    assert (rows["post_receive"]["sent_bytes"], rows["post_receive"]["received_bytes"]) == (0, expected["run_all"])


def test_bytes_are_lower_bounds_once_the_call_path_table_is_full(lab):
    profile, expected = record_call_paths(lab, 15, "--max-nodes", 128)
    assert profile.losses()["mpi_calls_without_path"] > 0
    rows = {row["function"]: row for row in profile.rows()}
    assert rows["run_all"]["sent_bytes"] < expected["run_all"]
    for name, size in expected.items():
        assert rows[name]["sent_bytes"] == size or (rows[name]["sent_bytes"] < size and not rows[name]["time_exact"])
    assert rows["MPI_Send"]["sent_bytes"] == expected["run_all"]


def test_allocations_and_groups_in_a_full_tree(lab):
    profile, expected = record_call_paths(lab, 6, "--max-nodes", 128, "-e", "alloc")
    rows = {row["function"]: row for row in profile.rows()}
    assert rows["right4"]["allocations"] == rows["right4"]["calls"] * 8
    assert rows["right4"]["allocated_bytes"] == expected["right4"]
    for name in "run_all", "right4":
        group = profile.rows("summary", "--label", f"group={name}")[-1]
        assert (group["mean_ns"] == rows[name]["total_ns"]) or not group["time_exact"]


def test_late_time_is_a_lower_bound_when_ranks_are_recorded_apart(lab):
    program = jobs.fixture(lab, "phases", "openmpi")
    _, together = jobs.record(lab, jobs.mpirun("openmpi", 2, program, "uneven"), "-o", "split%r.lgdb")
    command = jobs.mpirun("openmpi", 2, LIVEGRIND, "record", "--mpi", "-o", "apart%r.lgdb", "--", program, "uneven")
    assert jobs.start(lab, command).finish().status == 0
    for name, is_exact in ("split", True), ("apart", False):
        merged = Profile(lab.directory / f"{name}.lgdb")
        succeed(lab, "merge", f"{name}0.lgdb", f"{name}1.lgdb", "-o", merged.path)
        assert merged.losses().get("ranks_recorded_apart") == (None if is_exact else 2)
        assert {row["late_exact"] for row in merged.rows("waits") + merged.rows("mpi", "-f", "MPI_Barrier")} \
            == {is_exact}
        assert (">=0 ns" in succeed(lab, "report", merged.path, "--view", "waits")) != is_exact
    assert together.rows("waits")[0]["late_ns"] > 0
    assert not Profile(lab.directory / "apart0.lgdb").rows("waits")[0]["late_exact"]


def test_a_task_on_a_worker_adds_nothing_to_the_summary(lab):
    result, profile = lab.launch([lab.copy("parallel/tasks")], "--omp", "-f", "run_task", env=jobs.ENVIRONMENT)
    assert result.status == 0, result.stderr
    assert any("run_task" in path and "main" not in path for path in profile.paths())
    summary = {row["name"]: row["mean_ns"] for row in profile.rows("summary")}
    assert summary["openmp"] == pytest.approx(int(jobs.tagged(result.stdout, "region")[0][0]), rel=0.25)


def test_time_off_the_cpu_does_not_hide_a_rough_cpu_time(lab):
    _, profile = lab.launch([lab.copy("costs/sleeping_caller")], "-f", "exe:*", "-e", "cpu")
    row = profile.row("call_then_sleep")
    assert row["raw_total_ns"] - row["total_ns"] > row["cpu_ns"]
    assert row["time_rough"]


def test_kcachegrind_gets_marks_in_the_lines_that_it_keeps(lab):
    """Its loader keeps `cmd:`, the last `desc: Trigger:` and names, and no other description or comment."""
    lines = export(lab, write_sample(lab), "a.callgrind").read_text().splitlines()
    [command] = [line for line in lines if line.startswith("cmd:")]
    [trigger] = [line for line in lines if line.startswith("desc: Trigger:")]
    for topic in "Loss contexts_lost", "Marked calls missing", "Marked untimed", "Placeholders":
        assert topic in command and f"{topic}: " in trigger
    names = {line.partition(") ")[2] for line in lines if line.startswith(("fn=", "cfn="))}
    assert {"deflate [calls missing]", "flush [returns missing]", "serve", "hash"} <= names


def test_repeated_filters_accumulate(lab):
    path = game(lab).path
    for command in ["report", path], ["diff", path, path]:
        csv = succeed(lab, *command, "-f", "frame", "-f", "leaf", "--format", "csv")
        assert sorted(line.split(",")[0] for line in csv.splitlines()[1:]) == ['"frame"', '"leaf"']
        result = lab.livegrind(*command, "-f", "absent", "-f", "leaf")
        assert result.status == 2 and "'absent'" in result.stderr


@pytest.mark.parametrize("command, option", [
    ("report game.lgdb", "--pid 1"), ("report game.lgdb", "--rank 0"), ("report game.lgdb", "--sort calls"),
    ("diff game.lgdb game.lgdb", "--fail-above 5"), ("export game.lgdb -o a.svg", "--metric total"),
    ("merge game.lgdb -o a.svg", "--format svg"), ("names game.lgdb", "--prefix f"),
    ("top", "--input game.lgdb"), ("top -i game.lgdb", "--metric total"),
])
def test_a_single_valued_option_cannot_be_repeated(lab, command, option):
    game(lab)
    result = lab.livegrind(*f"{command} {option} {option}".split())
    assert result.status == 2 and f"{option.split()[0]} was given more than once" in result.stderr


def test_browsing_refuses_recording_options(lab):
    result = lab.livegrind("top", "-i", game(lab).path, "-f", "leaf")
    assert result.status == 2 and "top -i: invalid option" in result.stderr
