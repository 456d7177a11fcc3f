# SPDX-License-Identifier: BSD-2-Clause
"""A launched command receives terminal signals as it does untraced."""

import contextlib
import os
import re
import select
import signal
from pathlib import Path

import pytest

from harness import LIVEGRIND, TIMEOUT_SECONDS, Profile, children, wait_until
from tmux import Tmux

RECORD = [LIVEGRIND, "record", "-o", "out.lgdb", "--"]
SCREEN = [LIVEGRIND, "-o", "out.lgdb", "--"]
PARENT_SHELL = ["sh", "-c", '"$@"; exit $?', "sh"]
# timeout creates a process group, unless it is a group leader already.
SEPARATE_GROUP = ["timeout", "600"]


def read_signal_log(lab):
    return (lab.directory / "signals.log").read_text().split()


def get_handler_calls(lab):
    return Profile(lab.directory / "out.lgdb").calls().get("log_signal", 0)


def get_process_state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def start_job(lab, prefix, mode, shell="dash", suffix=""):
    """Returns the terminal and the fixture's PID, once the fixture has installed its handlers."""
    terminal = Tmux(lab, 200, 50)
    terminal.type("ulimit -c 0\n" + ("HISTFILE= exec bash --norc\n" if shell == "bash" else ""))
    terminal.run(*prefix, lab.copy("job_control/job"), mode, suffix=suffix)
    if prefix == SCREEN:
        terminal.wait_for("LIVE")
        terminal.press("o")
    return terminal, int(re.search(r"started (\d+)", terminal.wait_for(r"started \d+"))[1])


def assert_exit_status(terminal, expected):
    wait_until(lambda: not children(terminal.shell), "the job's exit")
    terminal.type("echo status=$?\n")
    assert int(re.search(r"status=(\d+)", terminal.wait_for(r"status=\d+"))[1]) == expected


def assert_echoes(terminal, line):
    terminal.type(f"{line}\n")
    terminal.wait_for(f"received {line}")


def wait_for_stop(terminal):
    """The shell is notified once every thread has stopped."""
    def is_stopped():
        with contextlib.suppress(OSError):  # a thread has exited
            return {get_process_state(tid) for tid in os.listdir(f"/proc/{terminal.job()}/task")} == {"T"}
    wait_until(is_stopped, "the job to stop")


def resume_job(terminal, command="fg"):
    terminal.type(f"{command}\n")
    wait_until(lambda: get_process_state(terminal.job()) != "T", "the job to resume")


@pytest.mark.parametrize("prefix", [RECORD, SCREEN], ids=["record", "screen"])
@pytest.mark.parametrize("key, mode, status, expected_log", [
    ("C-c", "exit", 3, ["INT"]), ("C-c", "default", 130, []),
    ("C-\\", "exit", 3, ["QUIT"]), ("C-\\", "default", 131, [])])
def test_a_key_ends_the_command_and_then_the_run(lab, prefix, key, mode, status, expected_log):
    terminal, _ = start_job(lab, prefix, mode)
    terminal.press(key)
    assert_exit_status(terminal, status)
    terminal.assert_restored()
    assert read_signal_log(lab) == expected_log
    assert get_handler_calls(lab) == len(expected_log)


def test_a_command_that_handles_each_key_stays_traced(lab):
    terminal, _ = start_job(lab, RECORD, "continue")
    for index, key in enumerate(["C-c", "C-\\", "C-z", "C-c"]):
        terminal.press(key)
        assert_echoes(terminal, index)
    terminal.press("C-d")
    assert_exit_status(terminal, 0)
    assert read_signal_log(lab) == ["INT", "QUIT", "TSTP", "INT"]
    assert get_handler_calls(lab) == 4


def test_the_screen_stays_up_if_the_command_handles_ctrl_c(lab):
    terminal, _ = start_job(lab, SCREEN, "continue")
    terminal.press("C-c")
    terminal.wait_for("received SIGINT; q ends the run")
    terminal.press("w", "C-d")
    assert_exit_status(terminal, 0)
    assert read_signal_log(lab) == ["INT"]


