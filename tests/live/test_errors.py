"""A run that cannot work says why before it attaches anything, and damages no file."""

from pathlib import Path

import pytest

from harness import LIVEGRIND, NOBODY, WITHOUT_BTF, breakpoints

USAGE, FAILURE = 2, 125


def assert_refused(result, statuses, *words):
    assert result.status in statuses, result
    assert result.stdout == ""
    assert result.stderr.startswith("livegrind")
    for word in words:
        assert str(word).lower() in result.stderr.lower()


@pytest.fixture
def target(lab):
    steps = lab.copy("steps")
    process = lab.start_gated(steps)
    yield process
    assert breakpoints(process.pid, steps) == 0
    assert process.finish().status == 0


def test_no_privilege(public_lab):
    own = public_lab.start_gated(public_lab.copy("steps"), **NOBODY)
    result = public_lab.run(public_lab.copy(LIVEGRIND), "record", "-p", own.pid, **NOBODY)
    assert_refused(result, [FAILURE], "sudo")


def test_no_btf(lab, target):
    result = lab.run(*WITHOUT_BTF, LIVEGRIND, "record", "-p", target.pid)
    assert_refused(result, [FAILURE], "BTF")


def test_no_such_process(lab):
    unused = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert_refused(lab.livegrind("record", "-p", unused), [FAILURE], unused)


def test_not_an_elf_file(lab):
    (lab.directory / "notes.txt").write_text("just words\n" * 20)
    assert_refused(lab.livegrind("record", "-b", "notes.txt"), [FAILURE], "notes.txt", "ELF")


def test_a_pattern_that_matches_nothing_offers_near_names(lab, target):
    result = lab.livegrind("record", "-p", target.pid, "-f", "step", "-f", "exe:leav")
    assert_refused(result, [USAGE, FAILURE], "leav", "leaf")


def test_a_pattern_that_never_matched_a_command_is_reported_at_the_end(lab):
    result, profile = lab.launch([lab.copy("steps")], "-f", "work", "-f", "no_such_function")
    assert "no_such_function" in result.stderr.partition("tracing")[2]
    assert "count work 100" in result.stdout
    assert profile.calls() == {"work": 100}


@pytest.mark.parametrize("name, status", [
    ("missing/run.lgdb", FAILURE), ("missing/run.callgrind", FAILURE), ("run.unknown", USAGE)])
def test_a_bad_output_is_refused_before_the_command_runs(lab, name, status):
    assert_refused(lab.livegrind("record", "-o", name, "--", lab.copy("steps")), [status], name)


def test_a_failed_run_keeps_earlier_files(lab, target):
    earlier = [lab.directory / name for name in ("run.lgdb", "run.callgrind")]
    for path in earlier:
        path.write_text("earlier")
    result = lab.livegrind("record", "-p", target.pid, "-f", "nothing_at_all", "-o", earlier[0], "-o", earlier[1])
    assert_refused(result, [USAGE, FAILURE], "nothing_at_all")
    assert [path.read_text() for path in earlier] == ["earlier", "earlier"]
    assert sorted(lab.directory.glob("*run.*")) == sorted(earlier)


@pytest.mark.parametrize("name, status", [("./absent", 127), ("./data", 126)])
def test_a_command_that_cannot_run(lab, name, status):
    (lab.directory / "data").write_text("not executable\n")
    assert_refused(lab.livegrind("record", "--", name), [status], name)
    assert list(lab.directory.glob("*.lgdb")) == []


@pytest.mark.parametrize("options", [
    [], ["-p"], ["-p", "x"], ["-p", "-5"], ["-d", "soon", "--", "true"],
    ["--interval", "0", "--", "true"], ["--no-such-option"],
], ids=" ".join)
def test_bad_usage(lab, options):
    assert_refused(lab.livegrind("record", *options), [USAGE])
