"""The screen, in tmux: saved profiles through `top -i`, and live ones through build/replay."""

import os
import re
import signal

import pytest

from harness import BUILD, LIVEGRIND, children, wait_until
from sample_profile import add_cpu_time, editing, write_empty, write_sample
from tmux import PROMPT, Tmux


def browse(lab, profile=None, size=(80, 24), env=()):
    terminal = Tmux(lab, *size)
    terminal.run("env", *env, LIVEGRIND, "top", "-i", (profile or write_sample(lab)).path)
    terminal.wait_for("Help")
    return terminal


def names(text):
    """The last column, below the headings."""
    lines = text.splitlines()
    column = re.search("FUNCTION|PROCESS", lines[4]).start()
    return [line[column:] for line in lines[5:-1] if line]


def wait_for_names(terminal, *expected):
    terminal.wait_for("\n".join(f".* {re.escape(name)}" for name in expected) + "\n\n")
    assert names(terminal.text()) == list(expected)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_the_flat_view_has_the_reports_figures(lab, size):
    sample = write_sample(lab)
    text = browse(lab, sample, size).text()
    assert re.search(r"Overhead .*~2\.5% of a core +Losses contexts_lost 3", text)
    assert ("OBJECT" in text) == (size[0] == 200)
    for line, row in zip(text.splitlines()[5:], sample.rows()):
        assert line.split()[0] == ("" if row["exact"] else ">=") + f"{row['calls']:,}"
        assert f" {row['function']}" in line
        times_ms = [float(figure) for figure in re.findall(r"([\d.]+) ms", line)]
        expected = [row[key] / 1e6 for key in ("self_ns", "total_ns", "mean_ns") if row["timed"]]
        assert times_ms == pytest.approx(expected, rel=0.005)


def test_the_selection_follows_its_function_through_a_sort(lab):
    terminal = browse(lab)
    terminal.press("j", "Down")
    terminal.wait_for_selection("render")
    terminal.press(">")
    terminal.wait_for("▼TOTAL", r"FUNCTION\n.* serve\n.* render\n")
    terminal.wait_for_selection("render")
    terminal.press("<", "<", "<", "<", "I")
    terminal.wait_for("▲CALLS ", r"FUNCTION\n.* flush\n")
    terminal.wait_for_selection("render")


def test_trees_fold_filter_and_follow_the_hot_path(lab):
    terminal = browse(lab)
    terminal.press("t", "c")
    wait_for_names(terminal, "▸ serve", "  parse", "▸ render  context lost")
    terminal.press("e")
    terminal.wait_for_selection(r"init \[libz")
    terminal.press("Left", "Left")
    terminal.wait_for("├▸ deflate")
    terminal.press("c", "/")
    terminal.type("HASH\n")
    wait_for_names(terminal, "▾ serve", "└▾ parse", " └─ hash")
    terminal.press("Escape", "b", "/")
    terminal.type("[app\n")
    terminal.press("Right")
    wait_for_names(terminal, "▾ init [app]", "├▸ render", "└─ serve")
    terminal.wait_for(r"^ +20 .* 30\.0 ms .* render$")


def test_one_thread_can_be_shown_alone(lab):
    terminal = browse(lab)
    terminal.press("T")
    wait_for_names(terminal, "app  pid 100", "├─ app  tid 100", "└─ helper  tid 101", "child  pid 200",
                   "└─ child  tid 200")
    terminal.wait_for(r"^ +>=1,234,695 .* app  tid 100$", r"^ +2 .* helper  tid 101$")
    terminal.press("j", "j", "Enter")
    terminal.wait_for("tid 101", r"FUNCTION\n +2 .*100\.0% .* parse\n\n")
    terminal.press("Escape")
    terminal.wait_for("deflate", absent="tid 101")


def test_pooled_processes_do_not_take_one_programs_name(lab):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        database.execute("UPDATE threads SET pid = 0, tid = 0 WHERE tid IN (101, 200)")
    pooled = [row for row in sample.rows("threads") if row["pid"] == 0]
    assert {row["process"] for row in pooled} == {"app", "child"}
    terminal = browse(lab, sample)
    terminal.press("T")
    wait_for_names(terminal, "app  pid 100", "└─ app  tid 100", "other processes")
    terminal.wait_for(rf"^ +(>=)?{sum(row['calls'] for row in pooled):,} .* other processes$")


