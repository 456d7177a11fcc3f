"""`livegrind merge` and `livegrind diff`."""

import collections
import json

import pytest

from harness import Profile
from saved import columns, game, succeed, synthetic


def merge(lab, profiles, *options):
    merged = Profile(lab.directory / "merged.lgdb")
    succeed(lab, "merge", *(profile.path for profile in profiles), "-o", merged.path, *options)
    return merged


def diff(lab, old, new, *options):
    result = lab.livegrind("diff", old.path, new.path, "--format", "json", *options)
    assert result.status in (0, 1), result.stderr
    return result.status, {row["function"]: row for row in json.loads(result.stdout)["rows"]}


def test_sums_and_means_equal_those_of_the_reports(lab):
    runs = [synthetic(lab, nodes, seed) for seed, nodes in enumerate([300, 900, 2000])]
    assert merge(lab, runs).paths() == sum((collections.Counter(run.paths()) for run in runs), collections.Counter())
    calls = sum((collections.Counter(run.calls()) for run in runs), collections.Counter())
    mean = merge(lab, runs, "--average")
    assert mean.calls() == {name: round(count / 3) for name, count in calls.items() if count > 1}
    assert mean.losses() == {"averaged_runs": 3}


def test_runs_on_two_hosts_match(lab):
    there = game(lab, """
        UPDATE objects SET path = iif(id, '/usr/lib/libphys.so', '/srv/game-2');
        UPDATE run SET host = 'other', start_unix_ns = start_unix_ns - 1000000;
        UPDATE threads SET pid = pid + 5, tid = tid + 5; UPDATE stats SET min_ns = 450;""", "there.lgdb")
    here = game(lab)
    merged = merge(lab, [here, there])
    keys = "function", "object", "exact", "timed"
    assert columns(merged.rows(), *keys, "calls") == [
        (*rest, 2 * calls) for *rest, calls in columns(here.rows(), *keys, "calls")]
    assert merged.losses() == {"muted_functions": 2, "unmerged_trace_calls": 6}
    assert columns(merged.rows("stats"), "calls", "stddev_ns", "min_ns") == [(20, 1500, 450)]
    assert sorted(row["start_unix_ns"] - 1700000000000000000 for row in merged.rows("slow")) == [
        -999900, -993000, 100, 7000]
    assert columns(merged.rows("threads"), "tid", "thread") == [(0, "game"), (0, "physics"), (0, "loader")]
    assert len(merge(lab, [here, there], "--keep-threads").rows("threads")) == 6


def test_another_build_without_a_build_id_stays_apart(lab):
    rebuilt = game(lab, "UPDATE functions SET name = 'other', symbol = 'other' WHERE id = 2", "rebuilt.lgdb")
    calls = merge(lab, [game(lab), rebuilt, rebuilt]).calls()
    assert (calls["step(float)"], calls["other"], calls["frame"]) == (29, 58, 30)


def test_what_only_some_runs_measured_is_inexact(lab):
    other = game(lab, "UPDATE functions SET flags = 1 WHERE id IN (0, 5, 8)", "other.lgdb")
    rows = {row["function"]: row for row in merge(lab, [game(lab), other]).rows("flat", "--all")}
    assert columns([rows[name] for name in ["main", "odd", "leaf", "frame"]], "exact", "time_exact", "timed") == [
        (False, False, True), (False, False, True), (True, False, True), (True, True, True)]


def test_a_bad_input_leaves_the_output_alone(lab):
    good = game(lab)
    bad = game(lab, "UPDATE nodes SET parent = 13 WHERE id = 13", "bad.lgdb")
    before = good.path.read_bytes()
    result = lab.livegrind("merge", good.path, bad.path, "-o", good.path)
    assert result.status == 125 and "bad.lgdb is damaged" in result.stderr
    assert good.path.read_bytes() == before


def test_diff_matches_names_across_a_rebuild(lab):
    new = game(lab, """
        UPDATE objects SET path = path || '.new', build_id = 'bb' || id;
        UPDATE functions SET address = address + 64;
        UPDATE functions SET name = 'step(float) [clone .isra.0]' WHERE id = 2;
        UPDATE functions SET name = 'frame.constprop.1' WHERE id = 1;
        UPDATE functions SET name = 'twig' WHERE id = 5;
        UPDATE nodes SET calls = 5, total_ns = 6760, self_ns = 6260 WHERE id = 9;""", "new.lgdb")
    status, rows = diff(lab, game(lab), new)
    assert status == 0 and next(iter(rows)) == "step(float)"
    assert columns([rows["step(float)"]], "old_calls", "new_calls", "calls_change", "total_change_ns",
                   "total_change_percent") == [(29, 32, 3, -3190, -20)]
    assert {name: row["status"] for name, row in rows.items()} == {
        "step(float)": "", "frame": "", "init": "", "hot": "inexact", "leaf": "removed", "twig": "added"}


