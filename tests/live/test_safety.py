"""Programs that a return probe would kill or mislead. Each has all of its own functions probed, and
must give its untraced output and status, with the counts and edges that it prints itself."""

import dataclasses
import json
import time
from typing import Callable

import pytest

from harness import breakpoints
from self_report import own_counts, own_times, without_counts


def fibers_have_their_own_stacks(profile):
    paths = profile.paths()
    for fiber in "ping", "pong":
        turns = {path: calls for path, calls in paths.items() if path[-1] == f"{fiber}_turn"}
        assert turns == {(fiber, f"{fiber}_turn"): 100}


def goroutines_have_their_own_stacks(profile):
    for path in profile.paths():
        if "main.worker" in path:
            assert "main.scenario" not in path and path.count("main.worker") == 1


def the_whole_depth_is_kept_and_timed(profile):
    path, = (path for path in profile.paths() if path[-1] == "bottom")
    assert len(path[path.index("a000"):]) == 201
    callers = path[:-1]  # the last is a leaf, which need not be timed
    assert [row for row in profile.rows() if row["function"] in callers and not row["time_exact"]] == []


@dataclasses.dataclass
class Case:
    fixture: str
    status: int = 0
    check: Callable = lambda profile: None
    beside: tuple = ()  # files that it loads
    modes: tuple = ("launched", "attached", "busy")
    counts_vary: bool = False
    may_outrun: bool = False  # unless it is held, its next program can end before livegrind has looked
    # It jumps to code that has no probes, or its runtime never returns.
    has_unseen_exits: bool = False
    env: dict = dataclasses.field(default_factory=dict)
    vm: bool = True


CASES = {
    "exceptions": Case("exceptions"),
    "exceptions-clang": Case("exceptions-clang"),
    "stripped-unwinder": Case("exceptions-stripped", has_unseen_exits=True),
    "coroutines": Case("coroutines", has_unseen_exits=True),
    "throwing-plugin": Case("plugin_host", has_unseen_exits=True, beside=("libthrowing.so",), modes=("launched", "attached")),
    "rust": Case("panics", has_unseen_exits=True),
    "rust-v0": Case("panics-v0", has_unseen_exits=True),
    "go": Case("goroutines", has_unseen_exits=True, check=goroutines_have_their_own_stacks),
    "fortran": Case("modules", modes=("launched", "attached")),
    "longjmp": Case("longjmp"),
    "longjmp-fortified": Case("longjmp-fortified"),
    "longjmp-static": Case("longjmp-static"),
    "swapcontext": Case("fibers", check=fibers_have_their_own_stacks),
    "stack-switch": Case("fibers-by-hand", check=fibers_have_their_own_stacks),
    "signals": Case("signals"),
    "timer-signals": Case("timer", counts_vary=True),
    "thread-exit-and-cancel": Case("thread_ends"),
    "threads": Case("workers"),
    "backtrace": Case("backtrace"),
    "return-address-and-dlsym": Case("return_address"),
    "odd-frames": Case("odd_frames", beside=("libreader.so",), has_unseen_exits=True),
    "setjmp-coroutine": Case("spaced_coroutine", has_unseen_exits=True),
    "exit-in-handler": Case("handler_exit"),
    "stale-slots": Case("stale_slots", has_unseen_exits=True),
    "absent-pages": Case("absent_pages"),
    "fork-and-vfork": Case("forks"),
    "exec": Case("exec", may_outrun=True, has_unseen_exits=True, modes=("launched", "attached")),
    "deep-exit": Case("deep_exit", status=7),
    "seccomp": Case("seccomp"),
    "recursion": Case("recursion"),
    "nested": Case("nested", check=the_whole_depth_is_kept_and_timed),
    "tail-calls": Case("tail_chain", env={"TAIL_CALLS": "20000"}),
    "million-tail-calls": Case("tail_chain", modes=("launched", "attached"), vm=False),
    "instructions": Case("instructions"),
    "assembly": Case("assembly"),
    "restartable-sequence": Case("restartable"),
    "stack-readers": Case("stack_readers", beside=("libreader.so",), has_unseen_exits=True),
    "throw-in-handler": Case("handler_throw"),
    "leak-sanitizer": Case("leaks", status=23),
}


def forgive_skipped(stdout, profile):
    """Hand-written `odd_` functions may be skipped, if the profile says so."""
    rows = {row["function"]: row for row in profile.rows()}
    skipped = {name for name in own_counts(stdout)
               if name.startswith("odd_") and not rows.get(name, {}).get("calls")}
    assert profile.view()["losses"].get("skipped_functions", 0) >= len(skipped)
    assert not any(rows[name]["exact"] for name in skipped & rows.keys())
    return "\n".join(line for line in stdout.splitlines() if skipped.isdisjoint(line.split()))


def attach_and_detach_while_busy(lab, program, env):
    target = lab.start_gated(program, mode="busy", env=env)
    recorder = lab.record("-p", target.pid)
    time.sleep(0.05)
    profile = recorder.stop()
    assert target.running, target
    assert breakpoints(target.pid, program) == 0
    return target.finish(), profile


