"""A launched command that shares the terminal with the screen."""

import os
import re
import signal

from harness import LIVEGRIND, Profile
from tmux import Tmux


def launch(lab, script, suffix=""):
    """Traces a private copy of `steps`, which the script knows as $0."""
    terminal = Tmux(lab, 100)
    terminal.run(LIVEGRIND, "-f", "steps:*", "--interval", "0.1", "-o", "out.lgdb", "--as-root", "--",
                 "sh", "-c", script, lab.copy("steps"), suffix=suffix)
    terminal.wait_for("LIVE")
    return terminal


def numbers(terminal):
    return [int(number) for number in re.findall(r"^(\d+)$", terminal.history(), re.MULTILINE)]


def test_its_output_is_shown_on_a_key_and_written_out_whole(lab):
    terminal = launch(lab, r'test -t 1 && seq 15000; printf "\033[31mred\033[m\n" >&2; "$0"; exit 7',
                      "; echo status $?")
    terminal.wait_for("Bytes printed", absent="14999")
    terminal.press("o")
    terminal.wait_for("^15000\nred\nready$")
    terminal.press("w", "Enter")
    terminal.wait_for(r"^sum \d+\nready$")
    terminal.press("Escape", "Escape")
    terminal.wait_for(r"^ +100 .* work$")
    terminal.press("s")
    terminal.wait_for("saved a snapshot in out.lgdb")
    terminal.press("w", "C-d")
    terminal.wait_for("count step 2", "status 7")
    terminal.assert_restored()
    assert numbers(terminal) == list(range(1, 15001))
    assert Profile(lab.directory / "out.lgdb").calls()["work"] == 200


def test_it_outlives_a_killed_livegrind_and_loses_no_output(lab):
    """It is reading its input at that moment, and then writes more than a terminal buffers."""
    terminal = launch(lab, 'seq 100; "$0" && seq 101 15000 && echo "ended" well')
    terminal.press("o")
    terminal.wait_for("^100\nready$")
    os.kill(terminal.job(), signal.SIGKILL)
    terminal.wait_for("ended well")
    terminal.assert_restored()
    assert numbers(terminal) == list(range(1, 15001))


def test_its_redirected_output_holds_nothing_else(lab):
    terminal = launch(lab, 'echo mine; read line', " > out.txt; echo status $?")
    terminal.press("w", "Enter")
    terminal.wait_for("status 0")
    assert (lab.directory / "out.txt").read_text() == "mine\n"


def test_under_sudo_it_can_reopen_its_terminal(public_lab):
    terminal = Tmux(public_lab, 100)
    terminal.run("env", "SUDO_UID=65534", "SUDO_GID=65534", LIVEGRIND, "-f", "steps:*", "-o", "out.lgdb", "--",
                 "sh", "-c", 'echo "user $(id -u)" > /dev/stderr')
    terminal.wait_for("^user 65534$")


def test_it_stops_and_goes_on_with_the_screen(lab):
    terminal = launch(lab, '"$0"')
    terminal.press("C-z")
    terminal.assert_restored()
    terminal.wait_for("Stopped")
    terminal.type("fg; echo status $?\n")
    terminal.wait_for("LIVE")
    terminal.press("w", "C-d")
    terminal.wait_for("count step 1", "status 0")


def test_output_that_has_no_room_waits_and_is_not_lost(lab):
    terminal = Tmux(lab, 100)
    terminal.run("prlimit", "--fsize=1000000", LIVEGRIND, "-f", "steps:*", "-o", "out.folded", "--as-root", "--",
                 "sh", "-c", r'trap "" TERM; head -c 1200000 /dev/zero | tr "\0" "\r"; seq 100')
    terminal.wait_for("No room for more")
    terminal.press("q")
    terminal.wait_for("^100$")
    assert numbers(terminal) == list(range(1, 101))
