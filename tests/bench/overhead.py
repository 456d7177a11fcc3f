"""One workload untraced, and under livegrind and its peers."""

import peers
from measure import medians, show, work_seconds


def compare(lab, fixture, arguments, glob, *, of_bpftrace, stepped_percent=None):
    argv = [lab.copy(fixture), *arguments]
    peer_argv = [peers.copy_for_peers(lab, fixture), *arguments]
    profiles, bpftrace_runs = {}, []

    def livegrind(mode):
        result, profiles[mode] = getattr(lab, mode)(argv, "-f", f"exe:{glob}")
        return work_seconds(result)

    def bpftrace():
        bpftrace_runs.append(peers.launch_bpftrace(lab, peers.EDGES, peer_argv, glob).finish())
        return work_seconds(bpftrace_runs[-1])

    seconds = medians({
        "untraced": lambda: work_seconds(lab.run(*argv)),
        "uftrace (cannot attach; for reference)": lambda: work_seconds(peers.run_uftrace(lab, peer_argv, glob)),
        "bpftrace": bpftrace,
        "livegrind launch": lambda: livegrind("launch"),
        "livegrind attach": lambda: livegrind("attach"),
    })
    for name, figure in seconds.items():
        show(name, figure, "s")
    show("calls that bpftrace counted", peers.bpftrace_calls(bpftrace_runs[-1]))
    for mode, profile in profiles.items():
        calls, view = sum(profile.calls().values()), profile.view()
        added, peer_added = (seconds[name] - seconds["untraced"] for name in (f"livegrind {mode}", "bpftrace"))
        show(f"{mode}: calls that livegrind counted", calls)
        show(f"{mode}: probe hits", view["probe_hits"])
        show(f"{mode}: single steps per 100 calls", 100 * view["stepped_hits"] / calls, at_most=stepped_percent)
        show(f"{mode}: overhead over bpftrace's", added / peer_added, at_most=of_bpftrace)