@pytest.mark.parametrize("case, mode", [
    pytest.param(case, mode, id=f"{name}-{mode}", marks=[pytest.mark.vm] if case.vm and mode != "busy" else [])
    for name, case in CASES.items() for mode in case.modes])
def test_unharmed_and_exact(lab, case, mode):
    program, *_ = (lab.copy(f"safety/{name}") for name in (case.fixture, *case.beside))
    untraced = lab.run(program, env=case.env | ({} if mode == "launched" else {"FIXTURE_MODE": "gate"}))
    assert untraced.status == case.status

    if mode == "busy":
        result, profile = attach_and_detach_while_busy(lab, program, case.env)
    else:
        result, profile = (lab.launch if mode == "launched" else lab.attach)([program], env=case.env)
    comparable = without_counts if case.counts_vary else str
    assert result.status == case.status, result.stderr
    assert comparable(result.stdout) == comparable(untraced.stdout)

    if mode != "busy":
        tolerated = ["late_attaches"] if case.may_outrun and mode == "attached" else []
        profile.assert_agrees(forgive_skipped(result.stdout, profile), tolerated)
        profile.assert_times_add_up()
        assert case.has_unseen_exits or "unseen_exits" not in profile.view()["losses"]
        case.check(profile)


@pytest.mark.parametrize("name", ["stack-readers", "throw-in-handler"])
def test_return_addresses_stay_as_they_are_with_default_options(lab, name):
    program, *_ = (lab.copy(f"safety/{file}") for file in (CASES[name].fixture, *CASES[name].beside))
    assert lab.livegrind("record", "--", program)[:2] == (0, lab.run(program).stdout)


@pytest.mark.parametrize("budget", ["off", "100"])
def test_absent_pages_change_no_edge_with_system_wide_links(lab, budget):
    program = lab.copy("safety/absent_pages")
    result, profile = lab.launch([program], "-b", program, "--budget", budget)
    profile.assert_agrees(result.stdout)


@pytest.mark.vm
def test_a_function_that_cannot_be_probed_is_skipped_with_its_reason(lab):
    target = lab.start_gated(lab.copy("safety/instructions"))
    selection = ["-p", target.pid, "-f", "exe:only_halts", "-f", "exe:scenario"]
    rows = json.loads(lab.livegrind("list", *selection, "--format", "json").stdout)["rows"]
    assert {row["function"]: row["remark"] for row in rows}["only_halts"]
    recorder = lab.record(*selection)
    assert target.finish().status == 0
    profile = recorder.collect()
    profile.assert_exact({"scenario": 1})
    assert profile.view()["losses"]["skipped_functions"] == 1


@pytest.mark.vm
def test_a_frame_that_is_left_gets_its_time_up_to_that_point(lab, trace):
    result, profile = trace([lab.copy("safety/unwind_time")])
    profile.assert_exact({"throws": 1, "jumps": 1})
    for name in "throws", "jumps":
        (inside_ns,), (around_ns,) = (own_times(result.stderr, f"{span}_{name}") for span in ("inside", "around"))
        assert 0.9 * inside_ns < profile.row(name)["total_ns"] <= around_ns
        assert profile.row(name)["time_exact"]


@pytest.mark.vm
@pytest.mark.parametrize("fixture", ["workers", "exceptions"])
def test_two_livegrinds_on_one_process(lab, fixture):
    target = lab.start_gated(lab.copy(f"safety/{fixture}"))
    recorders = [lab.record("-p", target.pid) for _ in range(2)]
    result = target.finish()
    assert result.status == 0
    for recorder in recorders:
        recorder.collect().assert_agrees(result.stdout)


def test_a_target_stopped_in_gdb(lab):
    target = lab.start_gated(lab.copy("safety/workers"))
    commands = ["echo stopped\\n", "shell read line", "continue"]
    gdb = lab.start("gdb", "-q", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-p", target.pid,
                    *(word for command in commands for word in ("-ex", command)))
    gdb.wait_for("stopped")
    recorder = lab.record("-p", target.pid)
    gdb.go()
    result = target.finish()
    assert "exited normally" in gdb.finish().stdout
    assert result.status == 0
    recorder.collect().assert_agrees(result.stdout)


@pytest.mark.parametrize("pattern", ["re2::RE2::Init", "re2::RE2::Init(*)", "_ZN3re23RE24InitE*"])
def test_a_cpp_name_matches_with_or_without_its_parameters(lab, pattern):
    _, profile = lab.attach([lab.copy("real/re2"), 1], "-f", pattern)
    (name, calls), = profile.calls().items()
    assert name.startswith("re2::RE2::Init") and calls == 4


def test_time_that_a_reading_gave_to_a_call_which_had_ended_is_taken_back(lab):
    _, profile = lab.launch([lab.copy("safety/goroutines")], "--interval", "0.002")
    profile.assert_times_add_up()
