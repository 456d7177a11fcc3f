"""start to finish on a program of 2,000 functions, each called once"""

import peers
from measure import medians, memory_mb, show, show_memory, timed


def memory_when_done(tracer):
    tracer.go()
    tracer.wait_for("done")
    memory = memory_mb(tracer.pid)
    assert tracer.finish().status == 0, tracer
    return memory


def run(lab):
    wide = lab.copy("bench/wide")
    peers.root()
    tracers = {
        "bpftrace": lambda: peers.launch_bpftrace(lab, peers.EDGES, [wide], "wide*"),
        "livegrind": lambda: lab.start_record("-f", "exe:wide*", "-o", "wide.callgrind", "--", wide),
    }

    def whole_run(start):
        seconds, result = timed(lambda: start().finish())
        assert result.status == 0, result.stderr
        return seconds

    seconds = medians({name: lambda start=start: whole_run(start) for name, start in tracers.items()})
    memory = {name: memory_when_done(start()) for name, start in tracers.items()}
    for name in tracers:
        show(name, seconds[name], "s")
        show_memory(name, memory[name])
    show("time over bpftrace's", seconds["livegrind"] / seconds["bpftrace"], at_most=0.5)
    show("memory over bpftrace's", sum(memory["livegrind"]) / sum(memory["bpftrace"]), at_most=0.5)
