"""Sampled stacks are whole and true, and stay apart from the exact figures.

The fixtures spend CPU time and not wall time, so a loaded machine changes no figure."""

import collections
import os
import re
import signal
from pathlib import Path

import pytest

from harness import FIXTURES, LIVEGRIND, ROOT, Profile
from self_report import own_counts
from tmux import Tmux

HZ = 1000
ALONE = ("--no-probes", f"--sample={HZ}")


def stacks(profile, *options):
    """{path: self samples}, without the kernel's frames."""
    kernel = {row["function"] for row in profile.rows() if row["object"] == "[kernel]"}
    found = collections.Counter()
    for row in profile.rows("tree", *options):
        found[tuple(name for name in row["path"] if name not in kernel)] += row["self_samples"]
    return +found


def share(profile, *frames):
    """The part of all samples whose stack has these frames, in this order."""
    def has_frames(path):
        rest = iter(path)
        return all(frame in rest for frame in frames)
    found = stacks(profile)
    return sum(count for path, count in found.items() if has_frames(path)) / found.total()


def sample(lab, scenario, *options, ms=200):
    target = lab.start_gated(lab.copy("sampling/stacks"), scenario, ms)
    recorder = lab.record("-p", target.pid, *(options or ALONE))
    target.go()
    target.wait_for("done")
    return recorder.stop()


def test_samples_are_in_proportion_to_cpu_time(lab, trace):
    result, profile = trace([lab.copy("sampling/stacks"), "shares", 150], *ALONE)
    assert result.status == 0
    assert profile.row("one_part")["total_samples"] == pytest.approx(150, rel=0.25)
    assert profile.row("three_parts")["total_samples"] == pytest.approx(450, rel=0.25)
    assert share(profile, "_start", "main", "shares") > 0.9
    view = profile.view()
    assert view["rows"][0]["function"] == "three_parts"
    assert sum(row["self_samples"] for row in view["rows"]) == view["samples"] == stacks(profile).total()
    assert not any(row["exact"] or row["calls"] for row in view["rows"])


@pytest.mark.parametrize("scenario, frames", [
    ("in_signal", ["interrupted", "[signal]", "handler", "burn"]),
    ("on_signal_stack", ["interrupted", "handler", "burn"]),
    ("through_plt", []),
    ("realigns", ["realigned", "burn"]),
    ("with_frame_pointer", ["burn"]),
    ("deep", ["descend"] * 501 + ["burn"]),
])
def test_stacks_are_whole(lab, scenario, frames):
    profile = sample(lab, scenario)
    # A copy of a signal stack ends with it, so the first samples there, before any table, are cut.
    least = 0.5 if scenario == "on_signal_stack" else 0.95
    assert share(profile, "_start", "main", scenario, *frames) > least
    assert scenario == "on_signal_stack" or profile.view()["losses"] == {}


def test_a_recursive_function_has_each_sample_once(lab):
    profile = sample(lab, "deep")
    total = profile.row("deep")["total_samples"]
    assert profile.row("descend")["total_samples"] == total
    callers = profile.rows("callers", "--function", "descend", "--depth", "1")
    assert [row["total_samples"] for row in callers] == [total]
    assert min(row["total_samples"] for row in profile.rows("tree") if row["path"][-1] == "descend") > 0.9 * total


def test_the_vdso(lab):
    profile = sample(lab, "in_vdso")
    in_vdso = sum(row["total_samples"] for row in profile.rows("flat", "--group", "object") if row["object"] == "[vdso]")
    assert in_vdso > profile.view()["samples"] / 4
    assert share(profile, "_start", "main", "in_vdso") > 0.95
    assert profile.view()["losses"] == {}


