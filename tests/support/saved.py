"""Profiles made without tracing."""

import contextlib
import sqlite3
from pathlib import Path

from harness import BUILD, Profile

VERSION_1 = Path(__file__).with_name("profile_v1.sql").read_text()


def game(lab, changes="", name="game.lgdb"):
    """The profile of profile_v1.sql, after some more SQL."""
    path = lab.directory / name
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {VERSION_1} {changes}")
    return Profile(path)


def synthetic(lab, nodes, seed=0):
    path = lab.directory / f"synthetic-{nodes}-{seed}.lgdb"
    assert lab.run(BUILD / "synthesize", nodes, path, seed).status == 0
    return Profile(path)


def query(profile, sql):
    with contextlib.closing(sqlite3.connect(profile.path)) as database:
        return database.execute(sql).fetchall()


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def succeed(lab, *arguments):
    """livegrind's standard output."""
    result = lab.livegrind(*arguments)
    assert result.status == 0, result.stderr
    return result.stdout
