"""each export of a large profile, from the start of the command to its end"""

from harness import BUILD
from measure import medians, show, timed

NAMES = ("callgrind", "pb.gz", "folded", "speedscope.json", "trace.json", "dot", "svg", "html")
SIZES = (100_000, 1_000_000)


def run(lab):
    for nodes in SIZES:
        assert lab.run(BUILD / "synthesize", nodes, f"{nodes}.lgdb").status == 0

    def export(nodes, name):
        seconds, result = timed(lab.livegrind, "export", f"{nodes}.lgdb", "-o", name)
        assert result.status == 0, result.stderr
        (lab.directory / name).unlink()
        return seconds

    for name in NAMES:
        small, large = medians({nodes: lambda nodes=nodes: export(nodes, f"out.{name}") for nodes in SIZES}).values()
        show(f"*.{name}, 1,000,000 nodes ({large / small:.1f} times 100,000)", large, "s", at_most=2)
