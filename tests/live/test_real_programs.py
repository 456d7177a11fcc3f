"""Real libraries, against valgrind's callgrind where it can run them."""

from callgrind_oracle import Callgrind


def launch_beside_callgrind(lab, argv, *options, path=None, **popen):
    oracle = Callgrind(lab, argv, path or argv[0], **popen)
    result, profile = lab.launch(argv, *options, **popen)
    assert (result.status, result.stdout) == (0, oracle.result.stdout)
    return oracle, profile


def test_sqlite_counts_in_a_running_process(lab):
    sqlite = lab.copy("real/sqlite")
    oracle = Callgrind(lab, [sqlite], sqlite)
    result, profile = lab.attach([sqlite], "-f", "sqlite3*")
    assert (result.status, result.stdout) == (0, oracle.result.stdout)
    oracle.assert_same_calls(profile, prefix="sqlite3")
    assert sum(profile.calls().values()) > 300_000
    profile.assert_times_add_up()


def check_every_function(lab, fixture, *arguments):
    oracle, profile = launch_beside_callgrind(lab, [lab.copy(fixture), *arguments])
    assert len(oracle.edges) > 100
    oracle.assert_same_calls(profile)
    oracle.assert_same_edges(profile)
    profile.assert_times_add_up()


def test_sqlite_edges(lab):
    check_every_function(lab, "real/sqlite")


def test_lua(lab):
    check_every_function(lab, "real/lua")


def test_re2(lab):
    check_every_function(lab, "real/re2")


def test_rust(lab):
    check_every_function(lab, "real/rust_library")


def test_yaml_cpp_on_invalid_input(lab):
    program = lab.copy("real/yaml")
    library = lab.copy_library(program, "libyaml-cpp")
    oracle, profile = launch_beside_callgrind(
        lab, [program], "-f", "*", "-f", "libyaml-cpp*:*", path=library,
        env={"LD_LIBRARY_PATH": str(lab.directory)})
    assert oracle.result.stdout.count("yaml-cpp: error") == 5
    oracle.assert_same_calls(profile)


def test_go(lab, trace):
    program = lab.copy("real/go_library")
    result, profile = trace([program])
    assert (result.status, result.stdout) == lab.run(program)[:2]
    profile.assert_agrees(result.stdout)