def test_kernel_frames(lab):
    profile = sample(lab, "in_kernel")
    known = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()} | {"[kernel]"}
    kernel = [row for row in profile.rows() if row["object"] == "[kernel]"]
    assert sum(row["self_samples"] for row in kernel) > 0.8 * profile.view()["samples"]
    assert {row["function"].split()[0] for row in kernel} <= known
    assert max(row["address"] for row in kernel) < 1 << 53, "the kernel's addresses are secret"
    assert share(profile, "_start", "main", "in_kernel") > 0.95


@pytest.mark.parametrize("scenario", ["with_nothing", "too_deep"])
def test_a_stack_that_cannot_be_finished_is_a_loss(lab, scenario):
    profile = sample(lab, scenario)
    cut = profile.row("[truncated]")["total_samples"]
    assert profile.view()["losses"] == {"truncated_samples": cut}
    assert share(profile, "[truncated]", "burn") > 0.9


@pytest.mark.host
def test_samples_without_room_are_a_loss(lab):
    profile = sample(lab, "deep", *ALONE, "--max-nodes", "40")
    losses = profile.view()["losses"]
    assert losses["dropped_samples"] > 0
    assert profile.view()["samples"] + losses["dropped_samples"] == pytest.approx(200, rel=0.25)


def test_stacks_wait_whole_while_livegrind_is_held_up(lab):
    target = lab.start_gated(lab.copy("sampling/stacks"), "inlines", 150)
    recorder = lab.record("-p", target.pid, *ALONE)
    recorder.send(signal.SIGSTOP)
    target.go()
    target.wait_for("done")
    recorder.send(signal.SIGCONT)
    profile = recorder.stop()
    assert profile.view()["losses"] == {}
    assert share(profile, "_start", "main", "inlines") > 0.95


def test_inlined_frames_and_lines(lab):
    profile = sample(lab, "inlines")
    assert share(profile, "main", "inlines", "outer_inline", "inner_inline") > 0.95
    kinds = {row["path"][-1]: row["kind"] for row in profile.rows("tree")}
    assert (kinds["inlines"], kinds["outer_inline"], kinds["inner_inline"]) == ("sampled", "inlined", "inlined")
    assert profile.rows()[0]["function"] == "inlines", "self samples are the holder's, as in perf"
    source = (ROOT / "tests/fixtures/sampling/stacks.c").read_text().splitlines()
    line = next(row for row in profile.rows("lines") if row["function"] == "inner_inline")
    assert "the hot line" in source[line["line"] - 1]
    assert (Path(line["file"]).name, line["inlined_in"]) == ("stacks.c", "inlines")


@pytest.mark.vm
def test_new_threads_and_programs(lab):
    target = lab.start_gated(lab.copy("sampling/stacks"), "family", 300)
    recorder = lab.record("-p", target.pid, "--no-probes", "--sample=500")
    target.go()
    target.go()
    target.wait_for("done")
    assert target.finish().status == 0
    profile = recorder.collect()
    for frames in (["thread_main", "burn"], ["_start", "family", "burn"], ["_start", "main", "inlines"]):
        assert share(profile, *frames) > 0.05


def test_go(lab):
    _, profile = lab.attach([lab.copy("sampling/spinner")], *ALONE)
    assert share(profile, "runtime.goexit.abi0", "main.worker", "main.leaf") > 0.85


@pytest.mark.parametrize("argv", [
    ["/usr/bin/python3", "-c", "import json\nfor i in range(3000): json.loads(json.dumps([{'a': str(i)}] * 99))"],
    [FIXTURES / "real/sqlite", 150000],
], ids=["python", "sqlite"])
def test_real_programs_reach_their_entry_point(lab, argv):
    _, profile = lab.launch(argv, "--no-probes", "--sample=2000")
    assert profile.view()["losses"].get("truncated_samples", 0) <= profile.view()["samples"] / 100
    assert share(profile, "_start", "__libc_start_main") > 0.9


