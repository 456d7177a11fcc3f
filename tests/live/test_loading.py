# SPDX-License-Identifier: BSD-2-Clause
"""Programs that are loaded or mapped in unusual ways: by another dynamic linker, or without the file behind them."""

import re

import pytest

from harness import breakpoints, children, wait_until
from self_report import own_counts

REMAPPED_CALL_COUNT = 20
UNREACHABLE = "unreachable_functions"


def get_dynamic_linker(lab, program):
    return re.search(r"interpreter: (\S+)\]", lab.run("readelf", "-l", program).stdout)[1]


def get_row(profile, function):
    row, = (row for row in profile.rows("flat", "--all") if row["function"] == function)
    return row


def start_remapped(lab, fixture, mode):
    target = lab.start_gated(lab.copy(f"loading/{fixture}"), mode)
    target.go()
    target.wait_for("remapped")
    return target


@pytest.mark.parametrize("fixture, mode", [
    pytest.param("remapped", "writable", marks=pytest.mark.vm),
    pytest.param("remapped", "page", marks=pytest.mark.vm),
    ("remapped", "segment"),
    ("remapped-joined", "segment"),
])
def test_code_that_no_probe_reaches_is_marked_and_sampled(lab, fixture, mode):
    target = start_remapped(lab, fixture, mode)
    recorder = lab.record("-p", target.pid, "-f", "moved", "-f", "unmoved", "--sample=1000")
    assert target.finish().status == 0
    profile = recorder.collect()
    moved, unmoved = get_row(profile, "moved"), get_row(profile, "unmoved")
    assert not moved["exact"] and moved["self_samples"] > 20
    is_whole_segment = mode == "segment"
    assert (unmoved["calls"], unmoved["exact"]) == ((0, False) if is_whole_segment else (REMAPPED_CALL_COUNT, True))
    assert profile.losses() == {UNREACHABLE: 2 if is_whole_segment else 1}


def test_a_file_traced_in_all_processes_is_marked_if_one_has_copied_it(lab):
    target = start_remapped(lab, "remapped", "page")
    profile = lab.record("-b", target.argv[0], "-f", "moved").stop()
    assert profile.losses() == {UNREACHABLE: 1}


def test_code_that_is_replaced_during_the_run_is_marked(lab):
    target = lab.start_gated(lab.copy("loading/remapped"), "page")
    recorder = lab.record("-p", target.pid, "-f", "moved", "-f", "unmoved", "--interval", "0.05")
    target.go()
    target.go()
    recorder.wait_for_checkpoint({"unmoved": REMAPPED_CALL_COUNT})
    wait_until(recorder.profile.losses, "the loss")
    assert target.finish().status == 0
    assert recorder.collect().losses() == {UNREACHABLE: 1}


def test_probes_placed_before_the_code_became_writable_stay_exact(lab):
    _, profile = lab.attach([lab.copy("loading/remapped"), "writable"], "-f", "moved")
    profile.assert_exact({"moved": REMAPPED_CALL_COUNT})


@pytest.mark.vm
def test_calls_from_ifunc_resolvers_are_counted(lab):
    program, *_ = (lab.copy(f"loading/{name}") for name in ("resolvers", "liblinked.so", "libopened.so"))
    result, profile = lab.launch([program], "-f", "*_detect")
    assert own_counts(result.stdout) == {"program_detect": 1, "linked_detect": 1, "opened_detect": 1}
    profile.assert_exact(own_counts(result.stdout))


@pytest.mark.host
@pytest.mark.parametrize("fixture", ["steps-musl", "longjmp-musl"])
def test_a_musl_program(lab, trace, fixture):
    result, profile = trace([lab.copy(f"loading/{fixture}")])
    assert result.status == 0 and own_counts(result.stdout)
    profile.assert_agrees(result.stdout)


@pytest.mark.parametrize("fixture", ["steps", pytest.param("loading/steps-musl", marks=pytest.mark.host)])
def test_a_program_run_through_its_dynamic_linker_is_the_executable(lab, trace, fixture):
    program = lab.copy(fixture)
    result, profile = trace([lab.copy(get_dynamic_linker(lab, program)), program])
    assert result.status == 0 and own_counts(result.stdout)
    profile.assert_agrees(result.stdout)
    assert {row["object"] for row in profile.rows() if row["calls"]} == {program.name}


SHADOW_STACK = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=SHSTK"}


def count_call_probes(lab, *command, env=None):
    """The call instructions of a launched fixture that hold a breakpoint while it stands at its gate."""
    program = command[-1]
    recorder = lab.record("--", *command, env={"FIXTURE_MODE": "gate"} | (env or {}))
    recorder.wait_for("ready")
    pid, = children(recorder.pid)
    listing = lab.run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", program).stdout
    offsets = [int(address, 16) for address in re.findall(r"^ *(\w+):\s+(?:call|bl)\s", listing, re.MULTILINE)]
    probe_count = sum(breakpoints(pid, program, slice(offset, offset + 1)) > 0 for offset in offsets)
    assert recorder.finish().status == 0
    return probe_count


def test_a_shadow_stack_is_detected_in_the_environment_of_the_target(lab):
    program = lab.copy("counts/shapes-gcc-O2-pie")
    assignment = "=".join(*SHADOW_STACK.items())
    assert count_call_probes(lab, "env", assignment, program) == 0
    assert count_call_probes(lab, "env", "-u", *SHADOW_STACK, program, env=SHADOW_STACK) > 0
