"""Every way for a run to end."""

import ctypes
import signal
from pathlib import Path

import pytest

from harness import breakpoints, children, wait_until

ONE_STEP = {"step": 1, "work": 100, "leaf": 200}
vm = pytest.mark.vm


def take_a_step(process):
    process.wait_for("ready")
    process.go()
    process.wait_for("ready", times=2)


@vm
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_detaches_and_writes_the_outputs(lab, name):
    steps = lab.copy("steps")
    target = lab.start_gated(steps)
    recorder = lab.record("-p", target.pid, "-o", "run.callgrind")
    assert breakpoints(target.pid, steps) > 0
    take_a_step(target)
    recorder.stop(signal.Signals[name]).assert_exact(ONE_STEP)
    assert "\ncalls=100 " in (lab.directory / "run.callgrind").read_text()
    assert breakpoints(target.pid, steps) == 0
    assert target.finish().status == 0


@vm
def test_a_duration_ends_the_run(lab):
    target = lab.start_gated(lab.copy("steps"))
    assert lab.record("-p", target.pid, "-d", "0.2").collect().calls() == {}
    assert target.running


@vm
def test_the_death_of_the_target_ends_the_run(lab):
    target = lab.start_gated(lab.copy("steps"))
    recorder = lab.record("-p", target.pid)
    take_a_step(target)
    target.send(signal.SIGKILL)
    recorder.collect().assert_exact(ONE_STEP)


@vm
def test_stopping_early_terminates_a_launched_command(lab):
    recorder = lab.record("--", lab.copy("steps"))
    take_a_step(recorder)
    recorder.send(signal.SIGTERM)
    assert recorder.wait().status == 128 + signal.SIGTERM
    recorder.profile.assert_exact(ONE_STEP)


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", 128 + signal.SIGUSR1)])
def test_the_exit_status_is_the_commands(lab, script, status):
    result, _ = lab.launch([lab.copy("/bin/sh"), "-c", script])
    assert (result.status, result.stdout) == (status, "")


def kill_after_a_checkpoint(recorder):
    recorder.wait_for_checkpoint(ONE_STEP)
    recorder.send(signal.SIGKILL)
    assert recorder.wait().status == -signal.SIGKILL
    assert ONE_STEP.items() <= recorder.profile.calls().items()


@vm
def test_kill_leaves_an_attached_target_clean(lab):
    steps = lab.copy("steps")
    target = lab.start_gated(steps)
    recorder = lab.record("-p", target.pid, "--interval", "0.1")
    take_a_step(target)
    kill_after_a_checkpoint(recorder)
    wait_until(lambda: breakpoints(target.pid, steps) == 0, "the probes to go")
    result = target.finish()
    assert result.status == 0 and "count leaf 400" in result.stdout


@vm
def test_kill_lets_a_launched_command_run_on(lab):
    steps = lab.copy("steps")
    recorder = lab.record("--interval", "0.1", "--", steps)
    take_a_step(recorder)
    command, = children(recorder.pid)
    kill_after_a_checkpoint(recorder)
    wait_until(lambda: breakpoints(command, steps) == 0, "the probes to go")
    assert "TracerPid:\t0\n" in Path(f"/proc/{command}/status").read_text()
    recorder.finish()
    wait_until(lambda: "count leaf 400" in recorder.stdout, "the command to finish")


def bpf_object_exists(kind, number):
    """Asks for the next id after the one before, which takes no reference to the object."""
    found = ctypes.c_uint32()
    next_id = getattr(ctypes.CDLL("libbpf.so.1"), f"bpf_{kind}_get_next_id")
    return next_id(number - 1, ctypes.byref(found)) == 0 and found.value == number


def test_kill_leaves_nothing_in_the_kernel(lab):
    recorder = lab.record("-p", lab.start_gated(lab.copy("steps")).pid)
    held = recorder.bpf_objects()
    assert {kind for kind, _ in held} == {"prog", "map", "link"}

    def remaining():
        return [(kind, number) for kind, number in held if bpf_object_exists(kind, int(number))]

    assert len(remaining()) == len(held)
    recorder.send(signal.SIGKILL)
    recorder.wait()
    wait_until(lambda: not remaining(), "the kernel to free everything")


def test_kill_does_not_wait_for_a_call_that_stays_open(lab):
    program = lab.copy("budget/phases")
    target = lab.start_gated(program)
    recorder = lab.record("-p", target.pid)
    target.go()
    target.wait_for("second")
    recorder.send(signal.SIGKILL)
    try:
        assert recorder.wait().status == -signal.SIGKILL
        wait_until(lambda: breakpoints(target.pid, program) == 0, "the probes to go")
    finally:
        target.send(signal.SIGKILL)


@pytest.mark.parametrize("is_stopped, cause", [(False, "ended with status 0"), (True, "the run was stopped")])
def test_a_command_that_was_never_instrumented_is_an_error(lab, is_stopped, cause):
    lab.copy("job_control/libinterpreter.so")
    recorder = lab.start_record("--", lab.copy("job_control/never_loaded"))
    recorder.wait_for("ready")
    if is_stopped:
        recorder.send(signal.SIGTERM)
    result = recorder.wait() if is_stopped else recorder.finish()
    assert result.status == 125 and "nothing was recorded" in result.stderr and cause in result.stderr
    assert not recorder.profile.path.exists()


def test_a_missing_library_keeps_its_message_and_status(lab):
    result = lab.start_record("--", lab.copy("job_control/missing_library")).finish()
    assert result.status == 127 and "libinterpreter.so: cannot open shared object file" in result.stderr
    assert "nothing was recorded" in result.stderr
