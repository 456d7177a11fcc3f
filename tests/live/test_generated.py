"""Random programs. LIVEGRIND_SEEDS=FIRST:END picks other seeds than the first twelve."""

import os

import pytest

from generator import Program
from harness import ROOT

SEEDS = range(*map(int, os.environ.get("LIVEGRIND_SEEDS", "12").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program(lab, seed):
    program = Program(seed)
    (lab.directory / "source").write_text(program.source)
    built = lab.run(*program.command, "-w", f"-I{ROOT}/tests/fixtures", "source", "-o", "program")
    assert built.status == 0, built.stderr

    argv = [lab.directory / "program"]
    result, profile = lab.attach(argv) if seed % 3 == 0 else lab.launch(argv)
    assert (result.status, result.stdout) == (0, lab.run(*argv).stdout)
    profile.assert_agrees(result.stdout)
    profile.assert_times_add_up()
