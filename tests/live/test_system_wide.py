"""Many processes at once. Every -b names a private copy, which only the test's processes map."""

import re
from pathlib import Path

import pytest
from harness import wait_until

vm = pytest.mark.vm


@vm
def test_an_executable_now_and_later(lab):
    steps = lab.copy("steps")
    earlier = lab.start_gated(steps, 1)
    recorder = lab.record("-b", steps, "-f", "work")
    later = lab.start(steps, 10)
    another_file = lab.start(lab.copy("steps", "twin"), 100)
    assert [process.finish().status for process in (earlier, later, another_file)] == [0, 0, 0]
    profile = recorder.stop()
    profile.assert_exact({"work": 11})
    assert profile.calls_by("pid") == {earlier.pid: 1, later.pid: 10}
    assert profile.edges() == {("step", "work"): 11}


@vm
def test_a_library_from_its_first_call(lab):
    library = lab.copy("system/libfirst.so")
    recorder = lab.record("-b", library, "-f", "first_*")
    assert lab.run(lab.copy("system/loader"), library).status == 0
    assert lab.run(lab.copy("steps"), env={"LD_PRELOAD": str(library)}).status == 0
    profile = recorder.stop()
    profile.assert_exact({"first_constructor": 2, "first_work": 102})
    assert profile.calls_by("process") == {"loader": 102, "steps": 2}


@vm
def test_exceptions_in_a_process_that_starts_later(lab):
    program = lab.copy("safety/exceptions")
    untraced = lab.run(program)
    recorder = lab.record("-b", program)
    assert lab.run(program)[:2] == untraced[:2]
    recorder.stop().assert_agrees(untraced.stdout)


@vm
def test_a_program_that_a_plugin_throws_through(lab):
    """Nothing in the traced file says that its process will unwind."""
    host, _ = lab.copy("safety/plugin_host"), lab.copy("safety/libthrowing.so")
    untraced = lab.run(host)
    recorder = lab.record("-b", host)
    assert lab.run(host)[:2] == untraced[:2]
    recorder.stop().assert_agrees(untraced.stdout)


@vm
@pytest.mark.parametrize("narrows_a_binary", [False, True], ids=["alone", "with -b"])
def test_several_pids(lab, narrows_a_binary):
    steps = lab.copy("steps")
    first, second, third = (lab.start_gated(steps, calls) for calls in (1, 10, 100))
    binary = ["-b", steps] if narrows_a_binary else []
    recorder = lab.record("-p", f"{first.pid},{third.pid}", *binary, "-f", "work")
    assert [process.finish().status for process in (second, first, third)] == [0, 0, 0]
    profile = recorder.stop()
    profile.assert_exact({"work": 101})
    assert profile.calls_by("pid") == {first.pid: 1, third.pid: 100}


def test_a_cgroup_narrows_a_binary(lab, cgroup):
    def inside(path):
        return {"preexec_fn": lambda: (path / "cgroup.procs").write_text("0")}

    steps = lab.copy("steps")
    earlier = lab.start_gated(steps, 1, **inside(cgroup))
    recorder = lab.record("-b", steps, "--cgroup", cgroup, "-f", "work")
    nested = lab.start(steps, 10, **inside(cgroup / "nested"))
    outside = lab.start(steps, 100)
    assert [process.finish().status for process in (earlier, nested, outside)] == [0, 0, 0]
    profile = recorder.stop()
    profile.assert_exact({"work": 11})
    assert profile.calls_by("pid") == {earlier.pid: 1, nested.pid: 10}


def test_a_cgroups_ended_members_take_no_room(lab, cgroup):
    """A member can end between the reading of the list and its turn in it."""
    inside = {"preexec_fn": lambda: (cgroup / "cgroup.procs").write_text("0")}
    steps = lab.copy("steps")
    for _ in range(32):
        lab.start_gated(steps, **inside)
    forker = lab.start_gated(lab.copy("system/soak"), 3000, **inside)
    recorder = lab.record("--cgroup", cgroup, "--no-probes", "--interval", "0.001", "--max-threads", 96)
    assert forker.finish().status == 0
    for _ in range(4):
        saved_ns = recorder.profile.view()["duration_ns"]
        wait_until(lambda: recorder.profile.view()["duration_ns"] > saved_ns, "another checkpoint")
    # The burst itself may have outrun the recycling.
    losses = recorder.profile.losses()
    for _ in range(56):
        lab.start_gated(steps, **inside)
    assert recorder.stop().losses() == losses


def calls_of_workers(threads, calls):
    return {f"worker-{number}": calls + number % 8 for number in range(threads)}


@vm
def test_the_threads_view(lab):
    target = lab.start_gated(lab.copy("counts/threads"), 8, 100)
    recorder = lab.record("-p", target.pid, "-f", "work")
    assert target.finish().status == 0
    profile = recorder.collect()
    rows = [row for row in profile.rows("threads") if row["calls"]]
    assert profile.calls_by("thread") == calls_of_workers(8, 100)
    assert {(row["pid"], row["process"]) for row in rows} == {(target.pid, "threads")}
    assert len({row["tid"] for row in rows} - {target.pid}) == 8
    assert sum(row["total_ns"] for row in rows) == profile.row("work")["total_ns"]


def resident_mb(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("at_once", [20, 2000])
def test_two_thousand_threads(lab, at_once):
    threads = lab.copy("counts/threads")
    recorder = lab.record("-b", threads, "-f", "work", "--interval", "0.1")
    before_mb = resident_mb(recorder)
    assert lab.run(threads, 2000, 3, at_once).status == 0
    expected = calls_of_workers(2000, 3)
    total = {"work": sum(expected.values())}
    recorder.wait_for_checkpoint(total)
    assert resident_mb(recorder) < before_mb + 32
    profile = recorder.stop()
    profile.assert_exact(total)
    assert profile.calls_by("thread") == expected


def run_many(lab, program, times):
    loop = f'i=0; while [ $i -lt {times} ]; do "$0" 2 </dev/null >/dev/null || exit; i=$((i + 1)); done'
    assert lab.run("sh", "-c", loop, program).status == 0


def test_a_thousand_short_processes(lab):
    steps = lab.copy("steps")
    (lab.directory / "alias").symlink_to(steps)
    recorder = lab.record("-b", steps, "-f", "work", "--interval", "0.1")
    before_mb = resident_mb(recorder)
    run_many(lab, steps, 600)
    run_many(lab, lab.directory / "alias", 400)
    recorder.wait_for_checkpoint({"work": 2000})
    assert resident_mb(recorder) < before_mb + 32
    profile = recorder.stop()
    profile.assert_exact({"work": 2000})
    assert profile.calls_by("process") == {"steps": 1200, "alias": 800}
    assert [row["calls"] for row in profile.rows("threads") if row["calls"]] == [2] * 1000


def test_the_nodes_of_ended_processes_are_used_again(lab):
    """200 processes need 800 nodes or more, and 20 at a time need few."""
    steps = lab.copy("steps")
    recorder = lab.record("-b", steps, "-x", "main", "--max-nodes", 640, "--interval", "0.02")
    for batch in range(1, 11):
        run_many(lab, steps, 20)
        recorder.wait_for_checkpoint({"step": 20 * batch})
    profile = recorder.stop()
    assert profile.losses() == {}
    assert profile.paths()["step", "work", "leaf"] == 800
