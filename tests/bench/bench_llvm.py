"""from the command to live probes, in a process that maps libLLVM"""

import shutil
import signal

import peers
from measure import medians, memory_mb, show, show_memory, timed

FUNCTION = "LLVMContextCreate"
# bpftrace starts to print what its probes send once they are all attached.
ANNOUNCE = 'interval:ms:2 /!@said/ {{ @said = 1; printf("live\\n"); }}'


def run(lab):
    library = lab.copy_library(shutil.which("clang-22"), "libLLVM")
    target = lab.start_gated(lab.copy("steps"), env={"LD_PRELOAD": str(library)})
    show(library.name, library.stat().st_size / 1e6, "MB")
    peers.root()
    memory = {}

    def livegrind(glob):
        return lab.record("-p", target.pid, "-f", f"libLLVM*:{glob}")

    def bpftrace():
        tracer = peers.start_bpftrace(lab, ANNOUNCE + peers.EDGES, library, FUNCTION, "-p", target.pid)
        tracer.wait_for("live")
        return tracer

    def until_live(name, start):
        seconds, tracer = timed(start)
        memory[name] = memory_mb(tracer.pid)
        tracer.send(signal.SIGINT)
        assert tracer.finish().status == 0, tracer
        return seconds

    contenders = {  # name: (start, goal in seconds, goal in MB)
        "bpftrace, one function": (bpftrace, None, None),
        "livegrind, one function": (lambda: livegrind(FUNCTION), 0.3, 300),
        "livegrind, all": (lambda: livegrind("*"), 3, 300),
    }
    seconds = medians({name: lambda name=name: until_live(name, contenders[name][0]) for name in contenders})
    for name, (_, most_seconds, most_mb) in contenders.items():
        show(name, seconds[name], "s", most_seconds)
        show_memory(name, memory[name], most_mb)
