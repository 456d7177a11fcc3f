"""Takes a profile through llvm-profgen into clang, and through BOLT."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT


def tool(name):
    """The one that goes with clang, else the newest."""
    major = subprocess.check_output(["clang-22", "-dumpversion"], text=True).partition(".")[0]
    versions = sorted(Path("/usr/bin").glob(f"{name}-[0-9]*"), key=lambda path: int(path.name.rpartition("-")[2]))
    return shutil.which(f"{name}-{major}") or versions[-1]


def check(result):
    assert result.status == 0, result.stderr
    return result


def build(lab, source, name, *options):
    check(lab.run("clang-22", "-std=gnu23", "-O2", "-g", "-fdebug-info-for-profiling", "-Wl,--emit-relocs",
                  f"-I{ROOT}/tests/fixtures", ROOT / "tests/fixtures" / source, "-o", name, *options))
    return lab.directory / name


def through_profgen(lab, profile, program):
    """Gives the sample profile."""
    counts, samples = lab.directory / "counts.profgen", lab.directory / "samples.prof"
    check(lab.livegrind("export", profile.path, "-o", counts))
    check(lab.run(tool("llvm-profgen"), f"--binary={program}", f"--unsymbolized-profile={counts}",
                  "--use-offset=0", "--format=text", f"--output={samples}"))
    return samples


def through_bolt(lab, profile, program):
    """Gives the new program, and what BOLT said."""
    counts, output = lab.directory / "counts.fdata", program.with_suffix(".bolt")
    check(lab.livegrind("export", profile.path, "-o", counts))
    result = check(lab.run(tool("llvm-bolt"), program, "-o", output, f"-data={counts}", "-reorder-blocks=ext-tsp",
                           "-reorder-functions=hfsort", "-split-functions", "-dyno-stats"))
    return output, result.stdout + result.stderr


def bolt_figure(report, name):
    """A figure of the program as it was, by BOLT's reading of the profile."""
    return int(re.search(rf"(\d+) : {name}$", report, re.MULTILINE)[1])
