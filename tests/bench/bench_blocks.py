"""--blocks beside an empty probe on every block, and what its profile is worth to clang and BOLT"""

import guided
from measure import medians, show, work_seconds

# The kernel refuses these, or steps them wrongly.
UNPROBEABLE = ("lock", "notrack", "rep", "v", "ud2", "hlt", "int3", "nop")


def block_starts(profile):
    """Of blocks as they are usually drawn, which do not end at calls. In a position-independent
    program, an address is also the offset in the file."""
    targets = {row["target"] for row in profile.rows("branches")}
    rows = profile.rows("asm")
    return {row["address"] for before, row in zip([None, *rows], rows)
            if row["address"] == row["block"] and not row["text"].startswith(UNPROBEABLE)
            and (not before or not before["text"].startswith("call") or row["address"] in targets)}


def compare(lab, title, argv, glob):
    every_block = lab.copy("blocks/every_block")
    _, profile = lab.attach(argv, "--blocks", glob)
    starts = block_starts(profile)

    def probe_every_block():
        target = lab.start_gated(*argv)
        probes = lab.start_gated(every_block, target.pid, argv[0], *starts)
        result = target.finish()
        probes.finish()
        return work_seconds(result)

    seconds = medians({
        "untraced": lambda: work_seconds(lab.run(*argv)),
        "a probe on every block": probe_every_block,
        "--blocks": lambda: work_seconds(lab.attach(argv, "--blocks", glob)[0]),
    })
    for name, figure in seconds.items():
        show(f"{title}: {name}", figure, "s")
    view = profile.view("blocks")
    runs = sum(row["count"] for row in view["rows"] if row["address"] in starts)
    show(f"{title}: hits for each block that ran", view["probe_hits"] / runs)
    show(f"{title}: hits that were stepped", 100 * view["stepped_hits"] / view["probe_hits"], "%")
    untraced = seconds["untraced"]
    show(f"{title}: overhead over every block's",
         (seconds["--blocks"] - untraced) / (seconds["a probe on every block"] - untraced), at_most=0.25)


def speed_ups(lab, title, programs, argument):
    expected = lab.run(programs["plain"], argument).stdout

    def run_checked(program):
        result = lab.run(program, argument)
        assert result.stdout == expected
        return work_seconds(result)

    seconds = medians({name: lambda program=program: min(run_checked(program) for _ in range(3))
                       for name, program in programs.items()})
    for name in list(programs)[1:]:
        show(f"{title}: speed-up by {name}", seconds["plain"] / seconds[name], "x")


def run(lab):
    sqlite = lab.copy("real/sqlite")
    compare(lab, "sqlite3VdbeExec", [sqlite, 200], "sqlite3VdbeExec")
    compare(lab, "sqlite3*", [sqlite, 30], "sqlite3*")

    scanner = guided.build(lab, "blocks/scanner.c", "scanner")
    _, profile = lab.attach([scanner], "--blocks", "scan*")
    samples = guided.through_profgen(lab, profile, scanner)
    speed_ups(lab, "scanner", {
        "plain": scanner,
        "clang": guided.build(lab, "blocks/scanner.c", "guided", f"-fprofile-sample-use={samples}"),
        "BOLT": guided.through_bolt(lab, profile, scanner)[0],
    }, 20_000)

    sqlite = guided.build(lab, "real/sqlite.c", "relocatable", "-l:libsqlite3.a", "-lm")
    _, profile = lab.attach([sqlite, 500], "--blocks", "*")
    speed_ups(lab, "SQLite", {"plain": sqlite, "BOLT": guided.through_bolt(lab, profile, sqlite)[0]}, 100_000)
