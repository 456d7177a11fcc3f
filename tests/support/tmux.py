"""A shell in a private tmux server: a real terminal to type into and read."""

import re
import shlex
import subprocess
import time

import harness
from harness import children, wait_until

PROMPT = "ready>"


class Tmux:
    def __init__(self, lab, width=80, height=24):
        self.directory = lab.directory
        self._socket = lab.directory / "tmux.socket"
        settings = lab.directory / "tmux.conf"
        settings.write_text("set -g status off\nset -g history-limit 20000\nset -s escape-time 0\n"
                            "set -g default-terminal tmux-256color\n")
        # In the foreground, so that the lab ends it.
        lab.start("tmux", "-u", "-S", self._socket, "-f", settings, "-D",
                  env={"LC_ALL": "C.UTF-8", "NO_COLOR": ""})
        wait_until(lambda: lab.run("tmux", "-N", "-S", self._socket, "list-sessions").status == 0, "tmux")
        # dash puts no terminal settings back by itself, as bash would.
        self.tmux("new-session", "-d", "-x", width, "-y", height, "-c", lab.directory,
                  "env", f"PS1={PROMPT} ", "dash", "-i")
        self.wait_for(PROMPT)
        self.shell = int(self.value("pane_pid"))
        self.settings_at_start = self.settings()

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-N", "-S", self._socket, *map(str, words)], check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def value(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def settings(self):
        return subprocess.check_output(["stty", "-g", "-F", self.value("pane_tty")])

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            if key == "Escape":
                time.sleep(0.06)  # or it would read as the start of a longer key

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def run(self, *argv, suffix=""):
        self.type(shlex.join(map(str, argv)) + suffix + "\n")

    def job(self):
        """The process that the shell is running."""
        return wait_until(lambda: children(self.shell), "the shell's child")[0]

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def history(self):
        return self.text("-J", "-S", "-")

    def wait_for(self, *patterns, absent=None):
        """Waits until the screen matches every pattern, and gives its text."""
        deadline = time.monotonic() + harness.TIMEOUT_SECONDS
        while True:
            text = self.text()
            if all(re.search(pattern, text, re.MULTILINE) for pattern in patterns) and not (
                    absent and re.search(absent, text, re.MULTILINE)):
                return text
            assert time.monotonic() < deadline, f"wanted {patterns} without {absent}:\n{text}"
            time.sleep(0.01)

    def wait_for_selection(self, pattern):
        """The selected line is the one on a cyan ground, from the first column on."""
        def selected():
            lines = (self.text("-e", "-S", row, "-E", row) for row in range(5, 23))
            return next((line for line in lines if re.match(r"(\x1b\[\d+m)*\x1b\[46m", line)), "")
        wait_until(lambda: re.search(pattern, selected()), f"the selection to match {pattern}")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def assert_restored(self):
        def state():
            flags = [self.value(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
            return flags, self.settings()
        wait_until(lambda: state() == (["0", "1", "0"], self.settings_at_start), "the terminal's restoration")
