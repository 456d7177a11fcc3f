"""--mpi on LAMMPS and on hpcc, which polls, and a merge of 1,024 ranks"""

import re
import shutil
import sqlite3

import jobs
import saved
from bench_reports import run_quietly
from harness import LIVEGRIND, Profile
from measure import medians, show, timed

# A Lennard-Jones melt of 32,000 atoms.
MELT = """
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1234 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify delay 0 every 20 check no
fix 1 all nve
"""
STEPS = 400
MATRIX_SIZE = 1000
RANKS = 1024


def run_job(lab, argv, traced, env=None):
    """Gives the seconds from start to end, the output, and the profile."""
    profile = Profile(lab.directory / "job.lgdb")
    prefix = [LIVEGRIND, "record", "--mpi", "-o", profile.path, "--"] if traced else []
    taken, result = timed(lambda: jobs.start(lab, [*prefix, *jobs.mpirun("openmpi", 2, *argv)], env).finish())
    assert result.status == 0, result.stderr
    return taken, result.stdout, profile


def lammps(lab):
    (lab.directory / "melt").write_text(f"{MELT}run {STEPS}\n")
    argv = [lab.copy("/usr/bin/lmp"), "-in", "melt", "-log", "none"]
    results, rest = set(), {False: [], True: []}

    def loop_seconds(traced):
        def once():
            taken, stdout, _ = run_job(lab, argv, traced)
            results.add(re.search(rf"^ +{STEPS} .*", stdout, re.MULTILINE)[0])
            loop = float(re.search(r"Loop time of (\S+)", stdout)[1])
            rest[traced].append(taken - loop)
            return loop
        return once

    taken = medians({traced: loop_seconds(traced) for traced in (False, True)})
    show(f"LAMMPS, {STEPS} steps on 2 ranks", taken[False], "s")
    show("slowdown of its steps under --mpi", 100 * (taken[True] / taken[False] - 1), "%", 2)
    show("added to start and end, once", min(rest[True]) - min(rest[False]), "s")
    whole = {traced: taken[traced] + min(rest[traced]) for traced in taken}
    show("slowdown of this short run as a whole", 100 * (whole[True] / whole[False] - 1), "%")
    (lab.directory / "melt").write_text(f"{MELT}run {STEPS // 10}\n")
    show("results that differ", len(results) - 1, at_most=0)
    ours = jobs.traffic(run_job(lab, argv, True, jobs.monitoring(lab.directory))[2])
    show("routes that differ from Open MPI's monitoring",
         len(ours.items() ^ jobs.monitored_traffic(lab.directory).items()), at_most=0)


def hpcc(lab):
    jobs.write_hpcc_input(lab.directory, MATRIX_SIZE)
    argv = [lab.copy("/usr/bin/hpcc")]

    def random_access_seconds(traced):
        def once():
            run_job(lab, argv, traced)
            return float(re.findall(r"^MPIRandomAccess_time=(\S+)", (lab.directory / "hpccoutf.txt").read_text(), re.MULTILINE)[-1])
        return once

    taken = medians({traced: random_access_seconds(traced) for traced in (False, True)})
    show("hpcc's RandomAccess, a poll for each update", taken[False], "s")
    show("under --mpi", taken[True], "s")


def make_ranks(lab):
    """One synthetic profile, as each rank of a job."""
    source = saved.synthetic(lab, 5000).path
    with sqlite3.connect(source) as database:
        database.executescript("UPDATE threads SET is_rank = 1;"
                               f"INSERT INTO ranks SELECT 0, 0, {RANKS}, 1, 'host', duration_ns, 0 FROM run")
    paths = [shutil.copy(source, lab.directory / f"rank{rank}.lgdb") for rank in range(RANKS)]
    for rank, path in enumerate(paths):
        database = sqlite3.connect(path)
        database.executescript(f"PRAGMA synchronous = OFF; UPDATE threads SET rank = {rank}; UPDATE ranks SET rank = {rank}")
        database.close()
    return paths


def merge(lab):
    paths, output = make_ranks(lab), lab.directory / "all.lgdb"
    quarter, _ = timed(run_quietly, "merge", *paths[:RANKS // 4], "-o", output)
    whole, merge_mb = timed(run_quietly, "merge", *paths, "-o", output)
    show(f"merge of {RANKS:,} ranks of 5,000 nodes", whole, "s", 10)
    show("over that of a quarter as many", whole / quarter, "x", 5)
    taken, report_mb = timed(run_quietly, "report", output, "--view", "ranks")
    show("its memory", merge_mb, "MB")
    show("over that of a report on the result", merge_mb / report_mb, "x", 1.25)
    show("that report, the ranks view", taken, "s")


def run(lab):
    lammps(lab)
    hpcc(lab)
    merge(lab)