def test_ctrl_c_aborts_a_script(lab):
    terminal, _ = start_job(lab, ["bash", "-c", '"$@"; exit 9', "bash", *RECORD], "default")
    terminal.press("C-c")
    assert_exit_status(terminal, 130)


@pytest.mark.parametrize("wrapper, mode", [
    ([], "default"), ([], "suspend"), (PARENT_SHELL, "suspend"), (SEPARATE_GROUP, "suspend")],
    ids=["no_handler", "handler", "handler_in_child", "separate_group"])
def test_ctrl_z_stops_the_job_until_fg(lab, wrapper, mode):
    terminal, pid = start_job(lab, RECORD + wrapper, mode)
    for index in range(3):
        assert_echoes(terminal, index)
        terminal.press("C-z")
        wait_for_stop(terminal)
        assert get_process_state(pid) == "t"
        assert read_signal_log(lab) == ["TSTP"] * (index + 1) * (mode == "suspend")
        resume_job(terminal)
    terminal.press("C-d")
    assert_exit_status(terminal, 0)


def test_ctrl_z_runs_the_handler_under_the_screen(lab):
    terminal, _ = start_job(lab, SCREEN, "suspend")
    terminal.press("C-z")
    wait_for_stop(terminal)
    terminal.assert_restored()
    assert read_signal_log(lab) == ["TSTP"]
    resume_job(terminal)
    terminal.wait_for("LIVE")
    terminal.press("w", "C-d")
    assert_exit_status(terminal, 0)


@pytest.mark.parametrize("setting, reason", [("-tostop", "input"), ("tostop", "output")])
def test_terminal_access_stops_a_background_job(lab, setting, reason):
    terminal = Tmux(lab, 200, 50)
    terminal.type(f"stty {setting}; HISTFILE= exec bash --norc\n")
    terminal.run(*RECORD, lab.copy("job_control/job"), suffix=" &")
    wait_until(lambda: (lab.directory / "signals.log").exists(), "the command to start")
    wait_for_stop(terminal)
    terminal.run("jobs", "-l")
    terminal.wait_for(rf"Stopped \(tty {reason}\)")
    resume_job(terminal)
    assert_echoes(terminal, "line")
    terminal.press("C-d")
    assert_exit_status(terminal, 0)


@pytest.mark.parametrize("prefix, shell", [
    (RECORD, "dash"), (RECORD, "bash"), (SCREEN, "bash"), (["exec", *RECORD], "dash")],
    ids=["dash", "bash", "screen", "session_leader"])
def test_a_hang_up_runs_the_handler(lab, prefix, shell):
    # Its input is a FIFO, as end-of-file on the terminal would race with SIGHUP.
    os.mkfifo(lab.directory / "input")
    terminal, _ = start_job(lab, prefix, "exit", shell, " 0<>input")
    livegrind = os.pidfd_open(terminal.shell if prefix[0] == "exec" else terminal.job())
    terminal.tmux("kill-server")
    assert select.select([livegrind], [], [], TIMEOUT_SECONDS)[0]
    os.close(livegrind)
    assert read_signal_log(lab) == ["HUP"]
    assert get_handler_calls(lab) == 1


@pytest.mark.parametrize("name", ["INT", "QUIT", "HUP", "TERM"])
@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "livegrind"])
def test_kill_results_in_one_signal(lab, send, name):
    recorder = lab.record("--", "env", "--default-signal", lab.copy("job_control/job"), "continue")
    recorder.wait_for("started")
    send(recorder.pid, signal.Signals[f"SIG{name}"])
    wait_until(lambda: read_signal_log(lab), "the handler")
    if send is os.kill or name == "TERM":
        recorder.wait_for("wrote", stream="stderr")
    recorder.collect()
    assert read_signal_log(lab) == [name if send is os.killpg else "TERM"]


def test_sigstop_for_the_command_alone_does_not_stop_livegrind(lab):
    terminal, pid = start_job(lab, RECORD, "default")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: get_process_state(pid) == "t", "the command to stop")
    os.kill(terminal.job(), signal.SIGUSR1)
    terminal.wait_for("saved a snapshot")
    os.kill(pid, signal.SIGCONT)
    assert_echoes(terminal, "line")
