"""Attaching and detaching again and again. LIVEGRIND_CYCLES sets how often."""

import os
import random
import signal
import time

import pytest

from harness import breakpoints, wait_until

CYCLES = int(os.environ.get("LIVEGRIND_CYCLES", "12"))


def stop_cleanly(lab, target, delay):
    recorder = lab.record("-p", target.pid)
    time.sleep(delay)
    recorder.stop().path.unlink()


def kill_while_tracing(lab, target, delay):
    recorder = lab.record("-p", target.pid)
    time.sleep(delay)
    recorder.send(signal.SIGKILL)
    recorder.finish()


def kill_while_starting(lab, target, delay):
    recorder = lab.start_record("-p", target.pid)
    time.sleep(delay * 4)
    recorder.send(signal.SIGKILL)
    recorder.finish()


def kill_while_stopping(lab, target, delay):
    recorder = lab.record("-p", target.pid)
    recorder.send(signal.SIGINT)
    time.sleep(delay)
    recorder.send(signal.SIGKILL)
    recorder.finish()


def test_cycles_leave_a_busy_threaded_target_correct(lab):
    program = lab.copy("safety/workers")
    expected = lab.run(program, env={"FIXTURE_MODE": "gate"}).stdout
    target = lab.start_gated(program, mode="busy")
    endings = [stop_cleanly, kill_while_tracing, stop_cleanly, kill_while_starting, stop_cleanly, kill_while_stopping]
    delays = random.Random(1)
    for cycle in range(CYCLES):
        endings[cycle % len(endings)](lab, target, delays.uniform(0, 0.04))
        assert target.running, f"cycle {cycle}: {target}"
    wait_until(lambda: breakpoints(target.pid, program) == 0, "the probes to go")
    assert target.finish()[:2] == (0, expected)


@pytest.mark.vm
def test_a_kill_while_the_probes_are_going_leaves_none(lab):
    """Older kernels give up on a breakpoint if the thread that removes it has been killed."""
    program = lab.copy("safety/workers")
    target = lab.start_gated(program, mode="busy")
    for delay in 0.005, 0.01, 0.02, 0.05, 0.1:
        kill_while_stopping(lab, target, delay)
        wait_until(lambda: breakpoints(target.pid, program) == 0, f"the probes to go after {delay} s")
