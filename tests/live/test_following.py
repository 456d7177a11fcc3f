"""Following a process through fork, exec, dlopen and dlclose."""

import os
import shutil
from pathlib import Path

import pytest

from harness import FIXTURES, breakpoints, wait_until

pytestmark = pytest.mark.vm

PLUGINS = ["-f", "first_*", "-f", "later_*"]


def test_children_present_and_future(lab, trace):
    result, profile = trace([lab.copy("system/family")], "-f", "exe:work")
    assert result.status == 0
    profile.assert_exact({"work": 1111})
    assert sorted(profile.calls_by("pid").values()) == [1, 10, 100, 1000]
    assert profile.calls_by("thread") == {"parent": 1, "early": 10, "late": 100, "grandchild": 1000}


def test_no_children(lab, trace):
    result, profile = trace([lab.copy("system/family")], "-f", "exe:work", "--no-children")
    assert result.status == 0
    profile.assert_exact({"work": 1})


def test_a_launched_command_is_followed_through_exec(lab):
    result, profile = lab.launch([lab.copy("system/family"), lab.copy("steps"), 7], "-f", "leaf")
    assert result.status == 0
    profile.assert_exact({"leaf": 14})
    assert profile.calls_by("process") == {"steps": 14}


def test_an_attached_process_is_followed_through_exec(lab):
    steps = lab.copy("steps")
    target = lab.start_gated(lab.copy("system/family"), steps, 7)
    recorder = lab.record("-p", target.pid, "-f", "steps:leaf", "--wait", "--verbose")
    target.go()
    recorder.wait_for_probes(steps)
    assert target.finish().status == 0
    assert recorder.collect().calls() == {"leaf": 14}


def plugin_argv(lab, *names):
    return [lab.copy("system/loader"), *(lab.copy(f"system/lib{name}.so") for name in names)]


def test_constructors_and_first_calls_after_dlopen_and_dlclose(lab):
    result, profile = lab.launch(plugin_argv(lab, "first", "later", "first"), *PLUGINS)
    addresses = [line for line in result.stderr.splitlines() if line.startswith("address")]
    assert result.status == 0 and len(addresses) == 3
    assert len(set(addresses)) == 1, "the fixture's plugins were meant to share an address"
    profile.assert_exact({"first_constructor": 2, "first_work": 202, "later_constructor": 1, "later_work": 101})
    assert profile.edges()["later_constructor", "later_work"] == 1
    assert profile.row("later_work")["object"].endswith("liblater.so")


def test_the_constructor_of_a_library_that_is_loaded_at_start(lab):
    preload = f"LD_PRELOAD={lab.copy('system/libfirst.so')} exec {lab.copy('steps')}"
    _, profile = lab.launch([lab.copy("/bin/sh"), "-c", preload], "-f", "first_*")
    profile.assert_exact({"first_constructor": 1, "first_work": 1})


def test_dlopen_in_an_attached_process(lab):
    argv = plugin_argv(lab, "first", "later")
    target = lab.start_gated(*argv)
    recorder = lab.record("-p", target.pid, *PLUGINS, "--wait", "--verbose")
    for number, plugin in enumerate(argv[1:], 1):
        target.go()
        target.wait_for("loaded", times=number)
        recorder.wait_for_probes(plugin)
    assert target.finish().status == 0
    profile = recorder.collect()
    edges = profile.edges()
    assert edges["plugin_run", "first_work"] == edges["plugin_run", "later_work"] == 100
    profile.assert_exact_or_flagged({"first_work": 101, "later_work": 101})


def test_what_an_attached_process_outruns_is_a_loss(lab):
    result, profile = lab.attach(plugin_argv(lab, "first"), "-f", "first_*", "--wait")
    assert result.status == 0
    profile.assert_exact_or_flagged({"first_constructor": 1, "first_work": 101})


def test_a_leader_that_has_exited(lab):
    target = lab.start_gated(lab.copy("system/leaderless"))
    wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text(), "the leader to exit")
    recorder = lab.record("-p", target.pid, "-f", "exe:work")
    result = target.finish()
    assert result.status == 0
    recorder.collect().assert_agrees(result.stdout)


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_a_binary_that_is_gone(lab, replaced):
    steps = lab.copy("steps")
    target = lab.start_gated(steps)
    os.unlink(steps)
    if replaced:
        shutil.copy(FIXTURES / "counts/threads", steps)  # it has a `work` and a `leaf` elsewhere
    recorder = lab.record("-p", target.pid)
    result = target.finish()
    assert result.status == 0
    recorder.collect().assert_agrees(result.stdout)


def test_an_indirect_function(lab):
    result, profile = lab.launch([lab.copy("system/copies")], "-f", "copy", "-f", "libc.so*:memcpy")
    assert result.status == 0
    assert [calls for (caller, _), calls in profile.edges().items() if caller == "copy"] == [1000]
    assert any("memcpy" in name or "memmove" in name for name in profile.calls())


@pytest.mark.parametrize("other_starts", ["before", "during"])
@pytest.mark.parametrize("mode", ["launch", "attach"])
def test_an_unrelated_process_pays_nothing(lab, mode, other_starts):
    steps, library = lab.copy("steps"), lab.copy("system/libfirst.so")
    env = {"LD_PRELOAD": str(library)}
    other = lab.start_gated(steps, env=env) if other_starts == "before" else None
    selection = ["-f", "*", "-f", "first_*"]
    if mode == "launch":
        target = recorder = lab.record(*selection, "--", steps, env=env)
        target.wait_for("ready")
    else:
        target = lab.start_gated(steps, env=env)
        recorder = lab.record("-p", target.pid, *selection)
        assert breakpoints(target.pid, library) > 0
    other = other or lab.start_gated(steps, env=env)
    wait_until(lambda: breakpoints(other.pid, steps) == 0, "the other's executable to be free of probes")
    assert breakpoints(other.pid, library) == 0
    assert other.finish().status == 0
    result = target.finish()
    recorder.collect().assert_agrees(result.stdout)


@pytest.mark.parametrize("change", ["exec", "time"], ids=["a second thread executes", "the file gets a new time"])
def test_a_change_that_leaves_the_code_alone(lab, change):
    _, profile = lab.launch([lab.copy("system/changes"), change], "-f", "work")
    profile.assert_exact({"work": 200})


def test_no_exec_by_a_second_thread_loses_the_probes(lab):
    _, profile = lab.launch([lab.copy("system/changes"), "exec" * 10], "-f", "work", "--interval", "0.001")
    profile.assert_exact({"work": 1100})


def test_probes_that_are_replaced_after_the_leader_has_exited(lab):
    program = lab.copy("system/changes")
    recorder = lab.record("--verbose", "--budget", "5", "-f", "work", "-f", "exe:ho?", "--", program, "leader")
    recorder.wait_for("probed", "in process 0", stream="stderr")
    profile = recorder.collect()
    assert profile.row("work")["calls"] == 200 and not profile.row("hot")["exact"]


def test_ended_threads_make_room_in_a_process_with_fibers(lab):
    recorder = lab.record("--max-threads", "48", "--interval", "0.02", "--", lab.copy("system/changes"), "threads")
    for batch in range(1, 6):
        wait_until(lambda: recorder.profile.path.exists() and recorder.profile.calls().get("work") == 100 + 20 * batch,
                   "a reading")
        recorder.go()
    recorder.collect().assert_exact({"work": 200})
