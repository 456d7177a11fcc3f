"""A small profile with one of everything, written with SQL, for the tests of exports and the screen."""

import contextlib
import sqlite3

from harness import BUILD, Profile

PROBED, UNTIMED, CALLS_INEXACT, TIME_INEXACT, SKIPPED = 1, 2, 4, 8, 16
ROOT, CALL, RECURSION, CONTEXT_LOST = range(4)
MS = 1_000_000

SOURCE = """\
int main(void)
{
\tserve();
}
void serve(void)
{
\tparse(request);
\trender(page);
}
void parse(char *text)
{
\thash(text);
\tparse(rest);
}
void render(char *page)
{
\tinit(page);
}
"""

# name: object, file, line, flags
FUNCTIONS = {
    "main": (0, "app.c", 1, 0),
    "serve": (0, "app.c", 5, PROBED),
    "parse": (0, "app.c", 10, PROBED),
    "render": (0, "app.c", 15, PROBED),
    "hash": (0, "", 0, PROBED | UNTIMED),
    "init": (0, "", 0, PROBED),
    "init#2": (1, "", 0, PROBED),
    "deflate": (1, "", 0, PROBED | CALLS_INEXACT),
    "flush": (1, "", 0, PROBED | TIME_INEXACT),
    "vector_sum": (1, "", 0, PROBED | SKIPPED),
}

HOSTILE_NAMES = {
    "serve": b'say "a, b"; c\\',
    "parse": b"</script><script>document.title='owned'</script><img src=x onerror=alert(1)>&amp;",
    "render": b"=1+1 \x1b[2J\x1b]0;owned\x07\nfn=(9) owned\r",
    "init": b"(1) bad\xff\xfe \xe6\x97\xa5\xe6\x9c\xac %s%n ]]> <!-- /* slot */",
    "deflate": b"long" + b"x" * 9996,
}


def call(function, calls, self_ms, *children, site=None, kind=CALL, elsewhere_ms=0):
    """`site` is a function and a line. `elsewhere_ms` went to callees whose context was lost."""
    return {"function": function, "calls": calls, "self_ms": self_ms, "children": children,
            "site": site, "kind": kind, "elsewhere_ms": elsewhere_ms}


THREADS = {
    (100, 100, "app", "app"): [
        call("serve", 10, 100,
             call("parse", 40, 250,
                  call("hash", 1234567, 0, site=("parse", 12)),
                  call("parse", 25, 0, site=("parse", 13), kind=RECURSION),
                  site=("serve", 7)),
             call("render", 20, 150,
                  call("init", 20, 30, site=("render", 17)),
                  call("deflate", 5, 320, call("init#2", 5, 10), site=("render", 3, "inline.h")),
                  site=("serve", 8), elsewhere_ms=40),
             site=("main", 3)),
        call("render", 0, 0, call("flush", 3, 40), kind=CONTEXT_LOST),
    ],
    (100, 101, "app", "helper"): [call("parse", 2, 60)],
    # A forked child, with a frame that it inherited.
    (200, 200, "child", "child"): [call("serve", 0, 15, call("init", 1, 25), site=("main", 3))],
}
TOTAL_NS = 1000 * MS

# function, thread, stack, depth, start_ns, duration_ns, open
TRACE = [
    ("serve", 0, 0, 0, 1_000, 900_007, True),
    ("parse", 0, 0, 1, 1_000, 20_050, False),
    ("parse", 1, 0, 0, 2_000, 30_000, False),
    ("deflate", 0, 1, 0, 10_000, 50_000, False),
    ("render", 0, 0, 1, 21_050, 999, False),
]


class Writer:
    def __init__(self, database, directory):
        self.database, self.directory = database, directory
        self.ids = {name: number for number, name in enumerate(FUNCTIONS)}
        self.sites = {}

    def insert(self, table, **values):
        row = self.database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        marks = ", ".join("CAST(? AS TEXT)" if isinstance(value, bytes) else "?" for value in values.values())
        self.database.execute(f"INSERT INTO {table} (id, {', '.join(values)}) VALUES (?, {marks})",
                              [row, *values.values()])
        return row

    def site(self, function, line, file="app.c"):
        if (function, line) not in self.sites:
            self.sites[function, line] = self.insert(
                "sites", function=self.ids[function], address=0x1000 * (self.ids[function] + 1) + line,
                file=str(self.directory / file), line=line)
        return self.sites[function, line]

    def node(self, thread, parent, spec):
        node = self.insert(
            "nodes", parent=parent, thread=thread, function=self.ids.get(spec["function"]),
            site=spec["site"] and self.site(*spec["site"]), kind=spec["kind"], calls=spec["calls"])
        total_ms = sum(self.node(thread, node, child) for child in spec["children"])
        total_ms = total_ms + spec["self_ms"] + spec["elsewhere_ms"] if spec["kind"] == CALL else 0
        self.database.execute(
            "UPDATE nodes SET total_ns = ?1, raw_total_ns = 2 * ?1, self_ns = ?2, raw_self_ns = 2 * ?2"
            " WHERE id = ?3", (total_ms * MS, spec["self_ms"] * MS, node))
        return total_ms


