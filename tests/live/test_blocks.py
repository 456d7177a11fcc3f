"""--blocks, --paths and --values."""

import collections
import json
import os
import sqlite3

import pytest

from block_oracle import assert_same_as_valgrind, by_valgrind
from callgrind_oracle import ARM64, Instructions
from generator import Program
from harness import LIVEGRIND, ROOT, Profile
from tmux import Tmux

# The last has a table jump after its epilogue.
SEEDS = range(*map(int, os.environ["LIVEGRIND_SEEDS"].split(":"))) if "LIVEGRIND_SEEDS" in os.environ else [*range(5), 9]
SOURCE = (ROOT / "tests/fixtures/blocks/inside.c").read_text().splitlines()


def line_of(words):
    return next(number for number, line in enumerate(SOURCE, 1) if f"/* {words} */" in line)


def source_row(profile, words):
    return next(row for row in profile.rows("source") if row["text"].endswith(f"/* {words} */"))


def values(profile, function, source):
    return {row["text"]: row["count"] for row in profile.rows("values", "-f", function) if row["source"] == source}


def assert_paths_add_up(profile):
    """Where no call is cut short, the paths through a block are its count."""
    through = collections.Counter()
    paths = profile.rows("paths")
    for row in paths:
        for address in row["blocks"].split():
            through[row["function"], int(address, 16)] += row["count"]
    assert through == {(row["function"], row["address"]): row["count"] for row in profile.rows("blocks") if row["count"]}
    numbers = [(row["function"], row["number"]) for row in paths if row["number"]]
    assert len(set(numbers)) == len(numbers) > 0.9 * len(paths)


@pytest.mark.parametrize("option", ["--blocks", "--paths"])
def test_sqlite_equals_valgrind(lab, option):
    program = lab.copy("real/sqlite")
    result, profile = lab.launch([program, 30], option, "sqlite3*")
    assert (result.status, result.stdout) == (0, lab.run(program, 30).stdout)
    blocks, jumps = assert_same_as_valgrind(profile, by_valgrind(lab, [program, 30], program), program)
    assert blocks > 3000 and jumps > 1000
    cases = [row for row in profile.rows("branches", "-f", "sqlite3VdbeExec") if row["kind"] == "table"]
    assert len(cases) > 30
    assert profile.losses() == {}
    if option == "--paths":
        assert_paths_add_up(profile)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program_equals_valgrind(lab, seed):
    program, path = Program(seed), lab.directory / "program"
    (lab.directory / "source").write_text(program.source)
    built = lab.run(*program.command, *["-no-pie"] * ARM64, "-w", f"-I{ROOT}/tests/fixtures", "source", "-o", path)
    assert built.status == 0, built.stderr
    option = "--paths" if seed % 3 == 2 else "--blocks"
    result, profile = lab.launch([path], option, "*")
    assert (result.status, result.stdout) == (0, lab.run(path).stdout)
    profile.assert_same_edges(result.stdout)
    assert_same_as_valgrind(profile, by_valgrind(lab, [path], path), path)


@pytest.mark.vm
def test_views_read_without_the_binary(lab, trace):
    program = lab.copy("blocks/inside")
    _, profile = trace([program], "--paths", "choose", "--blocks", "repeat", "--values", "forward:1", "--trace")
    program.unlink()
    counts = {words: source_row(profile, words)["count"] for words in ("first rare", "never", "loop body")}
    assert counts == {"first rare": 25, "never": 0, "loop body": 500}
    assert [row["line"] for row in profile.rows("blocks", "--never-ran")] == [line_of("never")]
    assert [(row["function"], row["entries"], row["mean_trips"]) for row in profile.rows("loops")] == [("repeat", 100, 5)]
    assert {row["taken_percent"] for row in profile.rows("branches", "-f", "repeat")} == {0, 80}
    assert [row["count"] for row in profile.rows("paths")] == [75, 25]
    assert profile.rows("asm", "-f", "repeat")[0]["text"] == ("cmp x0, #0" if ARM64 else "test rdi, rdi")
    assert len(values(profile, "forward", "arg1")) == 100
    assert profile.losses() == {}
    for view in "blocks branches loops source asm paths values spread order".split():
        for form in ("text", "csv", "xml"):
            shown = lab.livegrind("report", profile.path, "--view", view, "--format", form)
            assert shown.status == 0 and len(shown.stdout.splitlines()) > 1


def test_threads_count_exactly(lab):
    _, profile = lab.launch([lab.copy("blocks/inside"), 4000, "threads"], "--paths", "choose", "--interval", "0.01")
    assert [(row["count"], row["exact"]) for row in profile.rows("paths")] == [(12000, True), (4000, True)]
    assert all(row["exact"] for row in profile.rows("blocks"))
    assert_paths_add_up(profile)


