"""--mpi: calls and bytes against what the programs themselves say, and ranks against each other."""

import contextlib
import json

import jobs
import pytest
from browser import Browser
from harness import LIVEGRIND, Profile, breakpoints, children
from tmux import Tmux

each_library = pytest.mark.parametrize("library", jobs.LIBRARIES)


def assert_agrees(profile, stdout):
    calls = [line.split() for line in stdout.splitlines() if line[:1].isdigit()]
    assert jobs.figures(profile) == jobs.sums(calls, 2)
    routes = [[sender, receiver, 1, size] for sender, receiver, size in jobs.tagged(stdout, "route")]
    assert jobs.traffic(profile) == jobs.sums(routes, 2)


def assert_datatype_sizes(profile, stdout):
    rows = profile.rows("mpi", "--group", "site", "-f", "MPI_Sendrecv")
    sizes = {row["site"]: (row["sent_bytes"], row["received_bytes"]) for row in rows}
    assert len(sizes) == 50
    assert sizes == {f"main (datatypes.c:{line})": (int(size), int(size)) for line, size in jobs.tagged(stdout, "size")}


@each_library
def test_sizes_of_predefined_datatypes(lab, library):
    result, profile = jobs.record(lab, jobs.mpirun(library, 1, jobs.fixture(lab, "datatypes", library)))
    assert_datatype_sizes(profile, result.stdout)


@pytest.mark.vm
def test_the_standard_abi_with_a_mock_library(lab):
    library = lab.copy("parallel/libmpi_abi.so")
    result, profile = lab.launch([lab.copy("parallel/standard_abi")], "--mpi",
                                 env={"LD_LIBRARY_PATH": str(library.parent)})
    assert result.status == 0, result.stderr
    assert jobs.figures(profile) == {(0, "MPI_Init"): (1, 0, 0, 0), (0, "MPI_Send"): (5, 1048, 0, 0),
                                     (0, "MPI_Irecv"): (2, 0, 30, 0), (0, "MPI_Waitall"): (1, 0, 0, 0)}
    assert jobs.traffic(profile) == {(0, 0): (4, 1048)}


@pytest.mark.parametrize("library, options", [("openmpi", []), ("mpich", []), ("mpich", ["--links", "multi"])])
def test_bytes_and_calls_from_c(lab, library, options):
    program = jobs.fixture(lab, "messages", library)
    result, profile = jobs.record(lab, jobs.mpirun(library, 3, program), *options)
    assert result.status == 0, result.stderr
    assert_agrees(profile, result.stdout)
    assert {row["process"] for row in profile.rows("threads")} == {program.name}
    assert profile.view("mpi")["losses"]["unknown_size_messages"] == 2
    assert profile.row("MPI_Ssend")["sent_bytes"] == 3 * 23
    sites = [row for row in profile.rows("mpi", "--group", "site", "--rank", "2") if row["function"] == "MPI_Send"]
    assert len({row["site"] for row in sites}) == len(sites) == jobs.figures(profile)[2, "MPI_Send"][0]
    assert all("messages.c:" in row["site"] for row in sites)


def test_bytes_beside_the_values_of_arguments(lab):
    program = jobs.fixture(lab, "messages", "openmpi")
    result, profile = jobs.record(lab, jobs.mpirun("openmpi", 3, program), "--values", "MPI_Sendrecv*:2.i32")
    assert result.status == 0, result.stderr
    assert_agrees(profile, result.stdout)
    assert {10, 11, 12} <= {row["value"] for row in profile.rows("values")}


def test_threads_that_are_added_together_keep_their_rank(lab):
    _, profile = jobs.record(lab, jobs.mpirun("openmpi", 2, jobs.fixture(lab, "phases", "openmpi"), "crowd"),
                             "--max-threads", 8192)
    assert "[others]" in profile.calls_by("thread")
    assert [jobs.figures(profile)[rank, "MPI_Send"][0] for rank in (0, 1)] == [2100, 2100]


