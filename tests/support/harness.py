"""Runs livegrind and its targets as a user would, and reads the results through `report`."""

import collections
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from self_report import own_counts, own_edges

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("LIVEGRIND_BUILD", "build")
LIVEGRIND = BUILD / "livegrind"
FIXTURES = BUILD / "fixtures"

# Only a hang reaches this. A slow guest raises it.
TIMEOUT_SECONDS = float(os.environ.get("LIVEGRIND_TEST_TIMEOUT", "60"))
# A guest's processors share one host thread, so each poll takes time from the process that it waits for.
POLL_INTERVAL_SECONDS = 0.04 if "LIVEGRIND_IN_GUEST" in os.environ else 0.005

# Given to every `record`, so that each selected function is probed for the whole run.
EXACT_OPTIONS = ["--budget", "off"]

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
WITHOUT_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]

Result = collections.namedtuple("Result", "status stdout stderr")


def wait_until(condition, what):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(POLL_INTERVAL_SECONDS)
    return value


def affects_call_counts(loss_name):
    """A skipped function has no count, an unseen exit affects only times, an unknown call site or an
    uncertain caller affects only a line or a caller's name, and samples are independent of calls."""
    return (loss_name not in ("skipped_functions", "unseen_exits", "unknown_call_sites", "uncertain_callers")
            and not loss_name.endswith("_samples"))


