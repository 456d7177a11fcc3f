"""-e: CPU time, counters and allocations, against what the fixtures know that they spent."""

import contextlib
import json
import os
import platform
import re
import signal
import sqlite3
from pathlib import Path

import pytest

from harness import LIVEGRIND, Profile, breakpoints, wait_until
from tmux import Tmux

MS = 1_000_000
PAGES = 16384
PAGE_BYTES = PAGES * 4096
SPENDERS = ["-f", "everything", "-f", "spin", "-f", "nap", "-f", "fault", "-f", "refault", "-f", "queue"]

# Allocations, and the bytes allocated and freed, in costs/heap.cpp.
HEAP = {
    "use_malloc": (100, 5050, 0),
    "use_free": (0, 0, 5050),
    "use_calloc": (100, 7700, 7700),
    "use_realloc": (6, 4001045, 4001045),
    "use_aligned": (5, 6773, 6773),
    "use_new": (4, 318, 318),
    "fail": (1, 5, 5),
    "pass_on": (4000, 96000, 0),
    "in_thread": (0, 0, 96000),
    "serially": (0, 0, 0),
    "never_return": (1, 123, 0),
}
HEAP_FUNCTIONS = [word for name in HEAP for word in ("-f", f"exe:{name}")]
HEAP_COLUMNS = ["allocations", "allocated_bytes", "freed_bytes"]
LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")


def near(expected):
    return pytest.approx(expected, rel=0.05)


def by_function(profile):
    return {row["function"]: row for row in profile.rows()}


def spent(result):
    lines = (line.split() for line in result.stdout.splitlines() if "spent" in line)
    return {name: [int(figure) for figure in figures] for _, name, *figures in lines}


def assert_self_adds_up(profile, columns):
    tree = profile.rows("tree")
    for column in columns:
        outermost = sum(row[column] for row in tree if len(row["path"]) == 1)
        assert sum(row[f"self_{column}"] for row in tree) == outermost > 0, column


def test_spinning_sleeping_queueing_and_faulting(lab):
    result, profile = lab.launch([lab.copy("costs/spending")], *SPENDERS,
                                 "-e", "cpu,faults", "-e", "context-switches,alloc,task-clock")
    rows = by_function(profile)
    # A hypervisor can take the CPU away unseen, so the wall clock says more than CPU-time clocks do.
    for name, (wall_ns, runqueue_ns, cpu_ns, switches) in spent(result).items():
        row, busy = rows[name], "blocked_ns" if name == "nap" else "cpu_ns"
        assert row["cpu_ns"] + row["blocked_ns"] + row["runqueue_ns"] == pytest.approx(row["total_ns"], rel=0.01)
        assert row[busy] == near(wall_ns - runqueue_ns - (cpu_ns if name == "nap" else 0)), name
        assert switches <= row["context_switches"] <= switches + 4, name
        assert name != "queue" or row["runqueue_ns"] == near(runqueue_ns)
    assert rows["spin"]["cpu_ns"] >= 190 * MS and rows["spin"]["task_clock"] == near(rows["spin"]["cpu_ns"])
    assert rows["nap"]["blocked_ns"] >= 190 * MS and rows["nap"]["task_clock"] < 20 * MS
    assert rows["nap"]["context_switches"] >= 50
    for name in "fault", "refault":
        assert PAGES <= rows[name]["self_page_faults"] <= PAGES + 10
    assert rows["fault"]["peak_growth_bytes"] == near(PAGE_BYTES)
    assert rows["refault"]["peak_growth_bytes"] < 0.05 * PAGE_BYTES
    assert rows["everything"]["self_cpu_ns"] < 0.05 * rows["everything"]["cpu_ns"]
    assert_self_adds_up(profile, ["cpu_ns", "blocked_ns", "runqueue_ns", "page_faults", "task_clock"])
    assert "unseen_switches" not in profile.losses()


