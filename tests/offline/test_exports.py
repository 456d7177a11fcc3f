"""Each export, opened by its real reader, agrees with `report`."""

import collections
import json
import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from harness import BUILD, Profile
from sample_profile import TOTAL_NS, TRACE, add_cpu_time, editing, export, names_of, write_empty, write_sample
from saved import query, succeed

REMARKS = ("Loss contexts_lost: 3", "Marked skipped: vector_sum", "Marked calls missing: ",
           "Marked returns missing: flush", "Marked untimed: hash")


@pytest.fixture(params=["plain", "hostile"])
def sample(request, lab):
    return write_sample(lab, hostile=request.param == "hostile")


def read(lab, *argv, **popen):
    """The output of a reader that has no complaint."""
    result = lab.run(*argv, **popen)
    assert (result.status, result.stderr) == (0, "")
    return result.stdout


def figures(profile, column):
    names = names_of(profile)
    return {names[row["symbol"]]: row[column] for row in profile.rows() if row[column]}


def edges(profile):
    return sorted((row["calls"], row["total_ns"]) for row in profile.rows("edges"))


def assert_remarks(text):
    assert [remark for remark in REMARKS if remark not in text] == []


def number(text):
    return int(text.replace(",", ""))


def annotate(lab, path, *options):
    # Above the sources it would shorten some of their paths but not all, and see functions twice.
    return read(lab, "callgrind_annotate", "--show=ns", "--show-percs=no", "--threshold=100", *options, path, cwd="/")


def annotated_costs(text):
    """It splits a function by source file, so the parts are added. Marks are removed from names."""
    costs = collections.Counter()
    text = re.sub(r" \[(?:calls|returns) missing\]", "", text)
    for cost, name in re.findall(r"^ *([\d,]+)  \S+?:(.*?)(?: \[/\S+\]| \[\?\?\?\])?$", text, re.MULTILINE):
        costs[name] += number(cost)
    return +costs


def test_callgrind_annotate_shows_the_same_costs_and_callers(lab, sample):
    path = export(lab, sample, "a.callgrind")
    text = annotate(lab, path, "--auto=no")
    assert f"{TOTAL_NS:,}  PROGRAM TOTALS" in text
    assert annotated_costs(text) == figures(sample, "self_ns")
    assert_remarks(text)
    assert "Placeholders: 1 count of 1" in text

    callers = re.findall(r"^ *([\d,]+)  < .* \(([\d,]+)x\)", annotate(lab, path, "--auto=no", "--tree=caller"),
                         re.MULTILINE)
    from_root_to_main = (1, 940_000_000)
    assert sorted((number(calls), number(ns)) for ns, calls in callers) == sorted(
        [*edges(sample), from_root_to_main])


def test_callgrind_annotate_shows_totals_and_source_lines(lab):
    sample = write_sample(lab)
    path = export(lab, sample, "a.callgrind")
    totals = annotated_costs(annotate(lab, path, "--auto=no", "--inclusive=yes"))
    totals["render"] -= 330_000_000  # its part in inline.h is listed once more
    assert totals == figures(sample, "total_ns") | {"[root]": TOTAL_NS, "main": 940_000_000}
    source = annotate(lab, path)
    assert re.search(r"serve\(\);\n *940,000,000  => \S+:serve \(10x\)", source)
    assert re.search(r"parse\(request\);\n *250,000,000  => \S+:parse \(40x\)", source)
    assert re.search(r"deflate\(page\);\n *330,000,000  => \S+:deflate \[calls missing\] \(5x\)", source)
    assert re.search(r"310,000,000  void parse", source)


def test_callgrind_gives_an_inherited_frame_no_call_of_its_own(lab):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        database.execute("INSERT INTO sites (id, function, address, file, line) SELECT count(*), 0, 1, '', 0 FROM sites")
        database.execute("UPDATE nodes SET site = (SELECT max(id) FROM sites) WHERE calls = 0 AND kind = 1")
    text = annotate(lab, export(lab, sample, "a.callgrind"), "--auto=no", "--tree=caller")
    assert re.search(r"940,000,000  < \S+:main \(10x\)", text)


