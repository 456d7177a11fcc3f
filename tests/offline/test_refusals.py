"""Each limit of docs/limits.md that refuses does so under a cap on memory and processor time."""

import re

import pytest

from harness import LIVEGRIND
from saved import game

CAPS = ["prlimit", f"--as={400 << 20}", "--cpu=5"]


def assert_refused(lab, arguments, status, words):
    result = lab.run(*CAPS, LIVEGRIND, *arguments)
    assert (result.status, result.stdout) == (status, "") and re.search(words, result.stderr), result


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"


def measures(select):
    return f"""CREATE TABLE measures (id INTEGER PRIMARY KEY, name, self_name, heading, summary, unit);
               INSERT INTO measures {select}"""


@pytest.mark.parametrize("option, most", [
    *((f"--max-{room}", 1 << 24) for room in ("nodes", "edges", "frames", "threads", "probes")),
    ("--trace", 50_000_000), ("--trace-last", 50_000_000), ("--sample", 10_000),
])
def test_an_option_past_its_limit(lab, option, most):
    assert_refused(lab, ["record", f"{option}={most + 1}", "--", lab.copy("steps")], 2, f"at most {most}")


@pytest.mark.parametrize("option", ["--duration", "--interval"])
@pytest.mark.parametrize("seconds", ["0.0009", "1.1e9", "nan"])
def test_a_time_out_of_range(lab, option, seconds):
    assert_refused(lab, ["record", f"{option}={seconds}", "--", lab.copy("steps")], 2, "seconds")


def test_a_list_of_patterns_that_is_too_long_or_endless(lab):
    (lab.directory / "long").write_bytes(b"pattern\n" * (8 << 20))
    for path in "long", "/dev/zero":
        assert_refused(lab, ["list", "-f", f"@{path}", "--", lab.copy("steps")], 2, "under 64 MB")


def test_too_many_patterns(lab):
    (lab.directory / "many").write_bytes(b"a\n" * (30 << 20))
    assert_refused(lab, ["list", "-f", "@many", "--", lab.copy("steps")], 2, "1,000,000 patterns")


def test_one_pattern_many_times_is_one_pattern(lab):
    (lab.directory / "same").write_bytes(b"work\n" * 900_000)
    assert_refused(lab, ["list", "-f", "@same", "-f", ":", "--", lab.copy("steps")], 2, "names no")


def test_a_pattern_that_is_too_long(lab):
    (lab.directory / "wide").write_bytes(b"*a" * (20 << 20))
    assert_refused(lab, ["list", "-f", "@wide", "--", lab.copy("steps")], 2, "65,536 bytes")


@pytest.mark.parametrize("change, words", [
    ("UPDATE functions SET name = printf('%.*c', (16 << 20) + 1, 'x') WHERE id = 0", "too big"),
    (f"INSERT INTO losses {numbers(1000)} SELECT i, 'loss' || i, 1, '' FROM n", "row 1000 of losses is one too many"),
    (measures(f"{numbers(21)} SELECT i - 1, 'a' || i, 'b' || i, 'A', '', 2 FROM n"), "one too many"),
    (measures("SELECT 0, printf('%.*c', 65, 'a'), 'b', 'A', '', 2"), "bad name"),
    ("UPDATE trace SET depth = 1 << 24", "too deep"),
    ("UPDATE nodes SET id = 1 << 32 WHERE id = 13", "out of sequence"),
], ids=["text", "losses", "measures", "name", "depth", "rows"])
def test_a_profile_past_a_limit(lab, change, words):
    assert_refused(lab, ["report", game(lab, change).path], 125, words)


def test_a_deep_tree_needs_no_deep_stack(lab):
    profile = game(lab, f"""INSERT INTO nodes {numbers(200_000)}
                            SELECT 13 + i, 12 + i, 2, 1 + i % 2, NULL, 1, 1, 50, 0, 50, 0 FROM n""")
    for arguments in ["report", "--view", "edges"], ["merge", "-o", "out.lgdb", "-o", "callgrind.out"]:
        result = lab.run(*CAPS, f"--stack={1 << 20}", LIVEGRIND, *arguments, profile.path)
        assert result.status == 0, result
