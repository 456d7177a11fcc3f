"""A profile held against callgrind's counts of instructions and jumps."""

import re

from callgrind_oracle import ARM64, START_UP, Instructions
from harness import symbol_ranges


def by_valgrind(lab, argv, path):
    output = lab.directory / "oracle.callgrind"
    lab.run("valgrind", "--quiet", "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
            "--skip-plt=no", "--compress-pos=no", f"--callgrind-out-file={output}", *argv)
    return Instructions(output, path)


def function_ranges(path, names):
    return [span for name, span in symbol_ranges(path) if re.sub(r"\.cold(\.\d+)?$", "", name) in names]


def assert_same_as_valgrind(profile, oracle, path):
    """Gives the numbers of blocks and of jumps that ran and were compared."""
    rows = [row for row in profile.rows("asm") if row["function"] not in START_UP]
    unfollowed = {row["function"] for row in profile.rows() if "cannot be followed" in row["remark"]}
    assert [row for row in rows if not row["exact"] and row["function"] not in unfollowed] == []
    # Callgrind counts each round of a string instruction.
    plain = [row for row in rows if not row["text"].startswith("rep")]
    assert [(hex(row["address"]), row, oracle.counts[row["address"]]) for row in plain
            if row["count"] != oracle.counts[row["address"]]] == []

    listed = {row["address"] for row in rows}
    ranges = function_ranges(path, {row["function"] for row in rows})
    assert [hex(address) for span in ranges for address in span
            if oracle.counts[address] and address not in listed] == []

    # It takes a jump to the start of a symbol, or into another, for a call or a return.
    owner = {address: span for span in ranges for address in span}
    def is_plain(source, target):
        return source in owner and target in owner[source] and target not in (owner[source].start, source)
    jumps = {(row["address"], row["target"]): row["count"] for row in profile.rows("branches") if row["count"]}
    ends = {row["address"] + row["size"] for row in profile.rows("blocks")}
    jumps = {jump: count for jump, count in jumps.items() if is_plain(*jump)}
    # On arm64 it records few unconditional jumps. They are taken as often as they run.
    always = {(row["address"], int(row["text"].split()[1][1:], 16)): oracle.counts[row["address"]]
              for row in rows if ARM64 and row["text"].startswith("b #")}
    expected = {jump: count for jump, count in (dict(oracle.jumps) | always).items() if count and is_plain(*jump)}
    # It sees no jump where the target is the next instruction.
    unseen = {jump for jump in jumps.keys() - expected.keys() if jump[1] in ends and jump[1] - jump[0] <= 6}
    assert {jump: count for jump, count in jumps.items() if jump not in unseen} == expected
    return len({row["block"] for row in rows if row["count"]}), len(expected)
