"""`livegrind doctor` names what is missing, and the remedy."""

import pytest

from harness import LIVEGRIND, NOBODY, WITHOUT_BTF


@pytest.mark.vm
def test_all_is_well(lab):
    result = lab.livegrind("doctor")
    assert result.status == 0
    for topic in "btf", "uprobe", "lockdown":
        assert topic in result.stdout.lower()
    assert "sudo" not in result.stdout


def test_an_inherited_ignored_sigchld_changes_no_verdict(lab):
    verdicts = [[line.split()[:2] for line in lab.run(*prefix, LIVEGRIND, "doctor").stdout.splitlines()]
                for prefix in ([], ["env", "--ignore-signal=CHLD"])]
    assert verdicts[0] == verdicts[1] != []


def test_without_privilege(public_lab):
    result = public_lab.run(public_lab.copy(LIVEGRIND), "doctor", **NOBODY)
    assert result.status > 0
    assert "CAP_" in result.stdout and "sudo" in result.stdout


def test_without_btf(lab):
    result = lab.run(*WITHOUT_BTF, LIVEGRIND, "doctor")
    assert result.status > 0
    assert "CONFIG_DEBUG_INFO_BTF" in result.stdout