@contextlib.contextmanager
def editing(path):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        yield database


@contextlib.contextmanager
def emptied_profile(lab, path):
    """A database with livegrind's schema, a run, and nothing else."""
    assert lab.run(BUILD / "synthesize", 10, path).status == 0
    with editing(path) as database:
        for table, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table != "run":
                database.execute(f"DELETE FROM {table}")
        yield database


def write_sample(lab, hostile=False, trace=True):
    path = lab.directory / "sample.lgdb"
    (lab.directory / "app.c").write_text(SOURCE)
    (lab.directory / "inline.h").write_text("\n\ndeflate(page);\n")
    odd = HOSTILE_NAMES["parse"] if hostile else b""
    with emptied_profile(lab, path) as database:
        writer = Writer(database, lab.directory)
        database.execute("UPDATE run SET command = CAST(? AS TEXT), pid = 100, duration_ns = ?, overhead_ns = ?",
                         (b"./app --port 80" + odd, 2000 * MS, 50 * MS))
        for name in (b"/opt/app", b"/opt/libz.so.1"):
            writer.insert("objects", path=name, build_id="")
        for number, (key, (in_object, file, line, flags)) in enumerate(FUNCTIONS.items()):
            name = hostile and HOSTILE_NAMES.get(key) or key.removesuffix("#2")
            writer.insert("functions", object=in_object, address=0x1000 * (number + 1), name=name,
                          symbol=f"_Z{number}", file=file and str(lab.directory / file), line=line,
                          flags=flags, remark="starts with a vector instruction" if flags & SKIPPED else "")
        for (pid, tid, process_name, name), calls in THREADS.items():
            thread = writer.insert("threads", pid=pid, tid=tid, process_name=process_name,
                                   name=name.encode() + odd)
            writer.node(thread, None, call(None, 0, 0, *calls, kind=ROOT))
        parse = writer.ids["parse"]
        writer.insert("stats", function=parse, calls=42, sum_ns=310 * MS, sum_of_squares=3.4e15,
                      min_ns=2**22, max_ns=30 * MS)
        writer.insert("buckets", function=parse, floor_ns=2**22, calls=40)
        writer.insert("buckets", function=parse, floor_ns=7 * 2**22, calls=2)
        for function, thread, stack, depth, start_ns, duration_ns, is_open in TRACE if trace else []:
            writer.insert("trace", function=writer.ids[function], thread=thread, stack=stack, depth=depth,
                          start_ns=start_ns, duration_ns=duration_ns, open=is_open)
        writer.insert("losses", name="contexts_lost", count=3, explanation=b"the tree was full" + odd)
    return Profile(path)


def add_cpu_time(profile):
    """A measure that is a tenth of the wall time."""
    with editing(profile.path) as database:
        database.executescript("""
            INSERT INTO measures VALUES (0, 'cpu_ns', 'self_cpu_ns', 'cpu', 'time on a CPU', 1);
            ALTER TABLE nodes ADD COLUMN cpu_ns; ALTER TABLE nodes ADD COLUMN self_cpu_ns;
            UPDATE nodes SET cpu_ns = total_ns / 10, self_cpu_ns = self_ns / 10;""")
    return profile


def write_empty(lab):
    with emptied_profile(lab, lab.directory / "empty.lgdb"):
        return Profile(lab.directory / "empty.lgdb")


def names_of(profile):
    """{symbol: the name in an export}, where two functions never share one."""
    rows = profile.rows()
    shared = {row["function"] for row in rows if sum(row["function"] == other["function"] for other in rows) > 1}
    return {row["symbol"]: row["function"] + (f" [{row['object']}]" if row["function"] in shared else "")
            for row in rows}


def export(lab, profile, name):
    assert lab.livegrind("export", profile.path, "-o", name) == (0, "", "")
    return lab.directory / name
