"""Exact counts under each source of symbols and each rule of selection."""

import collections
import http.server
import json
import re
import subprocess
import threading

import pytest

from harness import FIXTURES

# What tests/fixtures/symbols/names.c calls, in its own file.
CALLS = {"from_other_file": 3, "original": 5, "with_cold_part": 7, "sometimes_inlined": 8, "sizeless": 10}
PATTERNS = [word for name in CALLS for word in ("-f", name)]


@pytest.fixture
def names(lab):
    """Gives a private copy of one build of names.c, beside its library."""
    lab.copy("symbols/libversions.so")
    return lambda build="": lab.copy(f"symbols/names{build}")


@pytest.fixture
def debuginfod(lab):
    """A server on loopback that has names.debug. Gives its environment and the paths asked for."""
    notes = subprocess.check_output(["readelf", "-n", FIXTURES / "symbols/names"], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    lab.copy("symbols/names.debug", f"served/buildid/{build_id}/debuginfo")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=lab.directory / "served")

        def log_request(self, code="-", size="-"):
            requests.append((self.path, code))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
               "DEBUGINFOD_CACHE_PATH": str(lab.directory / "cache")}, requests
        server.shutdown()


def counted(lab, program, *options, **popen):
    result, profile = lab.launch([program], *options, **popen)
    assert result.status == 0, result.stderr
    return profile


def called_rows(profile):
    return [row for row in profile.rows() if row["calls"]]


def source_of(profile, function):
    return (profile.row(function)["file"] or "").rpartition("/")[2]


@pytest.mark.parametrize("build, companions, source", [
    ("", [], "names.c"),
    ("-clang", [], "names.c"),
    ("-dwz", ["-dwz.common"], "names.c"),
    ("-dwz", [], ""),
    pytest.param("-linked", ["-noid.debug"], "names.c", marks=pytest.mark.vm),
    ("-mini", [], ""),
], ids=["gcc", "clang", "dwz", "half-of-dwz", "debuglink", "minidebuginfo"])
def test_a_source_of_symbols(lab, names, build, companions, source):
    for companion in companions:
        names(companion)
    profile = counted(lab, names(build), *PATTERNS)
    profile.assert_exact(CALLS)
    assert source_of(profile, "original") == source


def test_debuginfod_is_asked_once(lab, names, debuginfod):
    environment, requests = debuginfod
    for _ in range(2):
        profile = counted(lab, names("-stripped"), *PATTERNS, env=environment)
        profile.assert_exact(CALLS)
        assert source_of(profile, "original") == "names.c"
    assert [code for _, code in requests].count(200) == 1


def test_a_stripped_program_by_address(lab, names, trace):
    listing = subprocess.check_output(["nm", "--defined-only", FIXTURES / "symbols/names"], text=True)
    address = {name: hex(int(value, 16)) for value, _, name in map(str.split, listing.splitlines())}
    stripped, env = names("-stripped"), {"DEBUGINFOD_URLS": ""}
    _, profile = trace([stripped], "-f", address["original"], env=env)
    assert profile.calls() == {address["original"]: 5}
    _, profile = trace([stripped], env=env)
    profile.assert_exact({address[name]: calls for name, calls in CALLS.items() if name != "sizeless"})
    assert address["with_cold_part.cold"] not in profile.calls()


@pytest.mark.parametrize("build", ["", "-stripped"])
def test_go_names_and_lines(lab, build):
    profile = counted(lab, lab.copy(f"symbols/methods{build}"), "-f", "main.(*box).add", "-f", "main.cold")
    assert profile.calls() == {"main.(*box).add": 5, "main.cold": 5}
    assert source_of(profile, "main.cold") == "methods.go"


