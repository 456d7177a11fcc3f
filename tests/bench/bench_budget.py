"""the default options on a busy SQLite, and on nginx on loopback: throughput, counts, and the hottest functions"""

import collections
import signal
import statistics
import time

from harness import LIVEGRIND, Profile
from hottest import missed_hottest, perf_samples, start_perf
from measure import RUNS, show
from services import Database, Server

# (what it is called, phase, seconds), from the moment that the tracer starts.
SPANS = [("the first second", 0, 1), ("the seconds after", 0, 3), (None, 0, 1),
         ("the second of a change of phase", 1, 1), ("the seconds after that", 1, 3)]


def untraced_rates(service):
    return [service.load(phase, 2) for phase in (0, 1)]


def hottest_by_perf(lab, service):
    perf = start_perf(lab, "-p", service.pid)
    time.sleep(0.5)
    for _, phase, seconds in SPANS:
        service.load(phase, seconds)
    perf.send(signal.SIGINT)
    perf.wait()
    return perf_samples(lab)


def counts_at_rest(service, profile):
    own = service.counts()
    time.sleep(1.2)  # for a checkpoint
    return own, collections.Counter(profile.calls("symbol"))


def trace(lab, service, options):
    """Gives the share of throughput lost in each span, the profile, and for each function marked exact
    that the service counts, both counts from a pause in the first phase to the end."""
    profile, rates = Profile(lab.directory / "budget.lgdb"), {}
    before = untraced_rates(service)
    tracer = lab.start(LIVEGRIND, "record", "-p", service.pid, "-o", profile.path, *options)
    for span, phase, seconds in SPANS:
        if span is None:
            own_first, ours_first = counts_at_rest(service, profile)
        rates[span] = service.load(phase, seconds)
    own_last, ours_last = counts_at_rest(service, profile)
    tracer.send(signal.SIGINT)
    assert tracer.wait().status == 0, tracer
    untraced = [statistics.mean(pair) for pair in zip(before, untraced_rates(service))]
    lost = {span: 1 - rates[span] / untraced[phase] for span, phase, _ in SPANS if span}
    own, ours = own_last - own_first, ours_last - ours_first
    exact = {row["symbol"] for row in profile.rows("flat", "--all") if row["exact"]} & own.keys()
    return lost, profile, {name: (own[name], ours[name]) for name in exact}


def show_budget(lab, service, hottest, budget, goal):
    losses, counts, missed = [], [], []
    for _ in range(RUNS):
        lost, profile, pairs = trace(lab, service, ["--budget", budget] if budget else [])
        losses.append(lost)
        counts += pairs.values()
        missed += missed_hottest(hottest, profile)
    print(f"  {service.name}, {f'--budget {budget}' if budget else 'no options'}")
    for span in losses[0]:
        percents = [100 * lost[span] for lost in losses]
        error = statistics.pstdev(percents) / max(RUNS - 1, 1) ** 0.5
        show(f"  lost in {span} (+-{error:.1f})", statistics.mean(percents), "%", at_most=goal if "after" in span else 50)
    show(f"  of {len(counts)} counts marked exact, those that differ", sum(own != ours for own, ours in counts), at_most=0)
    show(f"  of perf's five hottest in {RUNS} runs, not in ours", len(missed), at_most=0)
    if missed:
        print("     ", *missed)


def run(lab):
    for kind in Database, Server:
        service = kind(lab)
        hottest = hottest_by_perf(lab, service)
        show_budget(lab, service, hottest, None, goal=10)
        show_budget(lab, service, hottest, 2, goal=3)
        service.stop()
