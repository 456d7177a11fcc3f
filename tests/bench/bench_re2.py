"""C++ regular expressions: livegrind's safe plan beside bpftrace's return probes"""

import overhead


def run(lab):
    overhead.compare(lab, "real/re2", [3000], "_ZN*3re2*", of_bpftrace=1)
