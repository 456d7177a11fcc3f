# SPDX-License-Identifier: BSD-2-Clause
"""The kernel's limits on perf events: throttling, CPU hotplug and hybrid processors."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import FIXTURES

CPU1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
MAX_SAMPLE_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
BURN_MS = 300


@contextlib.contextmanager
def override_kernel_setting(path, value):
    assert "LIVEGRIND_IN_GUEST" in os.environ, f"{path} may only be changed in a guest"
    original = Path(path).read_text()
    Path(path).write_text(value)
    try:
        yield
    finally:
        Path(path).write_text(original)


def start_burner(lab, ms=BURN_MS):
    """Each line on its standard input makes it use `ms` of CPU time in `burn_cpu`."""
    return lab.start_gated(lab.copy("sampling/burner"), ms)


def burn_on_cpu(target, cpu):
    os.sched_setaffinity(target.pid, {cpu})
    count = target.stdout.count("done")
    target.go()
    target.wait_for("done", times=count + 1)


@pytest.mark.vm
@pytest.mark.guest
def test_throttled_samples_are_a_loss(lab):
    target = start_burner(lab, 1000)
    with override_kernel_setting(MAX_SAMPLE_RATE, "250"):
        recorder = lab.record("-p", target.pid, "--no-probes", "--sample=1000")
        burn_on_cpu(target, 0)
        view = recorder.stop().view()
    lost = view["losses"]["throttled_samples"] + view["losses"].get("dropped_samples", 0)
    assert view["samples"] < 700
    assert view["samples"] + lost == pytest.approx(1000, rel=0.35)


def cycle_cpu1(lab, target, was_online, *options):
    """Starts a recording, and returns it once it has noticed that CPU 1 came online."""
    with contextlib.ExitStack() as offline:
        if not was_online:
            offline.enter_context(override_kernel_setting(CPU1_ONLINE, "0"))
        recorder = lab.record("--verbose", *options)
        if was_online:
            offline.enter_context(override_kernel_setting(CPU1_ONLINE, "0"))
    recorder.wait_for("CPU 1 came online", stream="stderr")
    burn_on_cpu(target, 1)
    return recorder.stop()


@pytest.mark.vm
@pytest.mark.guest
@pytest.mark.parametrize("was_online", [False, True])
def test_a_cpu_that_comes_online_is_sampled_and_counted(lab, cgroup, was_online):
    target = start_burner(lab)
    (cgroup / "cgroup.procs").write_text(str(target.pid))
    profile = cycle_cpu1(lab, target, was_online, "--cgroup", cgroup, "-f", "burn_cpu", "--sample=200",
                         "-e", "task-clock")
    assert profile.losses().get("late_sampled_cpus") == 1
    assert "unread_counters" not in profile.losses()
    assert profile.row("burn_cpu")["total_samples"] > 200 * BURN_MS / 1000 / 3
    assert profile.row("burn_cpu")["task_clock"] == pytest.approx(BURN_MS * 1e6, rel=0.3)


@pytest.mark.host
@pytest.mark.parametrize("has_event", [True, False])
def test_an_event_that_only_some_cpus_have(lab, has_event):
    other_cpu, cpu_without_event = sorted(os.sched_getaffinity(0))[:2]
    target = start_burner(lab, 50)
    cpu = other_cpu if has_event else cpu_without_event
    os.sched_setaffinity(target.pid, {cpu})
    shim = {"LD_PRELOAD": str(FIXTURES / "sampling/libhybrid_pmu.so"), "CPU_WITHOUT_EVENT": str(cpu_without_event)}
    recorder = lab.record("-p", target.pid, "-f", "burn_cpu", "-e", "r1a", env=shim)
    burn_on_cpu(target, cpu)
    profile = recorder.stop()
    assert ("unread_counters" in profile.losses()) != has_event
    assert (profile.row("burn_cpu")["r1a"] > 40e6) == has_event
