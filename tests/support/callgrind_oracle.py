"""Counts and edges by valgrind's callgrind, with binutils to say which function owns an address."""

import bisect
import collections
import platform
import re
import subprocess

# The C runtime's start-up code, which runs before any gate and has no sizes.
START_UP = {"_start", "_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones",
            "__do_global_dtors_aux", "_dl_relocate_static_pie", "__wrap_main"}
ARM64 = platform.machine() == "aarch64"
ET_EXEC = 2
COLD = re.compile(r"\.cold(\.\d+)?$")


def _output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def _read_calls(path):
    """Yields (caller's object, call's address, callee's object, callee's address, count)."""
    caller_object = callee_object = None
    lines = iter(path.read_text().splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            caller_object = value
        elif key == "cob":
            callee_object = value
        elif key == "calls":
            count, target = value.split()[:2]
            site = next(lines).split()[0]
            yield caller_object, int(site, 0), callee_object or caller_object, int(target, 0), int(count)
            callee_object = None


class Instructions:
    """What a file with uncompressed positions says of one object. Keys are addresses."""

    def __init__(self, file, path):
        # On arm64, callgrind puts what runs after a tail call under the wrong object. So the programs
        # there are linked at fixed addresses, which no library has.
        anywhere = ARM64 and path.read_bytes()[16] == ET_EXEC
        self.counts, self.jumps = collections.Counter(), collections.Counter()
        objects, inside = {}, False
        lines = iter(file.read_text().splitlines())
        for line in lines:
            key, _, value = line.partition("=")
            if key in ("ob", "cob"):
                number, name = re.fullmatch(r"(\(\d+\))? ?(.*)", value).groups()
                name = objects.setdefault(number, name) if number else name
                inside = (anywhere or name.endswith("/" + path.name)) if key == "ob" else inside
            elif line.startswith("events:"):
                column = line.split().index("Ir") + 1
            elif key == "calls":
                next(lines)
            elif key in ("jump", "jcnd"):
                taken, target = value.split()[:2]
                source = next(lines).split()[0]
                if inside:
                    self.jumps[int(source, 0), int(target, 0)] += int(taken.partition("/")[0])
            elif inside and line.startswith("0x") and len(words := line.split()) > column:
                self.counts[int(words[0], 0)] += int(words[column])


class Code:
    """One ELF file's functions. A function goes by the first of its aliases."""

    def __init__(self, path):
        aliases = collections.defaultdict(list)
        listing = _output("nm", "--defined-only", path) or _output("nm", "--defined-only", "-D", path)
        for address, kind, name in (line.split(" ", 2) for line in listing.splitlines()):
            if kind in "tTwW":
                aliases[int(address, 16)].append(name.partition("@")[0])
        self.entries = {address: min(names) for address, names in aliases.items()}
        self.canonical = {name: min(names) for names in aliases.values() for name in names}
        self._addresses = sorted(self.entries)
        jumps = re.findall(r"^ *([0-9a-f]+):\t(?:(?:bnd )?j\w+ +|b\t)([0-9a-f]+) ",
                           _output("objdump", "-d", "--no-show-raw-insn", path), re.MULTILINE)
        self.jumps = {int(site, 16): int(target, 16) for site, target in jumps}

    def owner(self, address):
        name = self.entries[self._addresses[bisect.bisect_right(self._addresses, address) - 1]]
        whole = COLD.sub("", name)
        return self.canonical.get(whole, whole)


def _with_tail_calls(calls, output, path, code):
    """On arm64 callgrind misses many tail calls, but it counts every instruction. So a direct jump is
    taken as often as it ran, and an entry's other runs, except loops, have an unknown caller."""
    ran, own = Instructions(output, path), str(path)
    calls = [call for call in calls if call[0] != own or call[1] not in code.jumps]
    calls += [(own, site, own, target, ran.counts[site]) for site, target in code.jumps.items()]
    explained = collections.Counter()
    for _, _, callee_object, target, count in calls:
        explained[target] += count * (callee_object == own)
    for (site, target), taken in ran.jumps.items():
        if target in code.entries and site not in code.jumps and code.owner(site) == code.entries[target]:
            explained[target] += taken
    return calls + [(None, 0, own, entry, ran.counts[entry] - explained[entry]) for entry in code.entries]


class Callgrind:
    """The calls to the functions of `path` in one run of `argv`, by symbol."""

    def __init__(self, lab, argv, path, **popen):
        output = lab.directory / "oracle.callgrind"
        self.result = lab.run(
            "valgrind", "--quiet", "--tool=callgrind", "--separate-recs=1", "--dump-instr=yes",
            "--compress-strings=no", "--compress-pos=no", f"--callgrind-out-file={output}",
            *(["--collect-jumps=yes", "--skip-plt=no"] if ARM64 else []), *argv, **popen)
        self._path = path
        self._code = code = Code(path)
        self.calls, self.edges = collections.Counter(), collections.Counter()
        self._called_from_outside = set()
        calls = _read_calls(output)
        for caller_object, site, callee_object, target, count in _with_tail_calls(calls, output, path, code) if ARM64 else calls:
            callee = code.entries.get(target) if callee_object == str(path) else None
            # Callgrind takes a jump to a .cold part for a call.
            if not count or not callee or callee in START_UP or COLD.search(callee):
                continue
            if caller_object != str(path) or code.owner(site) in START_UP:
                self._called_from_outside.add(callee)
            elif code.jumps.get(site) == target and code.owner(site) == callee:
                continue  # and likewise a loop back to a function's entry
            else:
                self.edges[code.owner(site), callee] += count
            self.calls[callee] += count

    def _rows(self, profile):
        """The profile's rows for the functions that have a symbol, each with its first alias."""
        for row in profile.rows():
            symbol = self._code.canonical.get(row["symbol"])
            if symbol and symbol not in START_UP and row["object"].endswith(self._path.name):
                yield symbol, row

    def assert_same_calls(self, profile, prefix=""):
        calls = collections.Counter()
        for symbol, row in self._rows(profile):
            calls[symbol] += row["calls"]
            assert row["exact"] or not row["calls"], row
        expected = {name: count for name, count in self.calls.items() if name.startswith(prefix)}
        assert dict(+calls) == expected
        assert profile.losses() == {}

    def assert_same_edges(self, profile):
        """Where a library calls back, callgrind names the library and livegrind the nearest traced
        function, so those callees are held to their counts alone."""
        names = {symbol: row["function"] for symbol, row in self._rows(profile)}
        callees = {names[symbol] for symbol in self.calls}
        callees -= {names[symbol] for symbol in self._called_from_outside}
        expected = collections.Counter()
        for (caller, callee), count in self.edges.items():
            if names[callee] in callees:
                expected[names.get(caller, caller), names[callee]] += count
        assert {edge: count for edge, count in profile.edges().items() if edge[1] in callees} == expected