def test_attaching_and_leaving_midway_marks_only_the_blocks_in_doubt(lab):
    target = lab.start_gated(lab.copy("blocks/inside"), 100, "serve")
    recorder = lab.record("-p", target.pid, "--blocks", "serve")
    target.go()
    target.wait_for("done")
    profile = recorder.stop()
    assert target.finish().status == 0
    assert source_row(profile, "odd round")["count"] == 50
    rows = profile.rows("blocks")
    assert all(row["count"] <= 100 for row in rows)
    assert 0 < sum(not row["exact"] for row in rows) < len(rows)
    assert ">=" in lab.livegrind("report", profile.path, "--view", "blocks").stdout


def test_a_handler_that_jumps_out_leaves_no_wrong_count(lab):
    result, profile = lab.launch([lab.copy("blocks/interrupted")], "--blocks", "stores")
    for number, truth in enumerate(map(int, result.stdout.split())):
        row = source_row(profile, f"store {number}")
        assert row["count"] == truth if row["exact"] else 0 < row["count"] <= truth


def test_values(lab):
    asked = "classify:1.i32 classify:2 classify:7 classify:ret.i32 dispatch:targets forward:ret".split()
    _, profile = lab.launch([lab.copy("blocks/inside"), 5000], *(f"--values={word}" for word in asked))
    assert values(profile, "classify", "arg1.i32") == {"3": 3750, "-2": 1250}
    assert values(profile, "classify", "arg7") == {"1000": 5000}
    assert values(profile, "classify", "ret.i32") == {"7": 3750, "-1": 1250}
    assert values(profile, "dispatch", "targets") == {"twice": 4000, "labs": 1000}
    assert values(profile, "forward", "ret") == {"5": 2500, "(unknown)": 2500}
    assert values(profile, "classify", "arg2") == {str(i): 1 for i in range(4096)} | {"(others)": 904}
    assert profile.losses() == {"unlisted_values": 904}
    spread = profile.rows("spread", "-f", "classify")
    assert {row["count"] for row in spread if row["source"] == "arg2" and row["low"] == 4096} == {904}
    assert all(row["count"] == row["high"] - row["low"] + 1 for row in spread if row["source"] == "arg2" and row["low"] < 4096)
    assert [(row["low"], row["high"]) for row in spread if row["source"] == "arg1.i32"] == [(-3, -2), (2, 3)]


def test_a_thread_local_pointer_gives_no_wrong_target(lab):
    program = lab.copy("blocks/thread_local")
    _, profile = lab.launch([program], "--values", "calls_hook:targets", "-f", "hooked", "-f", "jumps_to_hook", "-b", program)
    read = values(profile, "calls_hook", "targets")
    assert (read, profile.losses().get("unreadable_values")) in [({"hooked": 10}, None), ({}, 1)]
    assert profile.edges()["jumps_to_hook", "hooked"] == 10


def test_a_pointer_in_an_absent_page_gives_no_wrong_target(lab):
    _, profile = lab.launch([lab.copy("safety/absent_pages")], "--values", "jumps_through:targets")
    # Only x86-64 jumps straight through memory.
    assert (values(profile, "jumps_through", "targets"), profile.losses()) == (
        ({"spins": 1}, {}) if ARM64 else ({}, {"unreadable_memory": 1}))


@pytest.mark.parametrize("text", ["f", "f:0", "f:9", "f:1.i7", "f:targets.u8", "f:"])
def test_bad_values_are_refused(lab, text):
    result = lab.livegrind("record", "--values", text, "--", "true")
    assert result.status == 2 and "GLOB:ARG" in result.stderr


def test_order_follows_the_jumps(lab):
    program = lab.copy("blocks/inside")
    _, profile = lab.launch([program, 3], "--blocks", "main", "--blocks", "choose", "--blocks", "repeat", "--trace")
    order = profile.rows("order")
    assert collections.Counter(row["address"] for row in order) == {
        row["address"]: row["count"] for row in profile.rows("blocks") if row["count"]}
    texts = {row["block"]: row["text"] for row in profile.rows("asm")}
    with sqlite3.connect(profile.path) as database:
        edges = set(database.execute("SELECT a.address, b.address FROM jumps JOIN blocks a ON a.id = from_block"
                                     " JOIN blocks b ON b.id = to_block WHERE jumps.count"))
    for before, after in zip(order, order[1:]):
        last = texts[before["address"]]
        assert (before["address"], after["address"]) in edges or last == "ret" or last.endswith(f"<{after['function']}>")

    _, first = lab.launch([program, 3], "--blocks", "main", "--blocks", "choose", "--blocks", "repeat", "--trace=20")
    _, last = lab.launch([program, 3], "--blocks", "main", "--blocks", "choose", "--blocks", "repeat", "--trace-last=20")
    for part, expected in ((first, order[:20]), (last, order[-20:])):
        assert [row["address"] for row in part.rows("order")] == [row["address"] for row in expected]
        assert part.losses() == {"blocks_not_in_trace": len(order) - 20}


