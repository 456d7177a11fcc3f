"""A long run on targets that never stop forking and starting threads. See docs/testing.md."""

import os
import re
import time
from pathlib import Path

from self_report import own_counts

SECONDS = float(os.environ.get("LIVEGRIND_SOAK_SECONDS", "4"))
READINGS = 40
# A profile grows with each of its first 4,096 threads, and a round starts eight.
WARM_UP_ROUNDS = 640
# Links close in the background, on threads that come and go. In half an hour, a leak of a few
# bytes for each traced thread is more than this.
SLACK = {"heap_kb": 1024, "file_kb": 64, "descriptors": 16, "mappings": 128, "threads": 64}
OPTIONS = ["-f", "leaf", "-f", "descend", "-f", "serve", "--interval", "0.25"]


def footprint(recorder):
    process = Path(f"/proc/{recorder.pid}")
    return {
        "heap_kb": int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1]),
        "file_kb": recorder.profile.path.stat().st_size // 1024,
        "descriptors": len(os.listdir(process / "fd")),
        "mappings": len((process / "maps").read_text().splitlines()),
        "threads": len(os.listdir(process / "task")),
    }


def least(readings):
    """What stays: the children that are alive at any one moment add to a reading."""
    return {name: min(reading[name] for reading in readings) for name in SLACK}


def test_footprint_stays_flat_and_counts_stay_exact(lab):
    running = lab.start_gated(lab.copy("system/soak", "attached"), WARM_UP_ROUNDS)
    launcher = lab.record(*OPTIONS, "--", lab.copy("system/soak", "launched"), WARM_UP_ROUNDS)
    runs = {"attached": (running, lab.record(*OPTIONS, "-p", running.pid)), "launched": (launcher, launcher)}
    for target, recorder in runs.values():
        target.go()
        target.wait_for("warm")
        while recorder.profile.calls().get("serve", 0) < 8 * WARM_UP_ROUNDS:
            time.sleep(0.25)

    history = {name: [] for name in runs}
    for _ in range(READINGS):
        time.sleep(SECONDS / READINGS)
        for name, (_, recorder) in runs.items():
            history[name].append(footprint(recorder))
            print(name, history[name][-1], flush=True)

    for name, (target, recorder) in runs.items():
        counts = own_counts(target.finish().stdout)
        print(name, counts)
        assert counts["serve"] > 8 * WARM_UP_ROUNDS
        profile = recorder.collect()
        assert {row["function"]: row["calls"] for row in profile.rows() if row["exact"]} == counts
        # A child that is not held can run a program and end before that program has been looked at.
        assert set(profile.losses()) <= ({"late_attaches"} if name == "attached" else set())
        first, last = least(history[name][:READINGS // 2]), least(history[name][READINGS // 2:])
        assert [key for key, slack in SLACK.items() if last[key] > first[key] + slack] == [], (name, first, last)
