"""the screen at 200x50: how soon a key is answered, and what a live view costs"""

import fcntl
import os
import select
import struct
import termios
import time
from pathlib import Path

from harness import BUILD, LIVEGRIND
from measure import show

# Each changes the screen. The Enter after T and j shows one thread alone.
TOUR = [("move", "j"), ("last line", "G"), ("sort", ">"), ("top-down", "t"), ("hot path", "e"),
        ("filter prompt", "/"), ("filter a tree", "9"), ("filter further", "9"), ("drop the filter", "\x1b"),
        ("bottom-up", "b"), ("hot path upward", "e"), ("open a function", "\r"), ("threads", "T"),
        ("choose a thread", "j"), ("one thread", "\r"), ("its top-down", "t"), ("its bottom-up", "b"),
        ("one of its functions", "\r")]
LIVE_SECONDS = 5


class Screen:
    def __init__(self, lab, *argv):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.pid = lab.start("sh", "-c", 'exec "$@" <"$0" >"$0"', os.ttyname(slave), *argv,
                             env={"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}).pid
        self.wait_for_frame()
        os.close(slave)

    def wait_for_frame(self):
        """Gives the time of its last byte."""
        assert select.select([self.master], [], [], 60)[0], "nothing was drawn"
        while select.select([self.master], [], [], 0.2)[0]:
            os.read(self.master, 1 << 16)
            last = time.monotonic()
        return last

    def press(self, key):
        start = time.monotonic()
        os.write(self.master, key.encode())
        return (self.wait_for_frame() - start) * 1000

    def cpu_percent(self):
        def cpu_ns():
            return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{self.pid}/task").glob("*/schedstat"))
        self.wait_for_frame()
        start, before = time.monotonic(), cpu_ns()
        for _ in range(LIVE_SECONDS):
            self.wait_for_frame()
        return (cpu_ns() - before) / (time.monotonic() - start) / 1e7


def run(lab):
    for nodes in (10_000, 100_000, 1_000_000):
        assert lab.run(BUILD / "synthesize", nodes, f"{nodes}.lgdb").status == 0
    for nodes in (100_000, 1_000_000):
        screen = Screen(lab, LIVEGRIND, "top", "-i", f"{nodes}.lgdb")
        for name, key in TOUR:
            show(f"{nodes:,} nodes: {name}", screen.press(key), "ms", at_most=50)
    screen = Screen(lab, BUILD / "replay", "10000.lgdb", 1000)
    for name, key in (("flat", "j"), ("top-down", "t"), ("bottom-up", "b")):
        screen.press(key)
        show(f"live, 10,000 active nodes, screen alone: {name}", screen.cpu_percent(), "%", at_most=2)
    target = lab.start(lab.copy("bench/contexts"))
    screen = Screen(lab, LIVEGRIND, "-p", target.pid, "-f", "exe:level*", "-o", "live.lgdb")
    screen.wait_for_frame()
    show("live, 11,111 active nodes, with drain and checkpoint", screen.cpu_percent(), "%", at_most=2)