def test_order_is_flushed_as_it_fills(lab):
    """More steps than the buffer holds. A starved reader may lose some, but must then say so."""
    _, profile = lab.launch([lab.copy("blocks/inside"), 50000], "--blocks", "repeat", "--trace=10", "--interval", "100")
    losses = profile.losses()
    missing = sum(row["count"] for row in profile.rows("blocks")) - 10 - losses["blocks_not_in_trace"]
    assert bool(missing) == ("gaps_in_block_order" in losses)


def test_a_full_table_marks_the_counts(lab):
    _, profile = lab.launch([lab.copy("blocks/inside")], "--blocks", "choose", "--values", "choose:1", "--max-probes", "8")
    assert "uncounted_block_steps" in profile.losses()
    assert not any(row["exact"] for row in profile.rows("blocks"))


def test_the_budget_mutes_blocks_and_marks_them(lab):
    rounds = 1_000_000
    _, profile = lab.launch([lab.copy("blocks/inside"), rounds], "--blocks", "rep*", "--values", "class*:2", "--budget", "10")
    assert profile.losses()["muted_functions"] == 2
    assert profile.view()["probe_hits"] < rounds
    for view in ("blocks", "branches", "source", "values"):
        rows = profile.rows(view)
        assert rows and not any(row["exact"] for row in rows)


def test_the_screen_annotates_a_function(lab):
    _, profile = lab.launch([lab.copy("blocks/inside")], "--paths", "repeat", "--values", "repeat:1")
    terminal = Tmux(lab, 120, 90)
    terminal.run(LIVEGRIND, "top", "-i", profile.path)
    terminal.wait_for("Help")
    terminal.press("Enter")
    terminal.wait_for(r"100 +100\.0% +arg1 +5$", r"500 .* sink = i; /\* loop body", r"500 +80\.0% .* (j\w+ |b\.\w+ #)0x", "frequent paths")


def test_callgrind_file(lab):
    program, output = lab.copy("blocks/inside"), lab.directory / "callgrind.out"
    _, profile = lab.launch([program], "--blocks", "*", "-o", output)
    assert_same_as_valgrind(profile, Instructions(output, program), program)
    annotated = lab.run("callgrind_annotate", "--show=Ir", "--sort=Ir", "--auto=yes", output, cwd=ROOT)
    assert annotated.stderr == ""
    total = next(line for line in annotated.stdout.splitlines() if "PROGRAM TOTALS" in line)
    assert total.split()[0] == f"{profile.view('blocks')['executed']:,}"
    body = next(line for line in annotated.stdout.splitlines() if "/* loop body */" in line)
    assert body.split()[0] == f"{source_row(profile, 'loop body')['executed']:,}"


def test_merge_and_diff(lab):
    program, merged = lab.copy("blocks/inside"), Profile(lab.directory / "merged.lgdb")
    options = "--paths", "choose", "--values", "classify:1.i32", "--values", "dispatch:targets"
    old, new, whole = (lab.launch([program, rounds], *options)[1] for rounds in (20, 40, 60))
    assert lab.livegrind("merge", old.path, new.path, "-o", merged.path).status == 0
    for view in ("blocks", "branches", "paths", "values", "spread"):
        assert merged.rows(view) == whole.rows(view)
    for view in ("blocks", "branches", "paths", "values"):
        result = lab.livegrind("diff", old.path, new.path, "--view", view, "--format", "json", "--fail-above", "50")
        rows = json.loads(result.stdout)["rows"]
        assert result.status == 1 and rows and all(row["new_count"] == 2 * row["old_count"] for row in rows)

    _, without = lab.launch([program, 20], "-f", "choose")
    assert lab.livegrind("merge", old.path, without.path, "-o", merged.path).status == 0
    assert not any(row["exact"] for row in merged.rows("blocks"))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_different_builds_are_refused(lab, build_id):
    paths = []
    for level in ("-O1", "-O2"):
        built = lab.run("gcc", level, f"-Wl,--build-id={build_id}", f"-I{ROOT}/tests/fixtures",
                        ROOT / "tests/fixtures/blocks/inside.c", "-o", "inside")
        assert built.status == 0
        paths.append(lab.launch([lab.directory / "inside"], "--blocks", "choose")[1].path)
    for command in (["merge", "-o", "merged.lgdb"], ["diff", "--view", "blocks"]):
        result = lab.livegrind(*command, *paths)
        assert result.status == 125 and "different builds" in result.stderr
    assert not (lab.directory / "merged.lgdb").exists()
    assert lab.livegrind("diff", *paths).status == 0
