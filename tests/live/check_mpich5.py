# SPDX-License-Identifier: BSD-2-Clause
"""--mpi with conda-forge's MPICH 5. `make e2e-mpich5` installs it and runs these; `make e2e` does not."""

import jobs
import pytest
from harness import BUILD
from test_mpi import assert_agrees, assert_datatype_sizes

pytestmark = pytest.mark.parametrize("variant", ["mpich5", "mpich5-abi"])


def record_job(lab, name, rank_count):
    """Runs with a stripped copy of the library, as distributions ship it."""
    program = lab.copy(f"parallel/{name}")
    library = lab.copy_library(program, "libmpi")
    assert lab.run("strip", library).status == 0
    result, profile = jobs.record(lab, [BUILD / "mpich5/bin/mpiexec", "-n", rank_count, program], "--verbose",
                                  env={"LD_LIBRARY_PATH": f"{library.parent}:{BUILD}/mpich5/lib"})
    assert result.status == 0 and str(library) in result.stderr, result.stderr
    return profile, result.stdout


def test_bytes_and_calls(lab, variant):
    assert_agrees(*record_job(lab, f"messages-{variant}", 3))


def test_sizes_of_predefined_datatypes(lab, variant):
    assert_datatype_sizes(*record_job(lab, f"datatypes-{variant}", 1))
