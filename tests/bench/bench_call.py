"""one cheaply probed call, beside an empty uprobe and uretprobe"""

import peers
from measure import medians, show, work_seconds

CALLS = 500_000


def run(lab):
    argv = [lab.copy("bench/cheap")]

    def livegrind():
        result, profile = lab.launch(argv, "-f", "exe:cheap")
        assert profile.row("cheap")["timed"] and profile.calls() == {"cheap": CALLS}
        return work_seconds(result)

    def bpftrace(script):
        return work_seconds(peers.launch_bpftrace(lab, script, argv, "cheap").finish())

    seconds = medians({
        "empty uprobe and uretprobe": lambda: bpftrace(peers.EMPTY),
        "bpftrace": lambda: bpftrace(peers.EDGES),
        "livegrind": livegrind,
    })
    for name, figure in seconds.items():
        show(name, round(figure / CALLS * 1e9), "ns")
    show("livegrind over the empty probes", seconds["livegrind"] / seconds["empty uprobe and uretprobe"], at_most=1.25)
