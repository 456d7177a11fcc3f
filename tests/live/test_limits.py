"""With the maps made tiny, a number is still exact or says that it is not."""

import pytest

from self_report import own_counts

pytestmark = pytest.mark.vm


def run_within(lab, fixture, *limits):
    program = lab.copy(fixture)
    result, profile = lab.launch([program], *limits, "-o", "run.callgrind")
    assert (result.status, result.stdout) == lab.run(program)[:2]
    return result.stdout, profile


@pytest.mark.parametrize("fixture", ["counts/shapes", "counts/threads", "safety/exceptions"])
def test_a_full_tree_keeps_counts_and_edges(lab, fixture):
    stdout, profile = run_within(lab, fixture, "--max-nodes", 8)
    expected = own_counts(stdout)
    assert {row["function"]: row["calls"] for row in profile.rows()
            if row["function"] in expected and row["exact"]} == expected
    profile.assert_same_edges(stdout)
    assert profile.losses(), "the contexts that were not kept are a loss"


def test_what_a_full_edge_table_drops_is_counted_and_shown(lab):
    stdout, profile = run_within(lab, "counts/shapes", "--max-nodes", 8, "--max-edges", 4)
    expected, calls, losses = own_counts(stdout), profile.calls(), profile.losses()
    missing = sum(count - calls.get(name, 0) for name, count in expected.items())
    assert 0 < missing <= max(losses.values())
    profile.assert_exact_or_flagged(expected)
    for text in lab.livegrind("report", profile.path).stdout, (lab.directory / "run.callgrind").read_text():
        assert all(name in text or name.replace("_", " ") in text for name in losses)


@pytest.mark.parametrize("fixture", ["safety/nested", "safety/recursion"])
def test_too_few_frames(lab, fixture):
    stdout, profile = run_within(lab, fixture, "--max-frames", 64)
    profile.assert_exact_or_flagged(own_counts(stdout))
    if not profile.losses():
        profile.assert_agrees(stdout)
