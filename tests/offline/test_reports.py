"""The views and formats of `livegrind report`."""

import csv
import io
import json
import re
import xml.etree.ElementTree as ElementTree

import pytest

from saved import columns, game, query, succeed, synthetic

VIEWS = ["flat", "edges", "tree", "callers", "stats", "slow", "trace", "threads"]


def test_flat_has_the_functions_that_ran_with_their_exactness(lab):
    rows = game(lab).rows()
    assert columns(rows, "function", "object", "calls", "total_ns", "self_ns", "exact", "time_exact", "timed") == [
        ("step(float)", "libphys.so", 29, 15950, 14450, True, True, True),
        ("hot", "game", 500, 3000, 3000, False, False, True),
        ("init", "libphys.so", 4, 1500, 1500, True, True, True),
        ("frame", "game", 10, 10000, 1000, True, True, True),
        ("init", "game", 1, 50, 50, True, True, True),
        ("leaf", "game", 40, 0, 0, True, False, False),
    ]
    assert columns(rows[:1], "symbol", "file", "line", "address") == [("_Z4stepf", "phys.cc", 5, 0x2000)]
    assert rows[0]["mean_depth"] == pytest.approx((20 * 2 + 7 * 3 + 2 * 1) / 29, abs=1e-4)
    assert rows[3]["raw_total_ns"] == 12000


def test_flat_lists_what_did_not_run_on_request(lab):
    profile = game(lab)
    assert columns(profile.rows("flat", "--never-ran"), "function", "status", "exact") == [("idle", "never_ran", True)]
    assert columns(profile.rows("flat", "--skipped"), "function", "remark", "exact") == [
        ("odd", "no instruction can be probed", False)]
    assert len(profile.rows("flat", "--all")) == 8


def test_groups_count_nested_calls_once(lab):
    profile = game(lab)
    assert columns(profile.rows("flat", "--group", "object"), "object", "calls", "total_ns", "self_ns") == [
        ("libphys.so", 33, 15950, 15950), ("game", 551, 10050, 4050)]
    assert columns(profile.rows("flat", "--group", "file"), "file", "functions", "total_ns", "exact") == [
        ("phys.cc", 2, 15950, True), ("draw.c", 3, 3050, False), ("main.c", 1, 10000, True)]


def test_an_outermost_call_comes_from_its_call_site_or_the_root(lab):
    assert game(lab).edges() == {
        ("main", "frame"): 10, ("frame", "step(float)"): 20, ("frame", "hot"): 500, ("hot", "leaf"): 40,
        ("step(float)", "init"): 4, ("step(float)", "step(float)"): 7, ("[root]", "step(float)"): 2,
        ("[root]", "init"): 1}


def test_tree_rows_are_real_contexts(lab):
    rows = game(lab).rows("tree", "--frame", "frame")
    assert columns(rows, "path", "kind", "calls", "percent_of_parent", "unaccounted_ns", "ns_per_frame") == [
        (["frame"], "call", 10, 50, 1000, 1000),
        (["frame", "step(float)"], "call", 20, 60, 5000, 600),
        (["frame", "step(float)", "init"], "call", 1, 16.6667, 1000, 100),
        (["frame", "step(float)", "step(float)"], "recursion", 7, 0, 0, 0),
        (["frame", "hot"], "call", 500, 30, 3000, 300),
        (["frame", "hot", "leaf"], "call", 40, 0, 0, 0),
        (["step(float)"], "call", 2, 49.75, 9950, 995),
        (["init"], "call", 1, 0.25, 50, 5),
        (["step(float)", "init"], "context_lost", 3, 0, 500, 50),
    ]


def test_a_frame_that_is_named_in_full_is_no_glob(lab):
    profile = game(lab, "UPDATE functions SET name = iif(id = 1, 'draw(char const*)', 'draw(char*)') WHERE id IN (1, 2)")
    assert profile.view("flat", "--frame", "draw(char*)")["frames"] == 29