def test_a_function_shows_callers_callees_latency_and_source(lab):
    terminal = browse(lab, size=(120, 50))
    terminal.press("j", "Enter")
    terminal.wait_for(r"Callers.*\n +40 .*250 ms.* serve$", r"Callees.*\n +1,234,567 .* hash$",
                      r"4\.19 ms - 5\.24 ms +40 +━+$", r"1,234,567 +untimed +12 │ +hash\(text\);$")
    terminal.press("j", "j", "j", "j", "Enter")
    terminal.wait_for(r"20 +550 ms +8 │ +render\(page\);")
    terminal.press("Escape")
    terminal.wait_for_selection("serve")
    terminal.press("L")
    terminal.wait_for("the tree was full", "skipped +vector_sum: starts with a vector")
    terminal.press("?")
    terminal.wait_for("expand the hot path", absent="save a snapshot")


def test_a_function_shows_no_values_of_one_that_its_name_fits_as_a_glob(lab):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        database.executescript("""
            UPDATE functions SET name = iif(id = 2, 'parse(char*)', 'parse(char const*)') WHERE id IN (2, 3);
            INSERT INTO value_counts VALUES (0, 2, 'arg1', 0, 0, 4242, 0, NULL, 1), (1, 3, 'arg1', 0, 0, 7777, 0, NULL, 1)""")
    terminal = browse(lab, sample, (120, 60))
    terminal.press("j", "Enter")
    assert "7777" not in terminal.wait_for("4242", "Histogram of values")


@pytest.mark.parametrize("make, shown", [
    (os.mkfifo, "is not a source file"),
    (lambda path: path.write_bytes(b"a\0b"), "is not text"),
    (lambda path: path.write_bytes(b"\n" * 9 + b"\x1b[2Jv\x1b]0;x\x07\xff\r\n"), r"10 │ v\\x1b\]0;x\\x07\\xff$"),
    (lambda path: path.write_text("too short"), "12 │ app.c: calls hash"),
])
def test_a_source_file_is_not_trusted(lab, make, shown):
    sample = write_sample(lab)
    (lab.directory / "app.c").unlink()
    make(lab.directory / "app.c")
    terminal = browse(lab, sample, (200, 50))
    terminal.press("j", "Enter")
    terminal.wait_for(shown)


@pytest.mark.parametrize("locale, japan", [("C.UTF-8", "日本"), ("C", r"\?\?")])
def test_hostile_names_stay_text(lab, locale, japan):
    terminal = browse(lab, write_sample(lab, hostile=True), (200, 50), [f"LC_ALL={locale}"])
    text = terminal.wait_for(r"=1\+1 \\x1b\[2J\\x1b\]0;owned\\x07\\x0a", rf"bad\\xff\\xfe {japan} %s%n",
                             "longx+[…~] libz")
    assert text.isascii() == (locale == "C")
    terminal.press("Enter")
    terminal.wait_for("name +longx+\n +x+\n")
    terminal.press("t")
    terminal.wait_for("AND CALLEES", 'say "a, b"; c')
    assert "owned" not in terminal.value("pane_title")


def test_no_color(lab):
    terminal = browse(lab, env=["NO_COLOR=1"])
    assert not re.search(r"\x1b\[(3[0-8]|4[0-8])\b", terminal.text("-e"))


def test_it_follows_any_size(lab):
    terminal = browse(lab)
    for width, height, expected in [(200, 50, "OBJECT"), (3, 2, r"\A l…"), (40, 9, "▼SELF  FUNCTION")]:
        terminal.resize(width, height)
        terminal.wait_for(expected)
        terminal.press("t", "e", "Enter", "G", "?", "T", "Tab")
    terminal.resize(80, 24)
    terminal.wait_for(r"\A livegrind .* SAVED\n(.*\n){22} \? Help")


def test_a_profile_without_calls(lab):
    terminal = browse(lab, write_empty(lab))
    terminal.press("Enter", "G", "e", "Right", "b", "e", "T", "Enter", "Tab", "q")
    terminal.run("echo", suffix=" status $?")
    terminal.wait_for("status 0")


