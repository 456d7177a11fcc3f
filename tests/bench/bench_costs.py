"""-e: its error on fixtures that spend known amounts, and what it adds to a call"""

from measure import medians, show, work_seconds

CALLS = 200_000
PAGES = 16384


def show_error(label, figure, expected, at_most=5):
    show(f"error in {label}", 100 * abs(figure - expected) / expected, "%", at_most)


def run(lab):
    _, profile = lab.launch([lab.copy("costs/spending")], "-f", "exe:spin", "-f", "exe:nap", "-f", "exe:fault",
                            "-e", "cpu,page-faults,alloc")
    show_error("CPU time, spinning 200 ms", profile.row("spin")["cpu_ns"], 200e6)
    show_error("blocked time, sleeping 50 times 4 ms", profile.row("nap")["blocked_ns"], 200e6)
    show_error("page faults, touching 64 MiB", profile.row("fault")["page_faults"], PAGES)
    show_error("peak growth, touching 64 MiB", profile.row("fault")["peak_growth_bytes"], PAGES * 4096)
    argv = [lab.copy("costs/churn")]
    row = lab.launch(argv, "-f", "exe:churn", "-e", "alloc")[1].row("churn")
    for column, expected in ("allocations", CALLS), ("allocated_bytes", 32 * CALLS), ("freed_bytes", 32 * CALLS):
        show_error(column, row[column], expected, 0)

    def timer(*options):
        return lambda: work_seconds(lab.launch(argv, "-f", "exe:churn", *options)[0])

    events = "cpu", "page-faults", "task-clock", "alloc"
    for name, seconds in medians({"no -e": timer()} | {f"-e {each}": timer("-e", each) for each in events}).items():
        show(f"a call with one malloc and free, {name}", round(seconds / CALLS * 1e9), "ns")