def test_tree_as_text(lab):
    text = succeed(lab, "report", game(lab).path, "--view", "tree", "--pid", 100, "--threshold", 2)
    assert text.splitlines()[1:] == [
        "583 calls took 20.0 us, after subtracting 2.00 us of probe cost",
        "Loss: 1 muted_functions: its calls are lower bounds",
        "",
        "of parent  calls      total       self  function",
        "    50.1%     10    10.0 us    1.00 us  frame",
        "    60.0%     20    6.00 us    5.00 us    step(float)",
        "    16.7%      1    1.00 us    1.00 us      init [libphys.so]",
        "    83.3%           5.00 us                 Unaccounted",
        "    30.0%  >=500  >=3.00 us  >=3.00 us    hot",
        "    10.0%           1.00 us               Unaccounted",
        "    49.9%      2    9.95 us    9.45 us  step(float)",
        "                                        step(float) (its own callers were not kept)",
        "               3     500 ns     500 ns    init [libphys.so]",
        "",
        ">= marks a lower bound, and ~ an estimate.",
        "Rows under the threshold of 2% are left out.",
    ]


def test_tree_options(lab):
    profile = game(lab)

    def paths(*options):
        return ["/".join(row["path"]) for row in profile.rows("tree", *options)]

    assert paths("--depth", "1") == ["frame", "step(float)", "init"]
    assert paths("-f", "hot") == ["frame", "frame/hot", "frame/hot/leaf"]
    assert paths("--sort", "calls", "--limit", "4") == ["frame", "frame/hot", "frame/hot/leaf", "frame/step(float)"]
    assert paths("--depth", "1", "--reverse") == ["init", "step(float)", "frame"]
    assert columns(profile.rows("tree", "--thread", "200"), "id", "object", "offset") == [(13, "game", 0x1200)]


def test_callers_divide_a_functions_cost(lab):
    rows = game(lab).rows("callers", "-f", "init [libphys.so]")
    assert columns(rows, "path", "calls", "total_ns", "percent_of_parent") == [
        (["init"], 4, 1500, 7.5),
        (["step(float)", "init"], 4, 1500, 100),
        (["frame", "step(float)", "init"], 1, 1000, 66.6667)]


def test_stats_slow_calls_and_trace(lab):
    profile = game(lab)
    [stats] = profile.rows("stats")
    assert columns([stats], "calls", "mean_ns", "stddev_ns", "min_ns", "max_ns", "p99_ns") == [
        (10, 1000, 1500, 500, 5500, 5500)]
    assert 500 <= stats["p50_ns"] < 512
    assert columns(profile.rows("slow"), "duration_ns", "start_unix_ns", "tid", "path") == [
        (5500, 1700000000000007000, 100, ["frame"]), (500, 1700000000000000100, 100, ["frame"])]
    assert "22:13:20.000007" in lab.livegrind("report", profile.path, "--view", "slow", env={"TZ": "UTC"}).stdout
    assert columns(profile.rows("trace"), "function", "tid", "depth", "open") == [
        ("frame", 100, 0, False), ("step(float)", 101, 0, True), ("step(float)", 100, 1, False)]
    assert "300 ns  100    step(float)\n" in succeed(lab, "report", profile.path, "--view", "trace")


def test_threads_and_processes(lab):
    profile = game(lab)
    assert columns(profile.rows("threads"), "tid", "thread", "calls", "total_ns", "exact") == [
        (100, "game", 578, 10000, False), (101, "physics", 5, 9950, True), (200, "loader", 1, 50, True)]
    assert columns(profile.rows("threads", "--group", "process"), "pid", "process", "threads", "total_ns") == [
        (100, "game", 2, 19950), (200, "loader", 1, 50)]


