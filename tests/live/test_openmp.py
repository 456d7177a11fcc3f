"""--omp, with libgomp and with LLVM's runtime."""

import jobs
import pytest


@pytest.mark.parametrize("name", ["teams", "teams-llvm"])
def test_workers_are_under_the_function_that_opened_the_region(lab, name):
    result, profile = lab.launch([lab.copy(f"parallel/{name}")], "--omp", "-f", "main", "-f", "prepare", "-f", "work",
                                 env=jobs.ENVIRONMENT)
    assert result.status == 0, result.stderr
    assert {path[:path.index("solve")]: calls for path, calls in profile.paths().items() if path[-1] == "work"} \
        == {("main", "prepare"): 6, ("main",): 12}
    assert (profile.calls()["main"], profile.calls()["solve"]) == (1, 3)
    profile.assert_times_add_up()
    assert set(profile.losses()) <= {"unseen_exits"}  # work ends with a jump to printf

    worked = {tid: ns for (tid,), (ns,) in jobs.sums(jobs.tagged(result.stdout, "worked"), 1).items()}
    rows = profile.rows("omp")
    assert [(row["opener"], row["calls"]) for row in rows] == [("solve", 3)] * 3
    for row in rows:
        assert row["work_ns"] == pytest.approx(worked[row["tid"]], abs=0.1 * max(worked.values()))
        assert row["work_ns"] + row["wait_ns"] == pytest.approx(row["region_ns"], abs=10)
        assert row["imbalance_ns"] == pytest.approx(max(worked.values()) - sum(worked.values()) / 3, rel=0.1)
    assert profile.rows("ranks", "-f", "work")[0]["slowest_thread"] == max(worked, key=worked.get)
    summary = {row["name"]: row["mean_ns"] for row in profile.rows("summary")}
    leader = next(row for row in rows if row["tid"] == row["pid"])
    assert (summary["openmp"], summary["barrier"]) == pytest.approx((leader["work_ns"], leader["wait_ns"]), abs=10)


@pytest.mark.parametrize("name", [pytest.param("teams", marks=pytest.mark.vm), "teams-llvm"])
def test_regions_are_found_without_symbols(lab, name):
    program = lab.copy(f"parallel/{name}")
    assert lab.run("strip", program).status == 0
    _, profile = lab.launch([program], "--omp", env=jobs.ENVIRONMENT)
    assert [row["calls"] for row in profile.rows("omp")] == [3] * 3


def test_workers_find_their_opener_after_many_processes(lab):
    """70 processes open more different regions than the kernel's table holds."""
    loop = 'for run in $(seq 70); do "$0" || exit; done'
    result, profile = lab.launch(["sh", "-c", loop, lab.copy("parallel/regions")], "--omp", "-f", "regions:main",
                                 env=jobs.ENVIRONMENT)
    assert result.status == 0, result.stderr
    assert {row["path"][0] for row in profile.rows("tree", "--depth", "1")} == {"main"}


def test_a_region_needs_no_runtime(lab):
    _, profile = lab.launch([lab.copy("parallel/teams")], "--region", "setup=main,prepare", env=jobs.ENVIRONMENT)
    region = profile.rows("summary")[-1]
    assert (region["name"], region["calls"]) == ("setup", 1)
    assert profile.row("prepare")["total_ns"] <= region["mean_ns"] < profile.row("main")["total_ns"] - 200_000_000
