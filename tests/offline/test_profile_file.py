"""The .lgdb file: what it refuses, what it survives, and what docs/profile-file.md says of it."""

import os
import re

import pytest

from harness import LIVEGRIND, ROOT, Profile
from saved import game, query, succeed, synthetic


def assert_refused(lab, path, words):
    before = path.is_file() and path.read_bytes()
    result = lab.livegrind("report", path)
    assert (result.status, result.stdout) == (125, "") and words in result.stderr
    assert len(result.stderr.splitlines()) == 2, "a cause and a remedy"
    assert (path.is_file() and path.read_bytes()) == before and not list(path.parent.glob("*.lgdb-*"))


@pytest.mark.parametrize("change, words", [
    ("PRAGMA user_version = 2", "newer livegrind"),
    ("PRAGMA application_id = 1", "not a livegrind profile"),
    ("DROP TABLE sites", "no such table: sites"),
    ("ALTER TABLE nodes DROP COLUMN calls", "no such column: calls"),
    ("DELETE FROM run", "no run"),
    ("DELETE FROM nodes WHERE id = 3", "row 4 of nodes is out of sequence"),
    ("DELETE FROM nodes WHERE id >= 12", "no root"),
    ("UPDATE nodes SET parent = 2 WHERE id = 1", "bad parent"),
    ("UPDATE nodes SET parent = 5 WHERE id = 7", "wrong kind"),
    ("UPDATE nodes SET parent = 1 WHERE id = 9", "parent's thread"),
    ("UPDATE nodes SET function = 9 WHERE id = 1", "bad function"),
    ("UPDATE nodes SET function = NULL WHERE id = 1", "lacks"),
    ("UPDATE nodes SET site = 1 WHERE id = 3", "repeats"),
    ("UPDATE nodes SET kind = 9 WHERE id = 3", "unknown kind"),
    ("UPDATE nodes SET calls = -1", "bad calls"),
    ("UPDATE nodes SET calls = 'many'", "bad calls"),
    ("UPDATE functions SET name = NULL", "bad name"),
    ("UPDATE slow_calls SET node = 14", "bad node"),
    ("UPDATE trace SET thread = 3", "bad thread"),
    ("""DROP TABLE objects; CREATE VIEW objects AS WITH RECURSIVE n(id) AS
        (SELECT 0 UNION ALL SELECT id + 1 FROM n) SELECT id, '' path, '' build_id FROM n""", "damaged"),
])
def test_a_broken_rule_is_refused(lab, change, words):
    assert_refused(lab, game(lab, change).path, words)


def test_what_is_no_profile_is_refused(lab):
    path = lab.directory / "x.lgdb"
    assert_refused(lab, path, "No such file")
    for content in [b"", b"# callgrind format\n" * 50]:
        path.write_bytes(content)
        assert_refused(lab, path, "not a livegrind profile")
    path.unlink()
    os.mkfifo(path)
    assert_refused(lab, path, "not a livegrind profile")
    assert_refused(lab, lab.directory, "not a livegrind profile")


def test_a_truncated_profile_is_refused(lab):
    path = synthetic(lab, 100).path
    size = path.stat().st_size
    for length in [size - 1, size - 4096, size // 2, 4096, 100]:
        os.truncate(path, length)
        assert_refused(lab, path, "truncated")


def test_columns_and_tables_of_a_later_release_are_ignored(lab):
    later = game(lab, "ALTER TABLE nodes ADD COLUMN joy INTEGER; CREATE TABLE more (id)", "later.lgdb")
    assert later.view() == game(lab).view()


def test_version_1_survives_a_rewrite_and_the_documented_queries_run(lab):
    original, copy = game(lab), Profile(lab.directory / "copy.lgdb")
    succeed(lab, "export", original.path, "-o", copy.path)
    manual = (ROOT / "docs/profile-file.md").read_text()
    for table, in query(original, "SELECT name FROM sqlite_schema"):
        names = ", ".join(name for name, in query(original, f"SELECT name FROM pragma_table_info('{table}')"))
        assert query(copy, f"SELECT {names} FROM {table}") == query(original, f"SELECT * FROM {table}")
    for name, in query(copy, "SELECT c.name FROM sqlite_schema t, pragma_table_info(t.name) c"):
        assert f"`{name}`" in manual + (ROOT / "docs/blocks.md").read_text()
    examples = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert examples and all(query(copy, example) for example in examples)


def test_a_report_that_cannot_be_written_fails(lab):
    result = lab.run("sh", "-c", '"$@" > /dev/full', "sh", LIVEGRIND, "report", game(lab).path)
    assert result.status == 125 and "No space left" in result.stderr


def test_output_names(lab):
    path = game(lab).path
    succeed(lab, "export", path, "-o", "callgrind.out.%p.lgdb", "-o", "file:%%p.lgdb")
    for name in ["callgrind.out.100.lgdb", "file:%p.lgdb"]:
        assert (lab.directory / name).read_bytes().startswith(b"SQLite")
    result = lab.livegrind("export", path, "-o", "first.lgdb", "-o", "what.txt")
    assert result.status == 2 and "*.lgdb" in result.stderr and not list(lab.directory.glob("first*"))