def serve(lab, turns, requests, *options):
    target = lab.start_gated(lab.copy("sampling/service"), turns)
    recorder = lab.record("-p", target.pid, *options)
    for _ in range(requests):
        target.go()
    target.wait_for("served", times=requests)
    profile = recorder.stop()
    return own_counts(target.finish().stdout), profile


def call_rows(profile):
    return {row["path"][-1]: row for row in profile.rows("tree") if row["calls"]}


def test_frames_open_at_attach_appear_without_any_sample(lab):
    _, profile = serve(lab, 1, 3, "-f", "handle_request", "-f", "main", "--sample=1")
    request = call_rows(profile)["handle_request"]
    assert request["path"][0] == "_start"
    assert request["path"][-3:] == ["main", "event_loop", "handle_request"]
    assert (request["calls"], request["exact"], request["percent_of_parent"]) == (3, True, 100)
    above = [row for row in profile.rows("tree") if len(row["path"]) < len(request["path"])]
    assert {(row["kind"], row["exact"], row["calls"]) for row in above} == {("sampled", False, 0)}
    assert re.search(r"event_loop \(sampled\)\n.* 3 .*handle_request$",
                     lab.livegrind("report", profile.path, "--view", "tree").stdout, re.MULTILINE)


@pytest.fixture
def joined(lab):
    return serve(lab, 50_000_000, 10, "-f", "handle_request", "-f", "compute", f"--sample={HZ}")


def test_samples_join_the_calls(lab, joined):
    counts, profile = joined
    profile.assert_exact(counts)
    assert share(profile, "_start", "main", "event_loop", "handle_request", "untraced_step", "compute") > 0.8
    compute = call_rows(profile)["compute"]
    assert compute["path"][-3:] == ["handle_request", "untraced_step", "compute"]
    assert (compute["calls"], compute["total_samples"]) == (10, profile.row("compute")["total_samples"])
    assert profile.edges() == {("event_loop", "handle_request"): 10, ("handle_request", "compute"): 10}
    assert not profile.row("untraced_step")["exact"]
    objects = {row["object"]: row for row in profile.rows("flat", "--group", "object")}
    assert objects["libc.so.6"]["total_samples"] > 0 == objects["libc.so.6"]["total_ns"]


def test_the_probes_own_samples_are_kept_apart(lab):
    _, profile = lab.launch([lab.copy("real/sqlite"), 300], "-f", "exe:sqlite3*", f"--sample={HZ}")
    view = profile.view()
    assert view["probe_samples"] > view["samples"]
    traps = {"uprobe_notify_resume", "asm_exc_int3", "el0_dbg", "el0_brk64", "el0_softstp"}
    assert traps.isdisjoint(row["function"] for row in view["rows"])


@pytest.mark.host
def test_exports_merge_and_diff(lab, joined):
    _, profile = joined
    samples, compute = profile.view()["samples"], profile.row("compute")["self_samples"]
    outputs = ["out.callgrind", "out.folded", "out.pb.gz", "out.dot", "out.svg"]
    for name in outputs:
        assert lab.livegrind("export", profile.path, "-o", name).status == 0

    folded = [line.rsplit(" ", 1) for line in (lab.directory / "out.folded").read_text().splitlines()]
    assert sum(int(count) for _, count in folded) == samples

    annotated = lab.run("callgrind_annotate", "--show=total_samples", "--show-percs=no", "--tree=caller",
                        "--threshold=100", "--auto=no", "out.callgrind")
    assert (annotated.status, annotated.stderr) == (0, "")
    assert re.search(rf"^\s*{samples:,}\s+PROGRAM TOTALS", annotated.stdout, re.MULTILINE)
    callers = re.search(r"\n\n((?:.*<.*\n)+).*\*.*:compute \[", annotated.stdout)[1]
    assert re.findall(r"\((\d+)x\)", callers) == ["10"], "no placeholder is added to an exact count"

    top = lab.run("go", "tool", "pprof", "-top", "-nodefraction=0", "out.pb.gz").stdout
    assert f"of {samples} total" in top
    assert re.search(rf"\s{profile.row('compute')['total_samples']}\s+[\d.]+%\s+compute$", top, re.MULTILINE)
    assert lab.run("dot", "-Tsvg", "out.dot").stderr == ""
    assert "sampled)" in (lab.directory / "out.svg").read_text()

    assert lab.livegrind("merge", profile.path, profile.path, "-o", "twice.lgdb").status == 0
    twice = Profile(lab.directory / "twice.lgdb")
    assert stacks(twice) == stacks(profile) + stacks(profile)
    diff = lab.livegrind("diff", profile.path, twice.path, "--format", "csv", "--function", "compute").stdout
    assert dict(zip(*(line.split(",") for line in diff.splitlines()[:2])))["self_samples_change"] == str(compute)


