"""bpftrace and uftrace, from a Debian 13 root. LIVEGRIND_PEERS names one that exists already."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from callgrind_oracle import COLD, Code
from harness import BUILD

# livegrind's job: a count and a time for each edge. `stats` keeps both for one map update.
EDGES = """
uprobe:{probes} {{
    $depth = @depth[tid] + 1;
    @depth[tid] = $depth;
    @frame[tid, $depth] = (reg("ip"), nsecs);
}}
uretprobe:{probes} {{
    $depth = @depth[tid];
    @depth[tid] = $depth - 1;
    $frame = @frame[tid, $depth];
    @edge[@frame[tid, $depth - 1].0, $frame.0] = stats(nsecs - $frame.1);
}}
"""
EMPTY = "uprobe:{probes} {{}} uretprobe:{probes} {{}}"


@functools.cache
def root():
    if named := os.environ.get("LIVEGRIND_PEERS"):
        return Path(named)
    path = BUILD / "peers"
    if not path.exists():
        draft = BUILD / "peers.draft"
        shutil.rmtree(draft, ignore_errors=True)
        print(f"  making a Debian 13 root in {path}", flush=True)
        subprocess.run(
            ["unshare", "--mount", "debootstrap", "--variant=minbase", "--include=bpftrace,uftrace", "trixie",
             draft, *os.environ.get("LIVEGRIND_MIRROR", "").split()], stdout=subprocess.DEVNULL, check=True)
        draft.rename(path)
    return path


def copy_for_peers(lab, fixture):
    """A private copy with one name for each function. bpftrace would probe an alias twice, and put a
    return probe on a .cold part, which has no return address."""
    path = lab.copy(fixture, f"peer-{Path(fixture).name}")
    extra = [name for name, first in Code(path).canonical.items() if name != first or COLD.search(name)]
    subprocess.run(["objcopy", *(f"--strip-symbol={name}" for name in extra), path], check=True)
    return path


def bpftrace():
    """Through the root's own loader, so that no chroot is part of its time."""
    libraries = root() / "usr/lib/x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, root() / "usr/bin/bpftrace"]


def start_bpftrace(lab, script, path, glob, *options):
    return lab.start(*bpftrace(), "-B", "line", "-e", script.format(probes=f"{path}:{glob}"), *options,
                     env={"BPFTRACE_MAX_PROBES": "100000"})


def launch_bpftrace(lab, script, argv, glob):
    return start_bpftrace(lab, script, argv[0], glob, "-c", " ".join(map(str, argv)))


def bpftrace_calls(result):
    return sum(map(int, re.findall(r"^@edge\[.*count\D+(\d+)", result.stdout, re.MULTILINE)))


def in_root(*argv):
    """A command line that runs in the root, with the working directory at /mnt."""
    enter = ('root=$1; mount --bind . "$root/mnt" && mount --bind /proc "$root/proc" && '
             'mount --rbind /dev "$root/dev" && shift && exec chroot "$root" "$@"')
    return ["unshare", "--mount", "sh", "-c", enter, "sh", root(), *argv]


def run_uftrace(lab, argv, glob):
    """In the root, since uftrace puts a library of its own into the program that it starts."""
    return lab.run(*in_root(
        "uftrace", "record", "--no-libcall", "--no-event", "--demangle=no", "--match=glob", "-P", glob,
        "-d", "/mnt/uftrace.data", f"/mnt/{argv[0].name}", *argv[1:]))
