"""names, list and doctor, beside the nearest commands of the peers

Only `names` does the same job as they do: `list` plans every probe, and `doctor` tries some out."""

import shutil
import subprocess

import peers
from harness import LIVEGRIND
from measure import medians, show, timed


def show_seconds(subject, commands):
    def seconds(argv):
        return lambda: timed(subprocess.run, argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)[0]

    taken = medians({name: seconds(argv) for name, argv in commands.items()})
    for name in commands:
        show(f"{subject}: {name}", taken[name], "s")
    return taken


def run(lab):
    llvm = lab.copy_library(shutil.which("clang-22"), "libLLVM")
    for subject, path, table in ("SQLite", lab.copy("real/sqlite"), []), ("libLLVM", llvm, ["--dynamic"]):
        taken = show_seconds(subject, {
            "names": [LIVEGRIND, "names", path],
            "nm --demangle": ["nm", "--demangle", "--defined-only", *table, path],
            "bpftrace -l": [*peers.bpftrace(), "-l", f"uprobe:{path}:*"],
            "list": [LIVEGRIND, "list", "-b", path]})
        show(f"{subject}: names over the best peer", taken["names"] / min(taken["nm --demangle"], taken["bpftrace -l"]),
             at_most=0.5)
    show_seconds("this machine", {"doctor": [LIVEGRIND, "doctor"], "bpftrace --info": [*peers.bpftrace(), "--info"]})