def test_the_screen_puts_work_above_waiting(lab):
    target = lab.start_gated(lab.copy("sampling/service"), 200_000_000)
    terminal = Tmux(lab, width=120)
    terminal.run(LIVEGRIND, "-p", target.pid, "--sample", "--interval", "0.1", "-o", "screen.lgdb")
    terminal.wait_for("wait_for_work")
    target.go()
    target.wait_for("served")
    terminal.wait_for(r"TIME +FUNCTION.*\n.* compute *$", r"Samples [1-9]")
    terminal.press("t")
    terminal.wait_for(r"main.*sampled", r"event_loop.*sampled", "handle_request")
    terminal.press("q")
    terminal.assert_restored()


def sample_a_cgroup(lab, cgroup):
    program = lab.copy("sampling/stacks")
    recorder = lab.record("--cgroup", cgroup, *ALONE)
    # What it runs before is sampled too. An emulated livegrind would take long to read Python's file.
    inside = lab.start("sh", "-c", 'echo 0 >"$0" && exec "$@"', cgroup / "nested/cgroup.procs",
                       program, "inlines", 600)
    outside = lab.start(program, "shares", 30)
    for process in (inside, outside):
        process.go()
        process.wait_for("done")
    profile = recorder.stop()
    return inside.pid, profile


def test_a_cgroups_new_process_has_whole_stacks(lab, cgroup):
    assert share(sample_a_cgroup(lab, cgroup)[1], "_start", "main", "inlines") > 0.85


@pytest.mark.vm  # there the cgroup has no perf_event controller
def test_only_a_cgroups_members_are_sampled(lab, cgroup):
    pid, profile = sample_a_cgroup(lab, cgroup)
    assert {row["pid"] for row in profile.rows("threads")} == {pid}


@pytest.mark.vm
@pytest.mark.guest
def test_all_processes(lab):
    assert "LIVEGRIND_IN_GUEST" in os.environ, "it would sample other people's processes"
    program = lab.copy("sampling/stacks")
    # Long enough for an emulated livegrind to read the files, which takes it a second or two.
    earlier = lab.start_gated(program, "in_signal", 3000)
    recorder = lab.record("-a", "--sample")
    later = lab.start(program, "realigns", 3000)
    for process in (earlier, later):
        process.go()
        process.wait_for("done")
    profile = recorder.stop()
    for process, frame in ((earlier, "handler"), (later, "realigned")):
        found = stacks(profile, "--pid", str(process.pid))
        whole = sum(count for path, count in found.items() if path[:1] == ("_start",) and frame in path)
        assert whole > found.total() / 2, found
    assert recorder.pid not in {row["pid"] for row in profile.rows("threads")}


@pytest.mark.parametrize("options, words", [
    (["-a"], "or --sample"),
    (["--sample=0", "--", "true"], "--sample"),
    (["--sample=1000000", "--", "true"], "at most"),
    (["--no-probes", "-f", "main", "--", "true"], "there are none"),
])
def test_bad_options(lab, options, words):
    result = lab.livegrind("record", *options)
    assert result.status == 2 and words in result.stderr
