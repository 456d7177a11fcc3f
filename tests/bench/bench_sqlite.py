"""2,000 rows inserted, indexed and grouped, with every sqlite3* function counted and timed"""

import overhead


def run(lab):
    overhead.compare(lab, "real/sqlite", [2000], "sqlite3*", of_bpftrace=0.25, stepped_percent=8)