def test_a_deep_tree_keeps_the_selection_in_sight(lab):
    sample = write_sample(lab)
    with editing(sample.path) as database:
        first, = database.execute("SELECT count(*) FROM nodes").fetchone()
        database.executemany(
            "INSERT INTO nodes (id, parent, thread, function, kind, calls, total_ns, self_ns, raw_total_ns,"
            " raw_self_ns) VALUES (?, ?, 0, ?, 1, 1, 9e9, 0, 0, 0)",
            [(first + depth, first + depth - 1 if depth else 0, 3 if depth < 20_000 else 8)
             for depth in range(20_001)])
    terminal = browse(lab, sample)
    terminal.press("e")
    terminal.wait_for_selection("flush")


@pytest.mark.parametrize("ending", [
    "q", "C-c", "C-\\", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_the_terminal_is_restored(lab, ending):
    terminal = browse(lab, env=["prlimit", "--core=0"])
    assert terminal.value("alternate_on") == "1"
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.job(), ending)
    terminal.assert_restored()
    wait_until(lambda: not children(terminal.shell), "the end of livegrind")
    terminal.run("echo", suffix=" $((6 * 7))")
    terminal.wait_for("top -i", "42$", absent="Overhead")


def test_ctrl_z_gives_the_terminal_back_until_fg(lab):
    terminal = browse(lab)
    for command in ("fg", "bg; sleep 0.1; fg"):
        terminal.press("C-z")
        terminal.assert_restored()
        terminal.wait_for(PROMPT, absent="Overhead")
        terminal.type(command + "\n")
        terminal.wait_for("Overhead")
    terminal.press("t")
    terminal.wait_for("AND CALLEES")
    terminal.press("q")
    terminal.assert_restored()


def test_without_a_usable_terminal_it_prints_a_snapshot(lab):
    sample = write_sample(lab)
    result = lab.livegrind("top", "-i", sample.path)
    assert result.status == 0 and "\x1b" not in result.stdout
    assert re.search(r"losses: contexts_lost 3.*\n.*FUNCTION\n +>=5 .* deflate\n", result.stdout)
    terminal = Tmux(lab, 120)
    terminal.run("env", "TERM=dumb", LIVEGRIND, "top", "-i", sample.path)
    terminal.wait_for(rf"hash\n\n{PROMPT}")


def test_a_saved_profile_opens_with_the_chosen_metric(lab):
    sample = add_cpu_time(write_sample(lab))
    shown = lab.livegrind("top", "-i", sample.path, "--metric", "cpu").stdout
    assert "self and total are time on a CPU" in shown and re.search(r" >=32\.0 ms .* deflate\n", shown)
    assert lab.livegrind("top", "-i", sample.path, "--metric", "joy").status == 2


def test_a_live_view_has_intervals_pause_and_reset(lab):
    """Each update of build/replay adds a second, and 67 calls of parse."""
    terminal = Tmux(lab)
    terminal.run(BUILD / "replay", write_sample(lab).path, 0)

    def expect(calls, *patterns):
        terminal.wait_for(rf"^ +{calls} +67\.0 .* parse$", *patterns)

    def update():
        os.kill(terminal.job(), signal.SIGUSR1)

    expect(67, "LIVE")
    update()
    expect(134, r"whole run, 2\.00 s")
    terminal.press("i")
    expect(67, r"last 1\.00 s")
    terminal.press("i", "Space")
    expect(134, "PAUSED")
    update()
    terminal.press("t")
    terminal.wait_for(r"^ +20 +10\.0 .* serve$")
    terminal.press("t", "Space")
    expect(134, "LIVE")
    update()
    expect(268)
    terminal.press("z")
    terminal.wait_for("No calls")
    update()
    expect(67, r"since reset, 1\.00 s")


def test_it_ends_when_its_terminal_goes(lab):
    """Even with no SIGHUP to tell it."""
    terminal = Tmux(lab)
    viewer = lab.start("sh", "-c", 'exec "$@" <"$0" >"$0"', terminal.value("pane_tty"), LIVEGRIND, "top", "-i",
                       write_sample(lab).path, env={"TERM": "vt100"})
    terminal.wait_for("Overhead")
    terminal.tmux("kill-server")
    assert viewer.wait().status == 0
