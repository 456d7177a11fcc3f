"""The hottest functions of a profile, beside those that perf finds in an untraced run."""

import collections
import math
import re

DATA = "flat.data"


def start_perf(lab, *target):
    return lab.start("perf", "record", "-N", "-F", 4001, "-e", "cpu-clock", "-o", DATA, *target)


def perf_samples(lab):
    """{function: samples}. Code without a symbol, which perf lists by address, is left out."""
    report = lab.run("perf", "report", "--stdio", "-i", DATA, "--fields", "sample,symbol").stdout
    samples = collections.Counter()
    for count, name in re.findall(r"^ +(\d+) +\[[.k]\] (?!0x)(\S+)", report, re.MULTILINE):
        samples[name.replace("__memmove_", "__memcpy_")] += int(count)  # two names of one function
    return samples


def missed_hottest(theirs, profile):
    """Those of perf's five that are not among the profile's five. The fifth place is shared by all
    that are within two standard errors of it."""
    ours = collections.Counter()
    for row in profile.rows():
        if row["function"] in theirs:
            ours[row["function"]] += row["self_samples"]
    fifth = ours.most_common(5)[-1][1]
    return [name for name, _ in theirs.most_common(5) if ours[name] < fifth - 2 * math.sqrt(2 * fifth)]
