# SPDX-License-Identifier: BSD-2-Clause
"""Calls whose caller a probe cannot be sure of: the edge is right, or the profile says that it may not be."""

import platform

import pytest


@pytest.mark.parametrize("mode, caller", [("frame", "call_from_large_frame"), ("loop", "call_from_same_site")])
def test_a_call_under_a_frame_that_may_have_ended_is_marked(lab, mode, caller):
    _, profile = lab.launch([lab.copy("safety/hidden_exit"), mode], "-f", "traced_*")
    assert profile.calls() == {"traced_jump": 1, "traced_callee": 1}
    edge, = (row for row in profile.rows("edges") if row["callee"] == "traced_callee")
    if edge["caller"] != caller:
        assert not edge["exact"] and profile.view()["losses"]["uncertain_callers"] == 1
    assert all(row["exact"] for row in profile.rows() if row["calls"])


@pytest.mark.vm
def test_a_signal_handler_is_not_counted_under_a_call_that_has_ended_unseen(lab):
    _, profile = lab.launch([lab.copy("safety/hidden_exit"), "signal"], "-f", "traced_*")
    if platform.machine() == "aarch64":
        # A return leaves the stack pointer as it was at the call, so the signal cannot show that the call has ended.
        edge = next(row for row in profile.rows("edges") if row["callee"] == "traced_callee")
        assert not edge["exact"] and profile.view()["losses"]["uncertain_callers"] == 1
        return
    assert profile.edges() == {("wait_for_signal", "traced_jump"): 1, ("call_from_handler", "traced_callee"): 1}
    assert all(row["exact"] for row in profile.rows("edges"))


def test_a_callback_from_the_target_of_a_tail_call_stays_exact(lab):
    _, profile = lab.launch([lab.copy("safety/hidden_exit"), "callback"], "-f", "traced_*")
    assert profile.edges()["traced_sort", "traced_compare"] == 1
    profile.assert_exact({"traced_sort": 1, "traced_compare": 1})
    assert all(row["exact"] for row in profile.rows("edges"))


@pytest.mark.vm
def test_a_goroutine_whose_record_is_absent_at_its_first_probe_is_marked(lab):
    result, profile = lab.launch([lab.copy("safety/absent_goroutine")], "-f", "main.traced*")
    assert result[:2] == (0, "6\n")
    assert profile.calls() == {"main.tracedOuter": 1, "main.tracedInner": 2}
    if ("main.tracedOuter", "main.tracedInner") not in profile.paths():
        assert profile.losses()["unreadable_memory"] > 0
