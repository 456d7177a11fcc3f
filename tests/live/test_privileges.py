"""What docs/security.md promises of a livegrind that has more rights than its user or its target."""

import fcntl
import os
import re
from pathlib import Path

import pytest

from harness import LIVEGRIND, NOBODY, Profile, children, wait_until

SUDO = {"SUDO_UID": "65534", "SUDO_GID": "65534"}
LEAST = "+bpf,+perfmon"
# Debian's kernels keep perf events for CAP_SYS_ADMIN.
DENIED = ["failed_sampling"] * (int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2)


def with_capabilities(lab, capabilities):
    """The command line of a livegrind that is nobody's, and has only these."""
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={capabilities}",
            f"--ambient-caps={capabilities}", lab.copy(LIVEGRIND)]


def record_attached(lab, capabilities, target):
    recorder = lab.start(*with_capabilities(lab, capabilities), "record", "-o", "out.lgdb", "-f", "work", "-p", target.pid)
    recorder.wait_for("tracing", stream="stderr")
    assert target.finish().status == 0 and recorder.wait().status == 0
    return Profile(lab.directory / "out.lgdb")


def test_two_capabilities_trace_ones_own_process(public_lab):
    target = public_lab.start_gated(public_lab.copy("steps"), **NOBODY)
    record_attached(public_lab, LEAST, target).assert_exact({"work": 100}, DENIED)


def test_two_more_trace_another_users(public_lab):
    target = public_lab.start_gated(public_lab.copy("steps"))
    refused = public_lab.run(*with_capabilities(public_lab, LEAST), "record", "-p", target.pid)
    assert refused.status == 125 and "sudo" in refused.stderr
    record_attached(public_lab, f"{LEAST},+sys_ptrace,+dac_read_search", target).assert_exact({"work": 100}, DENIED)


@pytest.mark.parametrize("how", ["capabilities", "sudo"])
def test_a_command_inherits_no_capability(public_lab, how):
    lab = public_lab
    livegrind, env = (with_capabilities(lab, LEAST), {}) if how == "capabilities" else (
        ["setpriv", f"--inh-caps={LEAST}", LIVEGRIND], SUDO)
    result = lab.run(*livegrind, "record", "-o", "out.lgdb", "-f", "steps:work", "--", lab.copy("/bin/sh"), "-c",
                     f"cat /proc/self/status; exec {lab.copy('steps')}", env=env)
    assert result.status == 0, result
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\t(\w+)", result.stdout) == ["0" * 16] * 4
    Profile(lab.directory / "out.lgdb").assert_exact({"work": 100})


@pytest.mark.parametrize("env", [{}, SUDO], ids=["root", "sudo"])
def test_no_output_follows_a_link(public_lab, env):
    lab = public_lab
    precious, absent = lab.directory / "precious", lab.directory / "absent"
    precious.write_text("kept")
    (lab.directory / "real").mkdir()
    os.chown(lab.directory / "real", 65534, 65534)
    (lab.directory / "linked").symlink_to("real")
    outputs = {"a.lgdb": precious, "b.lgdb": absent, "a.html": precious, "callgrind.out": absent}
    companions = {f"a.lgdb{suffix}": precious for suffix in ("-wal", "-shm", "-journal")}
    for name, goal in (outputs | companions).items():
        (lab.directory / "real" / name).symlink_to(goal)
    target = lab.start_gated(lab.copy("steps"))
    options = [word for name in outputs for word in ("-o", f"linked/{name}")]
    result = lab.livegrind("record", "-p", target.pid, "-f", "work", "-d", "0.2", "--interval", "0.02", *options, env=env)
    assert result.status == 0, result
    assert precious.read_text() == "kept" and not absent.exists()
    assert {path.name: path.is_symlink() for path in (lab.directory / "real").iterdir()} == dict.fromkeys(outputs, False)


def test_under_sudo_only_the_users_files_are_read_and_written(public_lab):
    lab = public_lab
    (lab.directory / "roots").mkdir(0o775)
    secret = lab.directory / "secret"
    secret.write_text("password\n")
    secret.chmod(0o640)
    for options in ["-o", "roots/out.lgdb"], ["-f", "@secret"]:
        result = lab.livegrind("record", *options, "--", lab.copy("steps"), env=SUDO, extra_groups=[0])
        assert "Permission denied" in result.stderr and "password" not in result.stderr and result.stdout == ""