def test_views_equal_sql_on_a_large_profile(lab):
    profile = synthetic(lab, 5000)
    costs = "calls", "total_ns", "self_ns"
    for view, keys in {"flat": ["function"], "edges": ["caller", "callee"]}.items():
        expected = query(profile, f"SELECT {', '.join([*keys, *costs])} FROM {view}")
        assert sorted(columns(profile.rows(view), *keys, *costs)) == sorted(expected)
    assert {"/".join(path): calls for path, calls in profile.paths().items()} == dict(query(profile, """
        WITH RECURSIVE p(id, path, calls) AS (
          SELECT id, '', 0 FROM nodes WHERE parent IS NULL UNION ALL
          SELECT n.id, p.path || '/' || f.name, n.calls FROM p JOIN nodes n ON n.parent = p.id
          JOIN functions f ON f.id = n.function)
        SELECT substr(path, 2), calls FROM p WHERE calls"""))


HOSTILE = {
    b'a"b\'c,d;e\\': 'a"b\'c,d;e\\',
    b"<script>&amp;]]></step>": "<script>&amp;]]></step>",
    b"=cmd|' /c calc'!A0": "=cmd|' /c calc'!A0",
    b"\x1b[2J\r\n\xc2\x9b\xff\xc3\xa9": "\\x1b[2J\\x0d\\x0a\\xc2\\x9b\\xff\u00e9",
    b"x" * 10000: "x" * 10000,
}


def as_csv(value):
    if isinstance(value, list):
        value = " > ".join(value)
    return "'" + value if value.startswith("=") else value


@pytest.mark.parametrize("raw", HOSTILE, ids=["quotes", "markup", "formula", "escapes", "long"])
def test_every_format_agrees_shows_losses_and_keeps_names_as_text(lab, raw):
    name = f"CAST(x'{raw.hex()}' AS TEXT)"
    profile = game(lab, f"""
        UPDATE functions SET name = {name}, file = {name}, remark = {name} WHERE id = 1;
        UPDATE threads SET name = {name}; UPDATE run SET command = {name};
        UPDATE losses SET explanation = {name};""")
    for view in VIEWS:
        output = {form: succeed(lab, "report", profile.path, "--view", view, "--format", form)
                  for form in ["text", "json", "csv", "xml"]}
        for text in output.values():
            assert "muted_functions" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f\ufffd]", text)
        assert HOSTILE[raw] in output["text"]
        rows = json.loads(output["json"])["rows"]
        assert any(value in (HOSTILE[raw], [HOSTILE[raw]]) for row in rows for value in row.values())
        lines = list(csv.DictReader(io.StringIO(output["csv"])))
        elements = ElementTree.fromstring(output["xml"]).findall("row")
        for row, line, element in zip(rows, lines, elements, strict=True):
            attributes = element.attrib | {"path": [step.text for step in element]}
            for key, value in row.items():
                if isinstance(value, (str, list)):
                    assert (line[key], attributes[key]) == (as_csv(value), value)
                else:
                    assert json.loads(line[key] or "null") == json.loads(attributes[key] or "null") == value


def test_a_deep_chain_needs_no_deep_stack_and_no_wide_lines(lab):
    profile = game(lab, """
        WITH RECURSIVE n(id) AS (SELECT 14 UNION ALL SELECT id + 1 FROM n WHERE id < 100000)
        INSERT INTO nodes SELECT id, id - 1, 2, 1, NULL, 1, 1, 0, 0, 0, 0 FROM n;""")
    text = succeed(lab, "report", profile.path, "--view", "tree", "--sort", "calls")
    assert "[99,988] frame" in text and max(map(len, text.splitlines())) < 200


@pytest.mark.parametrize("options, words", [
    ("--view flame", "choose from: flat edges"),
    ("--format yaml", "text, json, csv or xml"),
    ("--sort speed", "total_ns"),
    ("--depth 2", "these views take it: tree"),
    ("--view tree --depth -1", "positive"),
    ("--threshold lots", "percentage"),
    ("--group thread", "object or file"),
    ("--thread 7", "no thread 7"),
    ("-f nothing", "no recorded function"),
    ("--frame idle", "no function that was called"),
    ("--frame init", "'init [libphys.so]'"),
])
def test_bad_options_name_the_remedy(lab, options, words):
    result = lab.livegrind("report", game(lab).path, *options.split())
    assert (result.status, result.stdout) == (2, "") and words in result.stderr
