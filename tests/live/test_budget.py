"""The overhead budget: what is muted says so and loses its probes, and the rest stays exact."""

import re

import pytest

from harness import LIVEGRIND, breakpoints, symbol_ranges, wait_until
from self_report import own_counts, own_times
from tmux import Tmux

HOT = {"first_hot", "second_hot"}


def inexact(profile):
    """Apart from those that were only seen in samples."""
    return {row["function"] for row in profile.rows("flat", "--all")
            if not row["exact"] and (row["calls"] or row["remark"] not in ("", "inlined"))}


def wait_until_muted(recorder, function):
    wait_until(lambda: recorder.profile.path.exists() and function in inexact(recorder.profile), f"{function} to be muted")


def through_both_phases(lab, *options, muted=()):
    target = lab.start_gated(lab.copy("budget/phases"))
    recorder = lab.record("-p", target.pid, "--interval", "0.05", *options)
    for function in muted[:1]:
        wait_until_muted(recorder, function)
    target.go()
    wait_until(lambda: recorder.profile.path.exists() and recorder.profile.calls().get("second_round", 0) > 50,
               "the second phase")
    for function in muted[1:]:
        wait_until_muted(recorder, function)
    target.go()
    target.wait_for("done")
    return target, recorder.stop()


@pytest.mark.parametrize("links", [pytest.param([], marks=pytest.mark.vm), ["--links", "multi"]], ids=" ".join)
def test_hot_functions_are_muted_and_the_others_stay_exact(lab, links):
    target, profile = through_both_phases(lab, "--budget", "20", "-f", "exe:*_*", *links, muted=sorted(HOT))
    own = own_counts(target.stdout)
    assert HOT <= inexact(profile)
    assert profile.view()["losses"]["muted_functions"] == len(inexact(profile))
    assert 0 < profile.row("second_hot")["calls"] < own["second_hot"]
    assert "--budget off" in profile.row("second_hot")["remark"]
    exact = {row["function"]: row["calls"] for row in profile.rows() if row["exact"] and row["function"] in own}
    assert "second_phase" in exact and exact == {name: own[name] for name in exact}
    spanning = profile.row("second_phase")
    assert spanning["time_exact"] and spanning["raw_total_ns"] >= own_times(target.stderr, "second_phase")[0]


def test_a_muted_function_has_no_probe_left(lab):
    program = lab.copy("budget/phases")
    target = lab.start_gated(program)
    recorder = lab.record("-p", target.pid, "--budget", "10", "-f", "exe:first_ho*")
    wait_until(lambda: breakpoints(target.pid, program) == 0, "the probes to go")
    assert inexact(recorder.stop()) == {"first_hot"}


@pytest.mark.vm
def test_after_the_warm_up_every_function_has_all_its_probes(lab):
    program = lab.copy("bench/wide")
    in_order = [name for name, _ in symbol_ranges(program) if re.fullmatch(r"wide\d+", name)]
    # Named functions do not wait, so the first stage has none to try.
    named = [word for name in in_order[:300] for word in ("-f", f"exe:{name}")]
    _, profile = lab.attach([program], "--budget", "10", "-f", "exe:wide*", *named)
    profile.assert_exact(dict.fromkeys(in_order, 1))
    # The warm-up tries entries alone; without their exits, the calls would not have been seen to end.
    assert "unseen_exits" not in profile.view()["losses"] and len(profile.rows("stats")) == len(in_order)


def test_the_warm_up_leaves_no_probe_of_a_muted_function(lab):
    program = lab.copy("budget/database")
    target = lab.start(program)
    target.go("0 600000")
    recorder = lab.record("-p", target.pid, "--budget", "0.01", "-f", "exe:sqlite3*", "--interval", "0.05")
    wait_until_muted(recorder, "sqlite3_exec")
    # The fixture's addresses are its file offsets.
    code = {name: slice(span.start, span.stop) for name, span in symbol_ranges(program)}
    # These run once in a round, which is too seldom for their probes to be taken out at once.
    # They make no call, so no callee has its exit in them.
    rare = {"sqlite3_close", "sqlite3_open"}
    wait_until(lambda: rare <= inexact(recorder.profile), "the muting")
    wait_until(lambda: not any(breakpoints(target.pid, program, code[name]) for name in rare), "the probes to go")
    assert breakpoints(target.pid, program, code["sqlite3Vacuum"])


def test_the_warm_up_finds_a_hot_probe_behind_a_cold_entry(lab):
    target = lab.start_gated(lab.copy("budget/phases"))

    def is_muted_before_counting():
        recorder = lab.record("-p", target.pid, "--budget", "50", "--blocks", "exe:first_phas*", "--verbose")
        recorder.stop()
        return "muted" in recorder.stderr.partition("tracing")[0]

    # A target that gets no CPU during that stage shows nothing.
    assert any(is_muted_before_counting() for _ in range(3))


@pytest.mark.vm
def test_the_probes_wake_a_resting_budget(lab):
    program = lab.copy("budget/phases")

    def is_woken_before_muting():
        target = lab.start_gated(program)
        recorder = lab.record("-p", target.pid, "--budget", "10", "-f", "exe:second_ho*", "--interval", "0.05", "--verbose")
        wait_until(lambda: recorder.profile.path.exists() and recorder.profile.rows("flat", "--all"), "some samples")
        assert "rising" not in recorder.stderr
        target.go()
        wait_until_muted(recorder, "second_hot")
        recorder.stop()
        target.destroy()
        return "rising" in recorder.stderr.partition("muted")[0]

    # Now and then its own timer comes first.
    assert any(is_woken_before_muting() for _ in range(5))


def test_a_function_named_without_a_wildcard_is_never_muted(lab):
    target, profile = through_both_phases(lab, "--budget", "1", "-f", "exe:second_hot", "-f", "exe:second_round")
    own = own_counts(target.stdout)
    profile.assert_exact({name: own[name] for name in ("second_hot", "second_round")})


@pytest.mark.parametrize("selection, muted", [([], True), (["-f", "exe:chea*"], False)])
def test_a_command_has_a_budget_unless_it_has_a_selection(lab, selection, muted):
    assert lab.livegrind("record", "-o", "run.lgdb", *selection, "--", lab.copy("bench/cheap")).status == 0
    assert ("muted_functions" in lab.livegrind("report", "run.lgdb").stdout) == muted


@pytest.mark.parametrize("value", ["0", "-1", "much"])
def test_a_bad_budget(lab, value):
    result = lab.livegrind("record", "--budget", value, "--", "true")
    assert result.status == 2 and "--budget" in result.stderr


def test_keys_mute_a_function_pin_it_and_add_its_callees(lab):
    program = lab.copy("budget/phases")
    target = lab.start_gated(program)
    terminal = Tmux(lab, 140, 30)
    terminal.run(LIVEGRIND, "-p", target.pid, "-f", "exe:first_phase", "--interval", "0.1")
    terminal.wait_for(r"\d .* first_phase")
    terminal.type("/first_phase")
    terminal.press("Enter")
    terminal.wait_for_selection("first_phase")
    terminal.press("m")
    terminal.wait_for("muted 1 function", r">=[\d,]+ .* first_phase")
    wait_until(lambda: breakpoints(target.pid, program) == 0, "the probes to go")
    terminal.press("p")
    terminal.wait_for("pinned 1 function")
    assert breakpoints(target.pid, program) > 0
    terminal.press("a", "Escape")
    terminal.wait_for(r">=[\d,]{5,} .* first_hot")