@pytest.mark.parametrize("options, expected", [
    (["-f", "second_name"], {"original": 5}),
    (["-f", "original", "-f", "second_name"], {"original": 5}),
    (["-f", "cloned"], {"cloned": 6}),
    (["-f", "with_cold*"], {"with_cold_part": 7}),
    (["-f", "indirect"], {"indirect": 9}),
    (["-f", "versioned"], {"versioned": 11 + 12}),
    (["-f", "libversions.so:*edition"], {"versioned": 11 + 12}),
    (["-f", "other.c:twin"], {"twin": 3}),
    (["-f", "twin", "-x", "other.c:*"], {"twin": 2}),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_rule_for_c(lab, names, trace, options, expected):
    _, profile = trace([names()], *options)
    calls = collections.Counter()
    for name, count in profile.calls().items():
        calls[name.partition(".")[0]] += count  # whatever this gcc calls its clones
    assert calls == expected


def test_static_functions_with_one_name_stay_apart(lab, names):
    rows = called_rows(counted(lab, names("-clang"), "-f", "twin"))
    assert sorted((row["file"].rpartition("/")[2], row["calls"]) for row in rows) == [
        ("names.c", 2), ("other.c", 3)]


@pytest.mark.parametrize("pattern, expected", [
    ("shop::cart::add", {"shop::cart::add(int)": 1, "shop::cart::add(char*)": 2,
                         "shop::cart::add(char const*)": 4}),
    ("shop::cart::add(char*)", {"shop::cart::add(char*)": 2}),
    ("_ZN4shop4cart3addEi", {"shop::cart::add(int)": 1}),
    ("exe:shop::cart::operator[]", {"shop::cart::operator[](int) const": 5}),
    ("shop::cart::operator*", {"shop::cart::operator*() const": 6}),
    ("shop::cart::label", {"shop::cart::label[abi:cxx11]() const": 7}),
    ("shop::twice", {"int shop::twice<int>(int)": 8, "double shop::twice<double>(double)": 9}),
    ("double shop::*", {"double shop::twice<double>(double)": 9}),
    ("shop::pay()", {"shop::pay()": 10}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_rule_for_cxx(lab, pattern, expected):
    assert counted(lab, lab.copy("symbols/overloads"), "-f", pattern).calls() == expected


@pytest.mark.host
@pytest.mark.parametrize("pattern, expected", [
    ("shop.Cart.add", {"shop.Cart.add(int)": 1, "shop.Cart.add(immutable(char)[])": 2}),
    ("shop.Cart.add(immutable(char)[])", {"shop.Cart.add(immutable(char)[])": 2}),
    ("shop.Cart.getCount()", {"shop.Cart.getCount() const": 3}),
    ("shop.twice", {"shop.twice!(int).twice(int)": 4, "shop.twice!(double).twice(double)": 5}),
    ("shop.twice!(int).twice", {"shop.twice!(int).twice(int)": 4}),
    ("shop.greet", {'shop.greet!("hello :)").greet()': 6}),
    ("shop.*hello*", {'shop.greet!("hello :)").greet()': 6}),
    ("shop.pay.round", {"shop.pay(int).round()": 7}),
    ("D main", {"D main": 1}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_d_functions_are_selected_by_demangled_name(lab, pattern, expected):
    assert counted(lab, lab.copy("symbols/shop"), "-f", pattern).calls() == expected


def test_samples_show_inlined_calls_from_compressed_split_dwarf(lab):
    program = lab.copy("symbols/split-gcc-5/app")
    assert lab.run("objcopy", "--compress-debug-sections=zstd", program).status == 0
    for unit in "first_unit", "second_unit":
        lab.copy(f"symbols/split-gcc-5/{unit}.dwo")
    result, profile = lab.launch([program, 50_000_000], "--no-probes")
    assert result.status == 0, result.stderr
    sampled_paths = {tuple(row["path"][-3:]) for row in profile.rows("tree") if row["total_samples"]}
    assert {(caller, "hash_range", "mix_bits") for caller in ("hash_once", "hash_twice")} <= sampled_paths


@pytest.mark.parametrize("pattern, words", [
    ("always_inlined", "is inlined wherever names uses it"),
    ("with_cold_part.cold", "entered by a jump"),
    ("untyped", "@function"),
])
def test_what_cannot_be_selected_says_why(lab, names, pattern, words):
    target = lab.start_gated(names())
    result = lab.livegrind("record", "-p", target.pid, "-f", pattern)
    assert result.status != 0 and words in result.stderr


def test_a_function_that_is_inlined_in_part_says_so(lab, names):
    target = lab.start_gated(names())
    listed = lab.livegrind("list", "-p", target.pid, *PATTERNS, "--format", "json")
    assert [row["function"] for row in json.loads(listed.stdout)["rows"]
            if "inlined in" in json.dumps(row)] == ["sometimes_inlined"]


@pytest.mark.vm
def test_a_command_gets_only_the_descriptors_and_signal_state_that_livegrind_got(lab):
    script = "ls /proc/self/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    shell = lab.copy("/bin/sh")
    with open(shell, "rb") as inherited:
        options = {"pass_fds": [inherited.fileno()]}
        result, _ = lab.launch([shell, "-c", script], "-f", "sh:*", **options)
        assert result.stdout == lab.run(shell, "-c", script, **options).stdout


@pytest.mark.host
def test_every_name_that_is_offered_can_be_selected(lab):
    program = lab.copy("symbols/overloads")
    names = lab.livegrind("names", program).stdout
    assert "main\n" in names and "::" in names
    (lab.directory / "names").write_text(names)
    result = lab.livegrind("list", "-f", "@names", "--", program)
    assert result.status == 0, result
