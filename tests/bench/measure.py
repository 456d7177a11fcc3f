"""Taking figures, and printing them."""

import contextlib
import os
import re
import statistics
import time
from pathlib import Path

from self_report import own_times

RUNS = int(os.environ.get("LIVEGRIND_BENCH_RUNS", "3"))


def medians(contenders):
    """Runs each of {name: function} in turn, RUNS times, so that drift meets them all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(RUNS)]
    return {name: statistics.median(figures[name] for figures in rounds) for name in contenders}


def work_seconds(result):
    """The time that a fixture measured around its own work."""
    assert result.status == 0, result.stderr
    return own_times(result.stderr, "work")[0] / 1e9


def timed(function, *arguments, **keywords):
    """Gives the seconds that a call took, and its value."""
    start = time.monotonic()
    value = function(*arguments, **keywords)
    return time.monotonic() - start, value


def memory_mb(pid):
    """A tracer's peak resident set, and what the kernel holds for its BPF maps and programs.
    A map that the tracer has mapped is in both."""
    peak_kb = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            fields = dict(re.findall(r"^(\w+):\s+(\d+)$", path.read_text(), re.MULTILINE))
            if "memlock" in fields:
                objects[fields.get("map_id"), fields.get("prog_id")] = int(fields["memlock"])
    return peak_kb * 1024 / 1e6, sum(objects.values()) / 1e6


def show(label, value, unit="", at_most=None):
    figure = f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"
    goal = "" if at_most is None else f"goal {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"  {label:<52}{figure:>12} {unit:<3} {goal}".rstrip(), flush=True)


def show_memory(label, resident_and_bpf, at_most=None):
    resident, bpf = resident_and_bpf
    show(f"{label} ({resident:.1f} resident, {bpf:.1f} BPF)", resident + bpf, "MB", at_most)
