# SPDX-License-Identifier: BSD-2-Clause
"""Past each limit of --mpi, --omp and --region, a figure is right, refused or marked."""

import os

import jobs
import pytest
from harness import wait_until

# An LRU map has this many entries more than its documented capacity.
LRU_RESERVE = 128 * os.sysconf("SC_NPROCESSORS_CONF")


def record_overflow(lab, mode, count, rank_count=1):
    result, profile = jobs.record(lab, jobs.mpirun("openmpi", rank_count, lab.copy("parallel/overflow"), mode, count))
    assert result.status == 0, result.stderr
    return profile


def get_mpi_row(profile, function):
    return profile.rows("mpi", "--rank", "0", "-f", function)[0]


@pytest.mark.parametrize("mode, count, function", [
    ("channels", 66_000, "MPI_Sendrecv"), ("unpaired", 34_000 + LRU_RESERVE, "MPI_Recv"),
    ("requests", 132_000, "MPI_Startall"), ("array", 4_194_305, "MPI_Irecv")])
def test_untracked_messages_are_marked(lab, mode, count, function):
    profile = record_overflow(lab, mode, count)
    assert profile.losses()["untracked_mpi_messages"]
    assert not get_mpi_row(profile, function)["exact"] and not profile.row(function)["exact"]
    assert profile.row("MPI_Init")["exact"]


@pytest.mark.parametrize("mode, count, function", [
    ("statuses", 66_000, "MPI_Sendrecv"), ("unpaired", 32_768, "MPI_Recv")])
def test_known_sizes_are_not_marked(lab, mode, count, function):
    profile = record_overflow(lab, mode, count)
    profile.assert_exact({function: count})
    assert profile.row(function)["received_bytes"] == 4 * count


@pytest.mark.parametrize("count, is_exact", [(4_090, True), (3 * (4_096 + LRU_RESERVE), False)])
def test_an_evicted_collective_is_marked(lab, count, is_exact):
    profile = record_overflow(lab, "collectives", count, rank_count=2)
    assert ("untracked_mpi_arrivals" not in profile.losses()) == is_exact
    assert get_mpi_row(profile, "MPI_Barrier")["time_exact"] == is_exact


@pytest.mark.parametrize("rank, is_valid", [("16777215", True), ("16777216", False), ("first", False)])
def test_an_invalid_rank_is_not_taken_for_rank_0(lab, rank, is_valid):
    library = lab.copy("parallel/libmpi_abi.so")
    _, profile = lab.launch(["env", f"PMI_RANK={rank}", lab.copy("parallel/standard_abi")], "--mpi",
                            env={"LD_LIBRARY_PATH": str(library.parent)})
    assert {row["rank"] for row in profile.rows("mpi")} == ({int(rank)} if is_valid else set())
    assert profile.losses().get("invalid_ranks") == (None if is_valid else 1)


def test_too_many_executables_are_refused(lab):
    options = [word for index in range(257) for word in ("-b", lab.copy("parallel/standard_abi", f"job{index}"))]
    result = lab.livegrind("record", "--mpi", *options)
    assert result.status == 2 and "at most 256 files" in result.stderr


def test_workers_get_all_callers_of_a_deep_region(lab):
    _, profile = lab.launch([lab.copy("parallel/deep_team")], "--omp", "-f", "recurse", "-f", "run_worker",
                            env=jobs.ENVIRONMENT)
    assert {"open_region" in path: calls for path, calls in profile.paths().items() if path[-1] == "run_worker"} \
        == {True: 2}


@pytest.mark.parametrize("thread_ends", [True, False])
def test_a_region_without_its_stop_is_marked(lab, thread_ends):
    target = lab.start_gated(lab.copy("parallel/unstopped"))
    recorder = lab.record("--region", "open=begin_phase,end_phase", "--region", "closed=end_phase,begin_phase",
                          "--interval", "0.1", "-p", target.pid)
    target.go()
    elapsed_ns = int(target.wait_for("elapsed").split()[1])

    def get_region(name):
        return next(row for row in recorder.profile.rows("summary") if row["name"] == name)

    recorder.wait_for_checkpoint({"begin_phase": 2})
    wait_until(lambda: get_region("open")["max_ns"] > elapsed_ns, "a checkpoint with the open region's time")
    if thread_ends:
        target.finish()
        recorder.collect()
    else:
        recorder.stop()
    assert recorder.profile.losses() == {"unfinished_regions": 1}
    assert (get_region("open")["calls"], get_region("open")["time_exact"]) == (2, False)
    assert get_region("closed")["time_exact"]
    assert (19_000_000 <= get_region("open")["max_ns"] <= elapsed_ns) == thread_ends