@pytest.mark.vm
def test_no_switch_is_missed(lab):
    # Switches were seen to go unreported only while no CPU was idle.
    lab.start(lab.copy("costs/spending", "bystander"), "busy")
    result, profile = lab.launch([lab.copy("costs/spending"), "fidget"], "-f", "fidget", "-e", "cpu,task-clock",
                                 "--interval", "0.01")
    row, (_, runqueue_ns, _, switches) = profile.row("fidget"), spent(result)["fidget"]
    assert switches > 100 and profile.losses() == {}
    assert row["task_clock"] == near(row["cpu_ns"])
    # The scheduler's clock stands still from a wake-up to the preemption that it causes.
    assert row["runqueue_ns"] >= 0.95 * runqueue_ns


@pytest.mark.host
def test_a_switch_that_was_missed_is_reported(lab):
    target = lab.start_gated(lab.copy("costs/spending"), "busy")
    recorder = lab.record("-p", target.pid, "-f", "stay", "-e", "cpu", "--interval", "0.01")
    target.go()
    recorder.wait_for_checkpoint({"stay": 1})

    def on_map(*words):
        return json.loads(lab.run("/usr/sbin/bpftool", "--json", "map", *words).stdout)

    def signal_until(number, state):
        target.send(number)
        wait_until(lambda: f"State:\t{state}" in Path(f"/proc/{target.pid}/status").read_text(), state)

    threads = next(number for kind, number in recorder.bpf_objects()
                   if kind == "map" and on_map("show", "id", number)["name"] == "thread_of_task")
    [entry] = on_map("dump", "id", threads)

    def hide_a_wake_up():
        signal_until(signal.SIGSTOP, "T")
        on_map("delete", "id", threads, "key", *entry["key"])
        signal_until(signal.SIGCONT, "R")
        on_map("update", "id", threads, "key", *entry["key"], "value", *entry["value"])
        return "unseen_switches" in recorder.profile.losses()

    # If the thread is still waiting for a CPU when it is back in the map, nothing has been lost.
    wait_until(hide_a_wake_up, "a loss")
    assert recorder.stop().row("stay")["calls"] == 1


@pytest.mark.parametrize("scene, column", [
    ("busy", "cpu_ns"), pytest.param("asleep", "blocked_ns", marks=pytest.mark.vm)])
def test_an_open_call_has_its_costs_so_far(lab, scene, column):
    target = lab.start_gated(lab.copy("costs/spending"), scene)
    recorder = lab.record("-p", target.pid, "-f", "stay", "-e", "cpu,page-faults,alloc,cpu-clock",
                          "--interval", "0.05")
    target.go()
    target.wait_for("staying")
    recorder.wait_for_checkpoint({"stay": 1})
    start_ns = recorder.profile.row("stay")[column]
    wait_until(lambda: recorder.profile.row("stay")[column] > start_ns + 100 * MS, f"{column} to grow")
    row = recorder.stop().row("stay")
    assert row["self_page_faults"] == row["page_faults"] == near(PAGES)
    assert row["peak_growth_bytes"] == near(PAGE_BYTES)
    assert row["cpu_clock"] == near(row["cpu_ns"])
    assert row["cpu_ns"] + row["blocked_ns"] + row["runqueue_ns"] == pytest.approx(row["total_ns"], rel=0.01)


def test_a_child_spends_in_the_frames_that_it_inherited(lab):
    _, profile = lab.launch([lab.copy("costs/spending"), "fork"], "-f", "split", "-e", "cpu,faults")
    parent, child = sorted(profile.rows("threads"), key=lambda row: row["page_faults"])
    assert parent["page_faults"] < 100 and child["page_faults"] == near(PAGES)
    assert 0 < child["cpu_ns"] <= child["total_ns"] and parent["blocked_ns"] >= child["cpu_ns"]


def test_recursion_counts_nothing_twice(lab):
    _, profile = lab.launch([lab.copy("costs/spending"), "recursion"], "-f", "p?ng", "-e", "faults")
    ping, pong = profile.row("ping"), profile.row("pong")
    assert [ping["page_faults"], ping["self_page_faults"], pong["page_faults"]] == [near(PAGES)] * 3
    assert pong["self_page_faults"] < 10


def assert_heap(profile):
    rows = by_function(profile)
    assert {name: tuple(rows[name][f"self_{column}"] for column in HEAP_COLUMNS) for name in HEAP} == HEAP
    serial = [costs for name, costs in HEAP.items() if name.startswith(("use_", "fail"))]
    assert [rows["serially"][column] for column in HEAP_COLUMNS] == [sum(each) for each in zip(*serial)]
    assert profile.losses() == {}
    assert_self_adds_up(profile, HEAP_COLUMNS)