def test_a_target_whose_proc_files_keep_changing(lab):
    text = lab.directory / "not\nelf (deleted)"
    text.write_text("text" * 2000)
    program = lab.copy("system/restless")
    target = lab.start_gated(program, text, lab.copy("system/libfirst.so"))
    program.unlink()
    os.mkfifo(program)
    target.go()
    for _ in range(3):
        result = lab.livegrind("record", "-p", target.pid, "-f", "work", "-d", "0.01", "-o", "out.lgdb")
        assert result.status == 0 and "\033" not in result.stderr, result
    recorder = lab.record("-p", target.pid, "-f", "work")
    assert target.finish().status == 0
    profile = recorder.collect()
    assert profile.calls() == {"work": 100} and profile.calls_by("pid") == {target.pid: 100}


def with_file_capabilities(lab):
    """The path of a copy of livegrind with file capabilities, which only root and nobody can execute."""
    path = lab.copy(LIVEGRIND)
    os.chown(path, 0, NOBODY["group"])
    path.chmod(0o750)
    assert lab.run("setcap", "cap_bpf,cap_perfmon+ep", path).status == 0
    return path


@pytest.mark.parametrize("options", [[], ["--as-root"]], ids=["default", "as_root"])
@pytest.mark.host
def test_file_capabilities_launch_an_unprivileged_command(public_lab, options):
    lab = public_lab
    variables = {"LD_LIBRARY_PATH": "/nonexistent/lib", "TMPDIR": "/nonexistent/tmp"}
    recorder = lab.start(
        with_file_capabilities(lab), "record", "-o", "out.lgdb", "-f", "steps:work", *options, "--", "sh", "-c",
        f"cat /proc/self/status; env; exec {lab.copy('steps')}", env=variables, **NOBODY)
    recorder.wait_for("ready")
    # Opening /proc/PID/mem takes the same permission as PTRACE_ATTACH.
    command, = children(recorder.pid)
    for pid, is_traceable in (recorder.pid, False), (command, True):
        assert (lab.run("sh", "-c", f": < /proc/{pid}/mem", **NOBODY).status == 0) == is_traceable
    result = recorder.finish()
    assert result.status == 0, result
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\t(\w+)", result.stdout) == ["0" * 16] * 4
    assert {f"{name}={value}" for name, value in variables.items()} <= set(result.stdout.splitlines())
    Profile(lab.directory / "out.lgdb").assert_exact({"work": 100})


@pytest.mark.host
def test_file_capabilities_are_dropped_before_the_child_is_traceable(public_lab):
    """The child waits for its exec while --verbose blocks livegrind on a full pipe."""
    lab = public_lab
    read_fd, write_fd = os.pipe()
    with open(read_fd, "rb"), open(write_fd, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        recorder = lab.start("bash", "-c", f'exec "$@" 2>&{write_fd}', "bash", with_file_capabilities(lab), "record",
                             "--verbose", "--", lab.copy("steps"), pass_fds=[write_fd], **NOBODY)
        child = Path(f"/proc/{wait_until(lambda: children(recorder.pid), 'the fork')[0]}")
        wait_until(lambda: (child / "mem").stat().st_uid == NOBODY["user"], "the child to become dumpable")
        status = (child / "status").read_text()
    assert "Name:\tlivegrind\n" in status
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\t(\w+)", status) == ["0" * 16] * 4


@pytest.mark.host
def test_file_capabilities_attach_to_ones_own_process(public_lab):
    lab = public_lab
    target = lab.start_gated(lab.copy("steps"), **NOBODY)
    recorder = lab.start(with_file_capabilities(lab), "record", "-o", "out.lgdb", "-f", "work", "-p", target.pid,
                         **NOBODY)
    recorder.wait_for("tracing", stream="stderr")
    assert target.finish().status == 0 and recorder.wait().status == 0
    Profile(lab.directory / "out.lgdb").assert_exact({"work": 100}, DENIED)