def pprof(lab, path, *options):
    return read(lab, "go", "tool", "pprof", "-nodefraction=0", *options, path)


def pprof_flat(text):
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+%  (.*)$", text, re.MULTILINE)
    return {name: int(flat) for flat, name in rows if int(flat)}


def test_pprof_shows_the_same_times_calls_lines_and_threads(lab, sample):
    path = export(lab, sample, "a.pb.gz")
    text = pprof(lab, path, "-top", "-unit=ns")
    assert pprof_flat(text) == figures(sample, "self_ns")
    assert f"of {TOTAL_NS}ns total" in text
    assert_remarks(text)
    assert pprof_flat(pprof(lab, path, "-top", "-sample_index=calls")) == figures(sample, "calls")
    lines = pprof(lab, path, "-top", "-lines", "-unit=ns")
    assert re.search(r" 250000000ns .*app\.c:7$", lines, re.MULTILINE)
    assert re.search(r" 330000000ns .*inline\.h:3$", lines, re.MULTILINE)
    assert list(pprof_flat(pprof(lab, path, "-top", "-unit=ns", "-tagfocus=thread=100/101")).values()) == [60_000_000]


def test_folded_stacks_have_the_trees_paths(lab, sample):
    lines = export(lab, sample, "a.folded").read_text().splitlines()
    stacks = [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in lines]
    assert sorted((len(stack), ns) for stack, ns in stacks) == sorted(
        (len(row["path"]), row["self_ns"]) for row in sample.rows("tree") if row["self_ns"])
    leaves = collections.Counter()
    for stack, ns in stacks:
        leaves[stack[-1]] += ns
    assert leaves == {name.replace(";", ":"): ns for name, ns in figures(sample, "self_ns").items()}


def trace_events(path):
    """The calls, after checking their fields, that their tracks are named, and that they nest."""
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    assert_remarks(str([event["args"] for event in events if event["ph"] == "i"]))
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    calls = [event for event in events if event["ph"] == "X"]
    ends = collections.defaultdict(list)
    for call in calls:
        assert (call["pid"], call["tid"]) in named
        open_ends, end = ends[call["pid"], call["tid"]], call["ts"] + call["dur"]
        while open_ends and open_ends[-1] <= call["ts"]:
            open_ends.pop()
        assert not open_ends or end <= open_ends[-1]
        call["depth"] = len(open_ends)
        open_ends.append(end)
    return calls


def test_perfetto_has_each_traced_call(lab, sample):
    calls = trace_events(export(lab, sample, "a.trace.json"))
    assert [(call["depth"], call["ts"] * 1000, call["dur"] * 1000, "open" in call["args"]) for call in calls] == [
        traced[3:] for traced in TRACE]
    assert {call["name"] for call in calls} < set(names_of(sample).values())
    assert [call["args"].get("mark") for call in calls] == [None, None, None, "calls missing", None]


def test_perfetto_without_a_trace_shows_the_merged_calls(lab):
    path = export(lab, write_sample(lab, trace=False), "a.trace.json")
    assert sum(call["dur"] for call in trace_events(path) if call["depth"] == 0) * 1000 == TOTAL_NS
    assert "not in time order" in path.read_text()


def drawn_lines(drawing):
    return [step["text"] for step in drawing.get("_ldraw_", []) if step["op"] == "T"]


@pytest.mark.host
def test_dot_draws_every_function_and_edge(lab, sample):
    graph = json.loads(read(lab, "dot", "-Tjson", export(lab, sample, "a.dot")))
    boxes = ["".join(drawn_lines(box)) for box in graph["objects"]]
    for name, calls in figures(sample, "calls").items():
        assert sum(box.startswith(name[:160]) and box.endswith(f"{calls:,} calls") for box in boxes) == 1
    assert any(box.endswith("total >=330 ms (33.0%)self >=320 ms>=5 calls") for box in boxes)
    assert sorted(number(re.search(r"[\d,]+", drawn_lines(edge)[0])[0]) for edge in graph["edges"]) == sorted(
        row["calls"] for row in sample.rows("edges") if row["caller"] != "[root]")
    assert_remarks("".join(drawn_lines(graph)))
    assert "Traced time: 1.00 s" in drawn_lines(graph)