MORE_CALLS = "UPDATE nodes SET calls = 12 WHERE id = 1"
MORE_TIME = "UPDATE nodes SET total_ns = 12000, self_ns = 3000 WHERE id = 1"


@pytest.mark.parametrize("change, options, status", [
    ("", "--fail-above 0", 0),
    (MORE_CALLS, "--fail-above 19", 1),
    (MORE_CALLS, "--fail-above 20%", 0),
    (MORE_CALLS, "--fail-above 5 --fail-on time", 0),
    (MORE_TIME, "--fail-above 19", 1),
    (MORE_TIME, "--fail-above 5 --fail-on calls", 0),
    (MORE_TIME, "--fail-above 5 -f init", 0),
    ("UPDATE nodes SET calls = 5 WHERE id = 1", "--fail-above 5", 0),
    ("UPDATE nodes SET calls = 5000 WHERE id = 6", "--fail-above 5", 0),  # the old count was a lower bound
    ("UPDATE nodes SET total_ns = 100, self_ns = 100 WHERE id = 13", "--fail-above 5", 0),
    ("UPDATE nodes SET total_ns = 100, self_ns = 100 WHERE id = 13", "--fail-above 5 -f tiny", 1),
])
def test_fail_above(lab, change, options, status):
    rename = "UPDATE functions SET name = 'tiny' WHERE id = 4;"
    old, new = game(lab, rename), game(lab, rename + change, "new.lgdb")
    assert diff(lab, old, new, *options.split())[0] == status


def test_the_whole_run_is_not_judged_against_a_lower_bound(lab):
    old = game(lab, "UPDATE functions SET flags = 5 WHERE id = 1")
    new = game(lab, "UPDATE nodes SET total_ns = 50000, self_ns = 41000 WHERE id = 1", "new.lgdb")
    result = lab.livegrind("diff", old.path, new.path, "--fail-above", "5")
    assert result.status == 0 and "was not judged" in result.stdout


def add_function(name, calls):
    """SQL for a function that only this profile has, with one untimed node."""
    return f"""
        CREATE TEMP TABLE function AS SELECT * FROM functions WHERE id = 5;
        UPDATE function SET id = (SELECT count(*) FROM functions), address = 90000 + (SELECT count(*) FROM functions),
            name = '{name}', symbol = '{name}';
        CREATE TEMP TABLE node AS SELECT * FROM nodes WHERE function = 5 LIMIT 1;
        UPDATE node SET id = (SELECT count(*) FROM nodes), function = (SELECT id FROM function), calls = {calls};
        INSERT INTO functions SELECT * FROM function; INSERT INTO nodes SELECT * FROM node;
        DROP TABLE function; DROP TABLE node;"""


@pytest.mark.parametrize("old_change, new_change, options, regressed, status", [
    ("", add_function("added", 100000), "", ["added"], 1),
    ("", add_function("added", 1), "", [], 0),
    ("", add_function("added", 1), "-f added", ["added"], 1),
    (add_function("old_name", 100000), add_function("new_name", 100000), "", [], 0),
    (add_function("large", 100000),
     add_function("large", 100000) + "".join(add_function(f"small{i}", 3000) for i in range(4)), "", [], 1),
], ids=["large", "small", "named", "renamed", "several_small"])
def test_new_functions_are_measured_against_the_whole_run(lab, old_change, new_change, options, regressed, status):
    old, new = game(lab, old_change), game(lab, new_change, "new.lgdb")
    actual_status, rows = diff(lab, old, new, "--fail-above", "5", "--fail-on", "calls", *options.split())
    assert (actual_status, [name for name, row in rows.items() if row["regressed"]]) == (status, regressed)


def test_fail_on_takes_any_recorded_metric(lab):
    old, new = game(lab), game(lab, MORE_TIME, "new.lgdb")
    for options, status in ("self_ns", 1), ("raw_self_ns", 0), ("self_ns,calls", 1), ("self_ns --fail-on calls", 1):
        assert diff(lab, old, new, "--fail-above", "5", "--fail-on", *options.split())[0] == status
    result = lab.livegrind("diff", old.path, new.path, "--fail-above", "5", "--fail-on", "allocations")
    assert result.status == 2 and "no metric 'allocations'" in result.stderr