@each_library
@pytest.mark.parametrize("binding", ["mpif", "mpi", "mpi_f08"])
def test_bytes_and_calls_from_fortran(lab, library, binding):
    result, profile = jobs.record(lab, jobs.mpirun(library, 2, lab.copy(f"parallel/ring-{binding}.{library}")))
    assert result.status == 0, result.stderr
    assert jobs.figures(profile) == {
        (rank, f"MPI_{name}"): figures for rank in (0, 1) for name, figures in {
            "Init": (1, 0, 0, 0), "Finalize": (1, 0, 0, 0), "Waitall": (3, 0, 0, 0), "Wait": (1, 0, 0, 0),
            "Isend": (3, 240 * (1 + rank), 0, 0), "Irecv": (4, 0, 240 * (2 - rank) + 56, 0),
            "Send": (1, 56, 0, 0), "Allgather": (1, 32, 64, 0)}.items()}
    assert all("ring.F90:" in row["site"] for row in profile.rows("mpi", "--group", "site"))


def test_a_planted_imbalance_is_found_on_its_rank(lab):
    program = jobs.fixture(lab, "phases", "openmpi")
    result, profile = jobs.record(
        lab, jobs.mpirun("openmpi", 3, "sh", "-c", f"{program} uneven; true"), "-f", "exe:*",
        "--region", "halo=MPI_Irecv,MPI_Waitall", "--region", "round=work,exe:exchange")
    worked = {rank: ns for (rank,), (ns,) in jobs.sums(jobs.tagged(result.stdout, "worked"), 1).items()}
    planted = worked[1] - sum(worked.values()) / 3
    row = next(row for row in profile.rows("ranks") if row["function"] == "work")
    assert (row["slowest_rank"], row["calls"]) == (1, 12)
    assert row["imbalance_ns"] == pytest.approx(planted, rel=0.1)
    assert row["total_min_ns"] == pytest.approx(min(worked.values()), rel=0.1)
    waits = profile.rows("waits")
    assert row["imbalance_percent"] == pytest.approx(300 * planted / sum(row["run_ns"] for row in waits), rel=0.1)
    assert waits[1]["late_ns"] < 0.25 * min(waits[0]["late_ns"], waits[2]["late_ns"])
    assert all(0 <= row["late_ns"] <= row["barrier_ns"] for row in waits)

    assert {row["process"] for row in profile.rows("threads")} == {"phases"}
    assert {row["calls"] for row in profile.rows("flat", "--rank", "1", "-f", "work")} == {4}
    assert {(row["caller"], row["sent_bytes"]) for row in profile.rows("mpi", "--group", "caller", "-f", "MPI_Isend")} \
        == {("exchange", 256)}
    by_bytes = profile.rows("ranks", "--metric", "sent_bytes", "-f", "exchange")[0]
    assert (by_bytes["total_min"], by_bytes["total_max"], by_bytes["self_max"]) == (256, 256, 0)

    summary = profile.view("summary", "--label", "busy=work,exchange")
    rows = {row["name"]: row for row in summary["rows"]}
    assert sum(row["run_percent"] for row in summary["rows"] if row["kind"] == "category") == pytest.approx(100, abs=0.1)
    assert summary["accounted_percent"] == pytest.approx(100 - rows["unaccounted"]["run_percent"], abs=0.1)
    assert 3 * rows["barrier"]["mean_ns"] == pytest.approx(profile.row("MPI_Barrier")["total_ns"], abs=3)
    assert 3 * rows["busy"]["mean_ns"] == pytest.approx(
        profile.row("work")["total_ns"] + profile.row("exchange")["total_ns"], abs=3)
    assert rows["halo"]["calls"] == rows["round"]["calls"] == 12
    assert profile.row("MPI_Waitall")["total_ns"] <= 3 * rows["halo"]["mean_ns"] + 3 \
        <= profile.row("exchange")["total_ns"] + 6
    assert rows["round"]["min_ns"] >= 0.9 * worked[1]


