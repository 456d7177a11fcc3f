"""memory and file sizes when the number of calls grows tenfold"""

import time

from measure import memory_mb, show, show_memory


def footprint(lab, wide, rounds):
    callgrind = lab.directory / "wide.callgrind"
    recorder = lab.record("-f", "exe:wide*", "-o", callgrind, "--", wide, rounds)
    recorder.go()
    recorder.wait_for("done")
    time.sleep(2.5)  # so that the short run, too, has drained and checkpointed twice
    memory = memory_mb(recorder.pid)
    profile = recorder.collect()
    calls = sum(profile.calls().values())
    sizes = {".lgdb": profile.path.stat().st_size, "callgrind file": callgrind.stat().st_size}
    show_memory(f"{calls:,} calls", memory)
    for name, size in sizes.items():
        show(f"{calls:,} calls: {name}", size, "B")
    return {"memory": sum(memory)} | sizes


def run(lab):
    wide = lab.copy("bench/wide")
    few, many = (footprint(lab, wide, rounds) for rounds in (100, 1000))
    for name in few:
        show(f"growth of the {name}", many[name] / few[name], at_most=1.1)
