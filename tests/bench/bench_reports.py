"""Reports, merge and diff on synthetic profiles of 100,000 and 1,000,000 nodes, and beside uftrace"""

import os
import subprocess

import peers
import saved
from harness import LIVEGRIND
from measure import medians, show, timed

VIEWS = "flat", "edges", "tree", "callers", "stats", "slow", "threads"


def run_quietly(*arguments):
    """Gives livegrind's peak memory in MB."""
    child = subprocess.Popen([LIVEGRIND, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert status == 0
    return usage.ru_maxrss * 1024 / 1e6


def seconds(*arguments):
    return lambda: timed(run_quietly, *arguments)[0]


def compare_with_uftrace(lab):
    """uftrace runs in its own root, so the time to get there is taken off."""
    _, profile = lab.launch([lab.copy("real/sqlite"), 2000], "-f", "exe:sqlite3*")
    assert peers.run_uftrace(lab, [peers.copy_for_peers(lab, "real/sqlite"), 2000], "sqlite3*").status == 0

    def in_root(*argv):
        def once():
            taken, status = timed(subprocess.call, peers.in_root(*argv), cwd=lab.directory, stdout=subprocess.DEVNULL)
            assert status == 0
            return taken
        return once

    taken = medians({"ours": seconds("report", profile.path), "entry": in_root("true"),
                     "theirs": in_root("uftrace", "report", "--no-pager", "-d", "/mnt/uftrace.data")})
    theirs = taken["theirs"] - taken["entry"]
    show("uftrace report on a SQLite run", theirs, "s")
    show("livegrind report on it", taken["ours"], "s")
    show("ours over uftrace's", taken["ours"] / theirs, at_most=0.1)


def run(lab):
    compare_with_uftrace(lab)
    small, large = (saved.synthetic(lab, nodes).path for nodes in (100_000, 1_000_000))
    for view, form in [(view, "text") for view in VIEWS] + [("tree", form) for form in ("json", "csv", "xml")]:
        taken = medians({path: seconds("report", path, "--view", view, "--format", form) for path in (small, large)})
        show(f"{view} as {form}, {taken[large] / taken[small]:.1f} times as long as a tenth", taken[large], "s", 2)
    show("diff", medians({"diff": seconds("diff", large, large)})["diff"], "s")
    output = lab.directory / "out.lgdb"
    alone_mb = run_quietly("export", large, "-o", output)
    taken, merge_mb = timed(run_quietly, "merge", *[large] * 4, "-o", output)
    show("merge of four", taken, "s")
    show("its memory, over that of copying one", merge_mb / alone_mb, "x", 1.25)