@pytest.mark.parametrize("program, preload", [
    pytest.param("heap", None, marks=pytest.mark.vm), ("heap-static", None),
    ("heap", "libjemalloc.so.2"), ("heap", "libtcmalloc_minimal.so.4")])
def test_allocations_are_exact(lab, program, preload):
    prefix = ["env", f"LD_PRELOAD={lab.copy(LIBRARIES / preload)}"] if preload else []
    result, profile = lab.launch([*prefix, lab.copy(f"costs/{program}")], *HEAP_FUNCTIONS, "-e", "alloc")
    assert result.status == 0, result.stderr
    assert_heap(profile)


def test_allocations_after_an_attach_and_no_probe_in_a_bystander(lab):
    program = lab.copy("costs/heap")
    target, bystander = lab.start_gated(program), lab.start_gated(program)
    recorder = lab.record("-p", target.pid, *HEAP_FUNCTIONS, "-e", "alloc", "--interval", "0.001")
    libc = next(path for path in lab.libraries(program) if path.name.startswith("libc.")).resolve()
    assert breakpoints(target.pid, libc) > 0 == breakpoints(bystander.pid, libc)
    assert bystander.finish().status == target.finish().status == 0
    assert_heap(recorder.collect())


def test_a_real_program_agrees_with_valgrind(lab):
    argv = [lab.copy("real/sqlite"), 200]
    usage = re.search(r"heap usage: (\S+) allocs, \S+ frees, (\S+) bytes", lab.run("valgrind", *argv).stderr)
    _, profile = lab.launch(argv, "-f", "exe:main", "-e", "alloc")
    row = profile.row("main")
    assert (f"{row['allocations']:,}", f"{row['allocated_bytes']:,}") == usage.groups()
    assert row["allocations"] > 100 and profile.losses() == {}


def test_tracing_malloc_itself_changes_no_sum(lab):
    _, profile = lab.launch([lab.copy("costs/heap")], "-f", "serially", "-f", "libc.so*:malloc",
                            "-f", "libc.so*:free", "-e", "alloc")
    assert [profile.row("serially")[column] for column in HEAP_COLUMNS] == [216, 4020891, 4020891]


def test_go_says_what_it_cannot_see(lab):
    _, profile = lab.launch([lab.copy("symbols/methods")], "-f", "main.*", "-e", "cpu,alloc")
    assert {"unwatched_allocators", "costs_across_goroutines"} <= profile.losses().keys()


@pytest.fixture
def heap(lab):
    return lab.launch([lab.copy("costs/heap")], *HEAP_FUNCTIONS, "-e", "alloc,page-faults")[1]


def test_costs_are_in_every_view_and_only_if_recorded(lab, heap):
    for view in "flat", "edges", "tree", "callers", "threads":
        assert sum(row["self_allocations"] for row in heap.rows(view) if len(row.get("path", "x")) == 1
                   or view == "tree") == 4217, view
    assert heap.rows("flat", "--group", "object")[0]["allocations"] == 4217
    assert heap.rows("flat", "--sort", "self_allocated_bytes")[0]["function"] == "use_realloc"
    assert re.search(r"page-faults.*\n(.*\n)*.* 3\.82 MiB .*use_realloc", lab.livegrind("report", heap.path).stdout)
    _, plain = lab.launch([lab.copy("costs/heap", "plain")], *HEAP_FUNCTIONS)
    assert "allocations" not in plain.row("fail") and "cpu_ns" not in heap.row("fail")


def test_merge_and_diff_match_measures_by_name(lab, heap):
    _, other = lab.launch([lab.directory / "heap"], *HEAP_FUNCTIONS, "-e", "cpu,alloc")
    for options, expected in ([], 10100), (["--average"], 5050):
        assert lab.livegrind("merge", heap.path, other.path, "-o", "sum.lgdb", *options).status == 0
        merged = Profile(lab.directory / "sum.lgdb")
        assert merged.row("use_malloc")["allocated_bytes"] == expected
        assert merged.losses()["runs_without_cpu_ns"] == merged.losses()["runs_without_page_faults"] == 1
    rows = json.loads(lab.livegrind("diff", heap.path, other.path, "--format", "json").stdout)["rows"]
    row = next(row for row in rows if row["function"] == "use_malloc")
    assert [row["old_allocated_bytes"], row["new_allocated_bytes"], row["allocated_bytes_change"]] == [5050, 5050, 0]
    assert "new_cpu_ns" not in row