@each_library
def test_one_profile_a_rank_merges_into_the_job(lab, library):
    program = jobs.fixture(lab, "messages", library)
    result = jobs.start(lab, jobs.mpirun(
        library, 3, LIVEGRIND, "record", "--mpi", "-o", "rank%r.lgdb", "--", program)).finish()
    assert result.status == 0, result.stderr
    assert lab.livegrind("merge", "rank0.lgdb", "rank1.lgdb", "rank2.lgdb", "-o", "job.lgdb").status == 0
    job = Profile(lab.directory / "job.lgdb")
    expected = jobs.sums([line.split() for line in result.stdout.splitlines() if line[:1].isdigit()], 2)
    # Recorded apart, the ranks learn a receive's size only from its status.
    for key, (calls, sent, received, unsized) in jobs.figures(job).items():
        assert (calls, sent) == expected[key][:2]
        assert received == expected[key][2] or (received < expected[key][2] and unsized)
    assert jobs.figures(job)[1, "MPI_Sendrecv_replace"] == (1, 6, 6, 0)
    assert jobs.traffic(job) == jobs.sums([[*words[:2], 1, words[2]] for words in jobs.tagged(result.stdout, "route")], 2)
    assert job.view()["missing_ranks"] == job.view()["dead_ranks"] == ""


