# SPDX-License-Identifier: BSD-2-Clause
"""Sampled stacks where the unwind tables or the mappings are unusual. The oracles are each fixture's
call structure, its CPU clock, and for Go the calls in its disassembly."""

import collections
import os
import re
import signal

import pytest

from test_sampling import ALONE, HZ, share, stacks

PLUGIN_MS = 60
LIBRARY_NAMES = ["libfirst.so", "libsecond.so", "libthird.so"]


def copy_reload_command(lab):
    libraries = [lab.copy("sampling/libplugin.so", name) for name in LIBRARY_NAMES]
    return [lab.copy("sampling/reload"), PLUGIN_MS, *libraries]


def get_samples_by_object(profile, function):
    return {row["object"]: row["total_samples"] for row in profile.rows() if row["function"] == function}


def assert_libraries_have_equal_samples(profile):
    expected = pytest.approx(dict.fromkeys(LIBRARY_NAMES, PLUGIN_MS * HZ / 1000), rel=0.4)
    assert get_samples_by_object(profile, "plugin_burn") == expected
    assert get_samples_by_object(profile, "plugin_call_back") == expected


@pytest.mark.host
@pytest.mark.parametrize("options", [ALONE, [f"--sample={HZ}"]], ids=["no_probes", "probes"])
def test_libraries_loaded_at_one_address_keep_their_samples(lab, trace, options):
    result, profile = trace(copy_reload_command(lab), *options)
    assert result.status == 0
    assert_libraries_have_equal_samples(profile)


@pytest.mark.vm
def test_an_unloaded_librarys_samples_do_not_go_to_its_successor(lab):
    """livegrind is stopped until the last library runs, so it never sees the others mapped."""
    command = copy_reload_command(lab)
    target = lab.start_gated(*command, env={"PAUSE_IN_LAST_LIBRARY": "1"})
    recorder = lab.record("-p", target.pid, "--no-probes", "--sample=100")
    recorder.send(signal.SIGSTOP)
    target.go()
    target.wait_for("loaded")
    recorder.send(signal.SIGCONT)
    profile = recorder.stop()
    assert profile.row("burn_in_program")["total_samples"] > 0
    assert get_samples_by_object(profile, "plugin_burn") == {}
    assert profile.view()["losses"]["truncated_samples"] > 0


def test_a_return_address_in_a_register(lab):
    _, profile = lab.launch([lab.copy("sampling/vforks")], "--no-probes", "--sample=4000",
                            prefix=["taskset", "-c", min(os.sched_getaffinity(0))])  # parent and child share a CPU
    in_vfork = {path: count for path, count in stacks(profile).items() if path and path[-1].endswith("vfork")}
    assert sum(in_vfork.values()) > 20
    assert {path[-3:-1] for path in in_vfork} == {("main", "spawn_children")}


def test_stacks_pass_through_another_tracers_uretprobe(lab):
    result, profile = lab.launch([lab.copy("sampling/own_uretprobe")], *ALONE)
    assert result.status == 0
    assert share(profile, "burn_under_uretprobe") > 0.5
    assert share(profile, "_start", "main", "burn_under_uretprobe") == share(profile, "burn_under_uretprobe")


def assert_debug_frame_is_read(lab, program):
    _, profile = lab.launch([program], *ALONE)
    assert share(profile, "_start", "main", "run_outer", "run_inner") > 0.9


@pytest.mark.parametrize("build", ["debug_frame", "debug_frame-clang", "debug_frame-dwarf64"])
def test_tables_only_in_debug_frame(lab, build):
    assert_debug_frame_is_read(lab, lab.copy(f"sampling/{build}"))


@pytest.mark.host
def test_debug_frame_in_a_separate_file(lab):
    program = lab.copy("sampling/debug_frame")
    assert lab.run("objcopy", "--only-keep-debug", program, "separate.debug").status == 0
    assert lab.run("objcopy", "--strip-all", "--add-gnu-debuglink=separate.debug", program).status == 0
    assert_debug_frame_is_read(lab, program)


@pytest.mark.host
@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_frame(lab, compression):
    program = lab.copy("sampling/debug_frame")
    assert lab.run("objcopy", f"--compress-debug-sections={compression}", program).status == 0
    assert re.search(r"\.zdebug_frame|\.debug_frame .* C ", lab.run("readelf", "-SW", program).stdout)
    assert_debug_frame_is_read(lab, program)


def sample_go(lab, scenario):
    program = lab.copy("sampling/stack_switches")
    result, profile = lab.launch([program, scenario], "--no-probes", "--sample=2000")
    assert result.status == 0
    return program, profile


def read_direct_calls(lab, program):
    """Returns {function: the symbols that it calls or jumps to}."""
    callees = collections.defaultdict(set)
    for block in lab.run("objdump", "-d", "--no-show-raw-insn", program).stdout.split("\n\n"):
        if header := re.match(r"[0-9a-f]+ <(.*)>:", block):
            callees[header[1]].update(re.findall(r"(?:call|jmp) +[0-9a-f]+ <(.*)>", block))
    return callees


@pytest.mark.host
def test_go_system_stack_has_its_true_callers(lab):
    program, profile = sample_go(lab, "allocate")
    systemstack = "runtime.systemstack.abi0"
    callers = {row["caller"] for row in profile.rows("edges") if row["callee"] == systemstack} - {"[truncated]"}
    callees = read_direct_calls(lab, program)
    assert {caller for caller in callers if systemstack not in callees[caller]} == set()
    assert share(profile, "runtime.goexit.abi0", "main.allocate", "runtime.mallocgc", systemstack) > 0.02
    assert share(profile, "runtime.newproc", systemstack) < share(profile, "main.allocate", systemstack)
    assert share(profile, "[truncated]") < 0.1


@pytest.mark.host
@pytest.mark.parametrize("scenario, frames", [
    ("callC", ["spin_in_c"]),
    ("callBack", ["spin_in_c"]),
    ("callBack", ["main.goCallback", "main.recurse"]),
])
def test_cgo_stacks_are_complete(lab, scenario, frames):
    _, profile = sample_go(lab, scenario)
    outer = ["runtime.goexit.abi0", "main.runScenario", f"main.{scenario}", "runtime.cgocall", "run_in_c"]
    assert share(profile, *frames) > 0.1
    assert share(profile, *outer, *frames) > 0.9 * share(profile, *frames)


@pytest.mark.host
def test_go_scheduler_has_no_goroutine_as_its_caller(lab):
    _, profile = sample_go(lab, "yield")
    in_scheduler = [path for path in stacks(profile) if "runtime.mcall" in path]
    assert {path[0] for path in in_scheduler} == {"runtime.mcall"}