def test_a_file_with_a_bad_measure_is_refused(lab, heap):
    for change in ["name = 'a b'", "name = 'calls'", "name = 'parent'", "self_name = 'select'",
                   "name = 'freed_bytes'", "name = 'absent'", "unit = 6", "heading = ''"]:
        copy = lab.copy(heap.path, "bad.lgdb")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            database.executescript(f"UPDATE measures SET {change} WHERE id = 0")
        result = lab.livegrind("report", copy)
        assert result.status == 125 and "damaged" in result.stderr, change


def test_exports_carry_the_costs(lab, heap):
    names = ["heap.callgrind", "heap.pb.gz", "heap.folded", "heap.speedscope.json", "heap.svg", "heap.dot"]
    outputs = [word for name in names for word in ("-o", name)]
    assert lab.livegrind("export", heap.path, *outputs, "--metric", "allocated_bytes").status == 0
    annotated = lab.run("callgrind_annotate", "--show=allocations", "--sort=allocations", "--threshold=100",
                        "--inclusive=yes", "--auto=no", names[0])
    assert re.search(r"^ *216 .*:serially", annotated.stdout, re.MULTILINE), annotated
    top = lab.run("go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", "-symbolize=none", names[1]).stdout
    assert "Type: allocated_bytes" in top and re.search(r" 7700B .*use_calloc", top)
    folded, speedscope, svg, dot = ((lab.directory / name).read_text() for name in names[2:])
    assert "serially;use_aligned 6773\n" in folded
    drawn = json.loads(speedscope)["profiles"][0]
    assert (drawn["unit"], drawn["endValue"]) == ("bytes", sum(costs[1] for costs in HEAP.values()))
    assert "use_realloc (3.82 MiB" in svg and "self 3.82 MiB" in dot
    refused = lab.livegrind("export", heap.path, "-o", "x.svg", "--metric", "cpu_ns")
    assert refused.status == 2 and "allocated_bytes" in refused.stderr


def test_the_screen_has_a_column_for_each_cost_and_can_rank_by_it(lab, heap):
    terminal = Tmux(lab, width=180)
    terminal.run(LIVEGRIND, "top", "-i", heap.path)
    terminal.wait_for("ALLOCS +ALLOCATED +FREED +PEAK +PAGE-FAULTS", r" 6 +3\.82 MiB +3\.82 MiB .*use_realloc")
    terminal.press("E", "E")
    terminal.wait_for(" allocated ", r"FUNCTION.*\n.* 97\.2% +3\.82 MiB .*use_realloc")


@pytest.mark.parametrize("events, status, words", [
    ("cpu,cycels", 2, "no event 'cycels'"), ("cpu,", 2, "no event ''"),
    (",".join(f"r{code:x}" for code in range(17)), 2, "more than 16")])
def test_bad_events_stop_the_run_before_it_starts(lab, events, status, words):
    result = lab.start_record("-e", events, "--", lab.copy("costs/heap")).finish()
    assert (result.status, result.stdout) == (status, "") and words in result.stderr


@pytest.mark.parametrize("event", ["cycles", "instructions", "L1-dcache-load-misses"])
def test_a_hardware_counter_counts_or_is_said_to_be_missing(lab, event):
    has_pmu = any(name.startswith(("cpu", "armv8")) for name in os.listdir("/sys/bus/event_source/devices"))
    recorder = lab.start_record("-e", event, "--", lab.copy("costs/heap"))
    result = recorder.finish()
    if has_pmu and result.status == 0:
        assert recorder.profile.row("main")[event.replace("-", "_").lower()] > 0
    else:
        assert result.status == 125 and f"no hardware counter for {event}" in result.stderr and "PMU" in result.stderr