def test_a_job_splits_by_rank_and_exports(lab):
    program = jobs.fixture(lab, "phases", "openmpi")
    _, whole = jobs.record(lab, jobs.mpirun("openmpi", 3, program, "exchange"), "-o", "part%r.lgdb", "-o", "job.trace.json")
    assert lab.livegrind("merge", *(f"part{rank}.lgdb" for rank in (2, 0, 1)), "-o", "again.lgdb").status == 0
    for view in "mpi", "traffic", "waits", "ranks", "summary":
        assert Profile(lab.directory / "again.lgdb").rows(view) == whole.rows(view)
        for form in "text", "csv", "xml":
            assert lab.livegrind("report", whole.path, "--view", view, "--format", form).status == 0
    assert lab.livegrind("merge", "part1.lgdb", "-o", "one.lgdb").status == 0
    assert "Missing ranks, of 3: 0,2." in lab.livegrind("report", "one.lgdb", "--view", "ranks").stdout
    assert lab.livegrind("merge", whole.path, "again.lgdb", "--average", "-o", "mean.lgdb").status == 0
    assert jobs.figures(Profile(lab.directory / "mean.lgdb")) == jobs.figures(whole)

    events = json.loads((lab.directory / "job.trace.json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert sorted((names[event["pid"]], event["args"]["sent_bytes"]) for event in events
                  if event["name"] == "MPI_Isend") == [(f"rank {rank}: phases", 64) for rank in range(3)]


@pytest.mark.host
def test_the_page_and_the_screen_show_the_job(lab):
    program = jobs.fixture(lab, "phases", "mpich")
    _, profile = jobs.record(lab, jobs.mpirun("mpich", 3, program, "exchange"), "-o", "job.html")
    with contextlib.closing(Browser(lab)) as browser:
        browser.open((lab.directory / "job.html").as_uri())
        assert browser.texts("#traffic div") == ["", "64 B", "", "", "", "64 B", "64 B", "", ""]
    terminal = Tmux(lab, 160, 60)
    terminal.run(LIVEGRIND, "top", "-i", profile.path)
    terminal.wait_for("Help")
    terminal.press("R")
    terminal.wait_for("category +communication", "192 B +0 B .* MPI_Isend", "2 +0 +1 +64 B")


def test_a_rank_that_dies_leaves_a_profile(lab):
    program = jobs.fixture(lab, "phases", "openmpi")
    result, profile = jobs.record(lab, jobs.mpirun("openmpi", 3, program, "exchange", "die"), "-o", "part%r.lgdb")
    assert result.status != 0
    assert "Rank 1 ended first" in lab.livegrind("report", profile.path).stdout
    assert lab.livegrind("merge", "part0.lgdb", "part1.lgdb", "-o", "rest.lgdb").status == 0
    rest = Profile(lab.directory / "rest.lgdb")
    assert (rest.view()["missing_ranks"], rest.view()["dead_ranks"]) == ("2", "0-1")
    assert jobs.figures(rest)[1, "MPI_Isend"] == (1, 64, 0, 0)


def test_joining_a_job_probes_its_ranks_alone(lab):
    ours, other = (lab.copy("parallel/phases", name) for name in ("ours", "other"))
    library = lab.copy_library(ours, "libmpi.so")
    running = [jobs.start(lab, jobs.mpirun("openmpi", 2, program, "gate", "exchange", "exchange"),
                          {"LD_LIBRARY_PATH": str(library.parent)}) for program in (ours, other)]
    for job in running:
        job.wait_for("ready", times=2)
    recorder = lab.record("-b", ours, "--mpi")
    assert [[breakpoints(pid, library) > 0 for pid in children(job.pid)] for job in running] == [[True] * 2, [False] * 2]
    (lab.directory / "go").touch()
    assert [job.finish().status for job in running] == [0, 0]
    assert jobs.figures(recorder.collect()) == {
        (rank, f"MPI_{name}"): figures for rank in (0, 1) for name, figures in {
            "Isend": (2, 128, 0, 0), "Irecv": (2, 0, 128, 0), "Waitall": (2, 0, 0, 0), "Finalize": (1, 0, 0, 0)}.items()}


def test_a_job_that_starts_later_is_joined(lab):
    program = jobs.fixture(lab, "phases", "openmpi")
    recorder = lab.record("-b", program, "--mpi", "--verbose")
    job = jobs.start(lab, jobs.mpirun("openmpi", 2, program, "gate", "exchange"))
    recorder.wait_for("probed", "libmpi", stream="stderr", times=2)
    (lab.directory / "go").touch()
    assert job.finish().status == 0
    assert jobs.traffic(recorder.collect()) == {(0, 1): (1, 64), (1, 0): (1, 64)}


@pytest.mark.parametrize("is_running", [True, False])
def test_joining_a_job_selects_functions_in_its_libraries(lab, is_running):
    program, library = lab.copy("parallel/solver_job"), lab.copy("parallel/libsolver.so")
    options = "--mpi", "-b", program, "-f", "solve_step", "--verbose"
    recorder = None if is_running else lab.record(*options)
    job = jobs.start(lab, jobs.mpirun("openmpi", 2, program), {"LD_LIBRARY_PATH": str(library.parent)})
    job.wait_for("ready", times=2)
    if is_running:
        result = lab.livegrind("record", "--mpi", "-b", program, "-f", "solve_stop")
        assert result.status == 2 and "solve_step" in result.stderr
        recorder = lab.record(*options)
    for name in library.name, "libmpi.so":
        recorder.wait_for("probed", name, stream="stderr", times=2)
    (lab.directory / "go").touch()
    assert job.finish().status == 0
    rows = recorder.collect().rows("mpi", "--group", "caller", "-f", "MPI_Allreduce")
    assert [(row["caller"], row["calls"], row["sent_bytes"]) for row in rows] == [("solve_step", 3, 12)] * 2


def test_a_process_without_mpi_is_an_error(lab):
    target = lab.start_gated(lab.copy("steps"))
    result = lab.livegrind("record", "--mpi", "-p", target.pid)
    assert result.status == 2 and "no process with an MPI library" in result.stderr


def test_a_busy_poll_is_muted_unless_it_is_named(lab):
    program = jobs.fixture(lab, "phases", "mpich")
    _, profile = jobs.record(lab, jobs.mpirun("mpich", 2, program, "poll"))
    assert jobs.figures(profile)[0, "MPI_Irecv"] == (1, 0, 42, 0)
    assert profile.losses()["muted_polls"] == 1 and not profile.row("MPI_Test")["exact"]
    assert profile.row("MPI_Barrier")["exact"] and profile.row("MPI_Barrier")["calls"] == 2
    _, profile = jobs.record(lab, jobs.mpirun("mpich", 2, program, "poll"), "-f", "MPI_Test")
    assert profile.row("MPI_Test")["exact"] and profile.row("MPI_Test")["calls"] > 300_000


def test_hpcc_agrees_with_open_mpis_own_monitoring(lab):
    jobs.write_hpcc_input(lab.directory, 80)
    result, profile = jobs.record(lab, jobs.mpirun("openmpi", 2, lab.copy("/usr/bin/hpcc")),
                                  env=jobs.monitoring(lab.directory))
    assert result.status == 0 and "Success=1" in (lab.directory / "hpccoutf.txt").read_text()
    assert jobs.traffic(profile) == jobs.monitored_traffic(lab.directory)
