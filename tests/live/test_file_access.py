# SPDX-License-Identifier: BSD-2-Clause
"""Saved profiles and sources with restricted access. Root is needed to switch users and to mount."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

import pytest

from harness import LIVEGRIND, Profile
from sample_profile import write_sample
from saved import game, synthetic
from test_screen import browse

NOBODY = 65534


@pytest.mark.parametrize("suffixes", [["", "-wal", "-shm"], [""]], ids=["with-log", "alone"])
def test_an_unfinished_file_reads_in_a_directory_that_cannot_be_written(lab, suffixes):
    source = game(lab, "PRAGMA journal_mode = WAL").path
    with tempfile.TemporaryDirectory() as name, contextlib.closing(sqlite3.connect(source)) as writer:
        writer.executescript("UPDATE run SET command = 'logged', complete = 0")
        for suffix in suffixes:
            shutil.copy(f"{source}{suffix}", name)
        program = shutil.copy(LIVEGRIND, name)
        os.chmod(name, 0o755)
        result = lab.run(program, "report", Path(name) / source.name, user=NOBODY, group=NOBODY, cwd="/")
    assert result.status == 0, result.stderr
    assert ("logged" in result.stdout) == ("checkpoint" in result.stdout) == ("-wal" in suffixes)


@pytest.mark.parametrize("name", ["out.lgdb", "out.callgrind"])
def test_a_full_disk_leaves_the_earlier_file_and_the_other_outputs(lab, name):
    (lab.directory / "small").mkdir()
    script = f"""mount -t tmpfs -o size=32k none small && echo earlier > small/{name}
                 "$@" -o small/{name} -o roomy.lgdb; echo $?; ls small; cat small/{name}"""
    result = lab.run("unshare", "--mount", "sh", "-c", script, "sh", LIVEGRIND, "export", synthetic(lab, 5000).path)
    assert result.stdout.split() == ["125", name, "earlier"]
    assert "No space left" in result.stderr and "free some space" in result.stderr
    assert Profile(lab.directory / "roomy.lgdb").rows()


def test_under_sudo_source_is_read_as_the_invoking_user(lab):
    sample = write_sample(lab)
    (lab.directory / "app.c").chmod(0o640)
    terminal = browse(lab, sample, (200, 50), ["SUDO_UID=65534", "SUDO_GID=65534", "setpriv", "--groups=0"])
    terminal.press("j", "Enter")
    terminal.wait_for("Permission denied", absent="void parse")