def children(pid):
    """Without the short-lived ones in which livegrind adds and removes probes: their end sends no signal."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it ended meanwhile
            fields = stat.read_text(errors="replace").rpartition(")")[2].split()
            if (fields[1], fields[35]) == (str(pid), str(signal.SIGCHLD.value)):
                found.append(int(stat.parent.name))
    return found


def symbol_ranges(path):
    """[(name, its addresses)], in the order of addresses."""
    listing = subprocess.run(["nm", "-nS", "--defined-only", path], capture_output=True, text=True, check=True)
    symbols = (line.split() for line in listing.stdout.splitlines())
    return [(words[3], range(int(words[0], 16), int(words[0], 16) + int(words[1], 16)))
            for words in symbols if len(words) == 4]


def breakpoints(pid, path, within=slice(None)):
    """How many bytes of a file's code differ in a process's memory. `within` is a slice of the file."""
    changed, mapped = 0, False
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, offset, *_, name = line.split()
            if name == str(path) and "x" in rights:
                start, end = (int(address, 16) for address in span.split("-"))
                original = path.read_bytes()
                code = original[:int(offset, 16)] + os.pread(memory.fileno(), end - start, start)
                changed += sum(a != b for a, b in zip(code[within], original[within]))
                mapped = True
    assert mapped, f"process {pid} does not map {path}"
    return changed


class Process:
    """A child in a session of its own. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, argv, log, env=None, **popen):
        self.argv = [str(word) for word in argv]
        self._logs = log.with_suffix(".stdout"), log.with_suffix(".stderr")
        # Under sudo, livegrind would launch commands as a user who cannot enter the test's directory.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
        with self._logs[0].open("wb") as stdout, self._logs[1].open("wb") as stderr:
            self._child = subprocess.Popen(
                self.argv, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, bufsize=0,
                env=inherited | (env or {}), start_new_session=True, **popen)
        self.pid = self._child.pid

    @property
    def stdout(self):
        return self._logs[0].read_text(errors="replace")

    @property
    def stderr(self):
        return self._logs[1].read_text(errors="replace")

    def _exit_info(self):
        # The zombie is kept until `destroy`, so that its id cannot pass to a stranger.
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    @property
    def running(self):
        return self._exit_info() is None

    def wait_for(self, *words, stream="stdout", times=1):
        """Waits until `times` whole lines hold all the words, and returns the last of them."""
        def matches():
            was_running = self.running
            whole = getattr(self, stream).split("\n")[:-1]
            lines = [line for line in whole if all(str(word) in line for word in words)]
            assert was_running or len(lines) >= times, f"ended without printing {words}: {self}"
            return lines[times - 1:times]
        return wait_until(matches, f"{words} from {self.argv}")[0]

    def go(self, line=""):
        """Lets a fixture through its gate."""
        self._child.stdin.write(f"{line}\n".encode())

    def send(self, number):
        os.kill(self.pid, number)

    def wait(self):
        """Waits for the end. A death by signal N gives the status -N."""
        info = wait_until(self._exit_info, f"the end of {self.argv}")
        status = info.si_status if info.si_code == os.CLD_EXITED else -info.si_status
        return Result(status, self.stdout, self.stderr)

    def finish(self):
        """Opens every gate, and waits for the end."""
        self._child.stdin.close()
        return self.wait()

    def destroy(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.stdin.close()
        self._child.wait()

    def __repr__(self):
        return f"{' '.join(self.argv)}\n{self.stderr}"


class Profile:
    """A saved profile, seen through `livegrind report`."""

    def __init__(self, path):
        self.path = path

    def view(self, name="flat", *options):
        done = subprocess.run(
            [LIVEGRIND, "report", self.path, "--view", name, "--format", "json", *options],
            capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def rows(self, name="flat", *options):
        return self.view(name, *options)["rows"]

    def row(self, function):
        rows = [row for row in self.rows() if row["function"] == function]
        assert len(rows) == 1, f"{len(rows)} rows are named {function}"
        return rows[0]

    def _sum_calls(self, view, key):
        sums = collections.Counter()
        for row in self.rows(view):
            sums[key(row)] += row["calls"]
        return dict(+sums)

    def calls(self, column="function"):
        """{name: calls}, for the functions that were called."""
        return self._sum_calls("flat", lambda row: row[column])

    def edges(self):
        """{(caller, callee): calls}"""
        return self._sum_calls("edges", lambda row: (row["caller"], row["callee"]))

    def paths(self):
        """{(outermost, ..., callee): calls}"""
        return self._sum_calls("tree", lambda row: tuple(row["path"]))

    def calls_by(self, column):
        """{pid, tid, process or thread: calls}"""
        return self._sum_calls("threads", lambda row: row[column])

    def losses(self):
        """{name: count} of the losses that can affect a call count. `view()["losses"]` has all losses."""
        return {name: count for name, count in self.view()["losses"].items() if affects_call_counts(name)}

    def assert_exact(self, expected, tolerated=()):
        """Asserts that the call counts equal `expected` and are marked exact, and that every loss that
        `affects_call_counts` is in `tolerated`. Times, callers, call sites and samples are not checked."""
        calls = self.calls()
        assert {name: calls.get(name, 0) for name in expected} == expected
        assert [row for row in self.rows() if row["function"] in expected and not row["exact"]] == []
        assert {name: count for name, count in self.losses().items() if name not in tolerated} == {}

    def assert_exact_or_flagged(self, expected):
        """A count that falls short says so, and the profile has a loss to explain it."""
        rows = {row["function"]: row for row in self.rows()}
        lost = self.losses()
        for name, calls in expected.items():
            row = rows.get(name, {"calls": 0, "exact": False})
            assert row["calls"] == calls or (row["calls"] < calls and not row["exact"] and lost), name

    def assert_same_edges(self, stdout):
        expected = own_edges(stdout)
        callees = {callee for _, callee in expected}
        edges = {edge: calls for edge, calls in self.edges().items() if edge[1] in callees}
        assert edges == {edge: calls for edge, calls in expected.items() if calls}

    def assert_agrees(self, stdout, tolerated=()):
        """The counts and edges are those that the fixture itself printed."""
        self.assert_same_edges(stdout)
        self.assert_exact(own_counts(stdout), tolerated)

    def assert_times_add_up(self):
        tree = self.rows("tree")
        total_ns = sum(row["total_ns"] for row in tree if len(row["path"]) == 1)
        assert total_ns > 0
        assert sum(row["self_ns"] for row in tree) == total_ns
        assert sum(row["self_ns"] for row in self.rows()) == total_ns


class Recorder(Process):
    """A running `livegrind record`."""

    def __init__(self, options, log, prefix=(), **popen):
        self.profile = Profile(log.with_suffix(".lgdb"))
        super().__init__(
            [*prefix, LIVEGRIND, "record", "-o", self.profile.path, *EXACT_OPTIONS, *options],
            log, **popen)

    def bpf_objects(self):
        """{("prog", "map" or "link", its id)}, for those that it holds open."""
        descriptors = "".join(path.read_text() for path in Path(f"/proc/{self.pid}/fdinfo").iterdir())
        return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", descriptors, re.MULTILINE))

    def wait_for_probes(self, path):
        """Under --verbose, waits until an object that was loaded later has its probes."""
        self.wait_for("probed", path, stream="stderr")

    def wait_for_checkpoint(self, calls):
        """Waits until the file of the run, which goes on, has these counts."""
        def saved():
            assert self.running, self
            written = self.profile.path.exists() and self.profile.path.stat().st_size
            return written and calls.items() <= self.profile.calls().items()
        wait_until(saved, f"a checkpoint with {calls}")

    def collect(self):
        """Waits for a clean end, and gives the profile."""
        assert self.finish().status == 0, self
        return self.profile

    def stop(self, number=signal.SIGINT):
        self.send(number)
        return self.collect()


class Lab:
    """One test's directory and processes. Keyword arguments go on to subprocess.Popen."""

    def __init__(self, directory):
        self.directory = directory
        self._processes = []
        self._numbers = itertools.count()

    def copy(self, source, name=None):
        """A private copy of a fixture or of an absolute path: its probes reach nobody else."""
        source = FIXTURES / source
        destination = self.directory / (name or source.name)
        destination.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, destination))

    def libraries(self, program):
        return [Path(word) for word in self.run("ldd", program).stdout.split() if word.startswith("/")]

    def copy_library(self, program, prefix):
        """A private copy of a library that `program` needs. Set LD_LIBRARY_PATH to its directory."""
        return self.copy(next(path for path in self.libraries(program) if path.name.startswith(prefix)))

    def _spawn(self, kind, words, **popen):
        log = self.directory / f"run{next(self._numbers)}"
        self._processes.append(kind(words, log, **{"cwd": self.directory} | popen))
        return self._processes[-1]

    def start(self, *argv, **popen):
        return self._spawn(Process, argv, **popen)

    def run(self, *argv, **popen):
        return self.start(*argv, **popen).finish()

    def livegrind(self, *arguments, **popen):
        return self.run(LIVEGRIND, *arguments, **popen)

    def start_gated(self, *argv, env=None, mode="gate", **popen):
        """Starts a fixture, and waits until it stands at its gate."""
        target = self.start(*argv, env={"FIXTURE_MODE": mode} | (env or {}), **popen)
        target.wait_for("ready")
        return target

    def start_record(self, *options, **popen):
        """Starts `livegrind record`. `prefix` is a command to wrap it in."""
        return self._spawn(Recorder, options, **popen)

    def record(self, *options, **popen):
        """The same, and waits until it counts."""
        recorder = self.start_record(*options, **popen)
        recorder.wait_for("tracing", stream="stderr")
        return recorder

    def launch(self, argv, *options, **popen):
        """Traces a command from start to end. Gives its Result and the Profile."""
        recorder = self.record(*options, "--", *argv, **popen)
        return recorder.finish(), recorder.profile

    def attach(self, argv, *options, **popen):
        """Traces a fixture from its gate to its end. Gives its Result and the Profile."""
        target = self.start_gated(*argv, **popen)
        recorder = self.record("-p", target.pid, *options)
        return target.finish(), recorder.collect()

    def close(self):
        while self._processes:
            self._processes.pop().destroy()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