@pytest.mark.host
def test_dot_says_what_it_leaves_out_of_a_large_graph(lab):
    large = Profile(lab.directory / "large.lgdb")
    read(lab, BUILD / "synthesize", 3000, large.path)
    graph = json.loads(read(lab, "dot", "-Tjson", export(lab, large, "a.dot")))
    left_out = len(large.rows()) - len(graph["objects"])
    assert left_out > 0 and f"Left out: {left_out} cheaper functions" in "".join(drawn_lines(graph))


def test_svg_frames_are_as_wide_as_their_time(lab, sample):
    path = export(lab, sample, "a.svg")
    read(lab, "xmllint", "--noout", "--nonet", path)
    svg = ElementTree.parse(path).getroot()
    assert {element.tag.rpartition("}")[2] for element in svg.iter()} == {"svg", "style", "rect", "g", "title", "text"}
    frames = [(frame[0].text, *(float(frame[1].get(key)) for key in ("x", "y", "width")))
              for frame in svg.iterfind("{*}g")]
    assert frames[0][0] == "all (1.00 s, 100.00%, 1,234,698 calls)"
    own_widths = collections.Counter()
    for title, x, y, width in frames[1:]:
        above = sum(w for _, other_x, other_y, w in frames if other_y == y - 17 and x <= other_x < x + width - 0.1)
        own_widths[title.rpartition(" (")[0]] += (width - above) / frames[0][3] * TOTAL_NS
    assert own_widths == pytest.approx(figures(sample, "self_ns"), rel=0.01)
    assert any(title.endswith("(>=330 ms, 33.00%, >=5 calls)") for title, *_ in frames)
    assert_remarks("".join(svg.itertext()))


@pytest.mark.host
def test_a_profile_without_calls_exports(lab):
    empty = write_empty(lab)
    annotate(lab, export(lab, empty, "a.callgrind"))
    read(lab, "go", "tool", "pprof", "-raw", export(lab, empty, "a.pb.gz"))
    read(lab, "dot", "-Tsvg", export(lab, empty, "a.dot"))
    read(lab, "xmllint", "--noout", "--nonet", export(lab, empty, "a.svg"))
    assert export(lab, empty, "a.folded").read_text() == ""
    for name in ("a.speedscope.json", "a.trace.json"):
        assert json.loads(export(lab, empty, name).read_text())


def test_each_ranks_file_has_the_chosen_metric_and_its_share_of_the_run(lab):
    job = add_cpu_time(write_sample(lab))
    with editing(job.path) as database:
        database.executescript("""
            INSERT INTO ranks VALUES (0, 0, 2, 100, 'a', 1, 1), (1, 1, 2, 200, 'a', 1, 1);
            UPDATE threads SET is_rank = 1, rank = pid = 200; UPDATE run SET probe_samples = 10;""")
    succeed(lab, "export", job.path, "--metric", "cpu_ns", "-o", "%r.folded", "-o", "%r.lgdb")
    assert (lab.directory / "1.folded").read_text() == "serve 1500000\nserve;init [app] 2500000\n"
    assert query(Profile(lab.directory / "1.lgdb"), "SELECT probe_samples FROM run") == [(5,)]


def test_an_unfinished_profile_without_ranks_is_written_as_rank_0(lab):
    killed = write_sample(lab)
    with editing(killed.path) as database:
        database.execute("UPDATE run SET complete = 0")
    succeed(lab, "export", killed.path, "-o", "%r.folded", "-o", "%r.lgdb")
    assert (lab.directory / "0.folded").read_text() == export(lab, killed, "a.folded").read_text()
    assert Profile(lab.directory / "0.lgdb").rows() == killed.rows()
