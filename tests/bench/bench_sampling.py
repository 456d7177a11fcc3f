"""sampling at 199 Hz, beside perf record --call-graph dwarf"""

import re
from pathlib import Path

from harness import LIVEGRIND
from hottest import missed_hottest, perf_samples, start_perf
from measure import medians, memory_mb, show, show_memory, timed

HZ = 199
# The cost at 199 Hz is far below the noise of a run, so it is measured at this rate and scaled.
HIGH_HZ = 10000
PYTHON = """
import json, re, sys, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
print("ready", flush=True); sys.stdin.read(1)
start = time.monotonic_ns()
for _ in range(int(sys.argv[1])):
    fib(15); json.loads(json.dumps([{"a": i, "b": str(i)} for i in range(300)]))
    sorted(map(str, range(500)), key=lambda text: re.sub("1", "2", text))
print("time work", time.monotonic_ns() - start, file=sys.stderr)
"""


def work_seconds(result):
    assert result.status == 0, result.stderr
    return int(re.search(r"time work (\d+)", result.stderr)[1]) / 1e9


def show_cost(lab, name, argv):
    def sampled(hz):
        return work_seconds(lab.attach(argv, "--no-probes", f"--sample={hz}")[0])
    seconds = medians({0: lambda: work_seconds(lab.run(*argv)),
                       HZ: lambda: sampled(HZ), HIGH_HZ: lambda: sampled(HIGH_HZ)})
    show(f"{name}: slowdown at {HZ} Hz, noise and all", 100 * (seconds[HZ] / seconds[0] - 1), "%")
    show(f"{name}: the same, scaled from {HIGH_HZ} Hz",
         100 * (1 - seconds[0] / seconds[HIGH_HZ]) * HZ / HIGH_HZ, "%", at_most=0.5)


def show_beside_perf(lab, name, argv):
    def succeed(*words):
        result = lab.run(*words)
        assert result.status == 0, result.stderr
        return result.stdout

    # Each is timed from the end of the program's work to the end of a report of its call tree.
    def after_work(record, report):
        seconds, result = timed(lambda: record().finish())
        return seconds - work_seconds(result) + timed(succeed, *report)[0]

    perf_data, ours = lab.directory / "perf.data", lab.directory / "sampled.lgdb"
    recorders = []

    def record():
        recorders.append(lab.start_record("--no-probes", "-o", ours, "--", *argv))
        return recorders[-1]

    ours_seconds = after_work(record, [LIVEGRIND, "report", ours, "--view", "tree"])
    perf_seconds = after_work(
        lambda: lab.start("perf", "record", "-N", "-F", HZ, "-e", "cpu-clock", "--call-graph", "dwarf",
                          "-o", perf_data, "--", *argv),
        ["perf", "report", "--stdio", "-i", perf_data])
    view = recorders[-1].profile.view()
    lost = sum(view["losses"].values())
    show(f"{name}: of {view['samples']} samples, those not whole", 100 * lost / view["samples"], "%", at_most=1)
    show(f"{name}: file over perf's", ours.stat().st_size / perf_data.stat().st_size, at_most=0.1)
    show(f"{name}: time to a report ({ours_seconds:.2f} s) over perf's", ours_seconds / perf_seconds, at_most=0.5)


def show_hottest(lab, argv):
    perf = start_perf(lab, "--", *argv)
    assert perf.finish().status == 0, perf
    profile = lab.attach(argv, "--no-probes", "--sample=999")[1]
    show("sqlite: of perf's five hottest, those not in ours", len(missed_hottest(perf_samples(lab), profile)), at_most=0)


def show_start(lab):
    program = lab.copy("sampling/service")
    for label, options in (("probes", []), ("probes and samples", ["--sample"]), ("samples", ["--no-probes"])):
        target = lab.start_gated(program)
        seconds, recorder = timed(lab.record, "-p", target.pid, *options)
        show(f"start with {label}", seconds, "s")
        show_memory(f"memory with {label}", memory_mb(recorder.pid))
        recorder.stop()
        target.finish()


def run(lab):
    python, sqlite = [Path("/usr/bin/python3"), "-c", PYTHON], [lab.copy("real/sqlite")]
    show_cost(lab, "python", [*python, 800])
    show_cost(lab, "sqlite", [*sqlite, 500_000])
    show_beside_perf(lab, "python", [*python, 5000])
    show_beside_perf(lab, "sqlite", [*sqlite, 3_000_000])
    show_hottest(lab, [*sqlite, 3_000_000])
    show_start(lab)
