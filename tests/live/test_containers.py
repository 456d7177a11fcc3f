"""Mount and PID namespaces and overlayfs, with livegrind outside them and inside."""

import os
import signal

import pytest

from harness import FIXTURES, children

UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
MOUNT = "mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work overlay root"
ONE_STEP = {"step": 1, "work": 100, "leaf": 200}


@pytest.fixture
def image(lab):
    """A root with `steps` and copies of its libraries. /bin/app is an absolute link, which leads
    nowhere on the host."""
    for library in lab.libraries(FIXTURES / "steps"):
        lab.copy(library, f"image{library}")
    lab.copy("steps", "image/contained/steps")
    for name in "image/bin", "upper", "work", "root":
        (lab.directory / name).mkdir()
    (lab.directory / "image/bin/app").symlink_to("/contained/steps")
    return lab.directory / "image"


def start_container(lab):
    """Gives the wrapper, which has the program's streams and status, and the program's id."""
    wrapper = lab.start_gated(*UNSHARE, "sh", "-c", f"{MOUNT} && exec chroot root /bin/app")
    pid, = children(wrapper.pid)
    return wrapper, pid


def finish(wrapper, recorder):
    assert wrapper.finish().status == 0
    profile = recorder.stop()
    profile.assert_exact(ONE_STEP)
    return profile


def test_from_outside(lab, image):
    wrapper, pid = start_container(lab)
    profile = finish(wrapper, lab.record("-p", pid, "-f", "*", "-f", "libc.so*:fflush"))
    assert profile.calls()["fflush"] == 1
    assert profile.row("work")["object"].endswith("steps")
    assert list(profile.calls_by("pid")) == [pid]


@pytest.mark.parametrize("path", ["contained/steps", "bin/app"])
def test_a_binary_by_its_path_in_the_container(lab, image, path):
    wrapper, pid = start_container(lab)
    finish(wrapper, lab.record("-b", f"/proc/{pid}/root/{path}"))


def test_a_debug_file_is_found_inside_the_container(lab, image):
    steps, debug = image / "contained/steps", image / "elsewhere/steps.debug"
    debug.parent.mkdir()
    assert lab.run("objcopy", "--only-keep-debug", steps, debug).status == 0
    assert lab.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", steps).status == 0
    (image / "contained/.debug").symlink_to("/elsewhere")
    wrapper, pid = start_container(lab)
    finish(wrapper, lab.record("-p", pid))


class Namespaces:
    """A PID and mount namespace in which the test's programs, and livegrind, are started."""

    def __init__(self, lab):
        self._lab = lab
        init = lab.start_gated(*UNSHARE, "sh", "-c", f"{MOUNT} && echo ready && read line")
        self.enter = ["nsenter", "--target", *children(init.pid), "--pid", "--mount", "--wd"]

    def start(self, pid, *argv):
        return self._lab.start_gated(*self.enter, FIXTURES / "system/with_pid", pid, *argv)


@pytest.fixture
def namespaces(lab, image):
    return Namespaces(lab)


def test_from_inside_attached(lab, namespaces):
    target = namespaces.start(500, "root/contained/steps")
    recorder = lab.record("-p", 500, prefix=namespaces.enter)
    assert target.finish().status == 0
    profile = recorder.collect()
    profile.assert_exact(ONE_STEP)
    assert list(profile.calls_by("pid")) == list(profile.calls_by("tid")) == [500]


def test_from_inside_launched(lab, namespaces):
    result, profile = lab.launch([lab.copy("system/family")], "-f", "work", prefix=namespaces.enter)
    assert result.status == 0
    profile.assert_exact({"work": 1111})


def test_from_inside_a_process_in_a_nested_namespace(lab, namespaces):
    nested = [lab.copy("/usr/bin/unshare"), "--pid", "--fork", lab.copy("steps")]
    result, profile = lab.launch(nested, "-f", "steps:*", prefix=namespaces.enter)
    assert result.status == 0
    profile.assert_exact(ONE_STEP)


def test_a_stranger_who_gets_a_targets_pid_is_not_counted(lab, namespaces):
    steps = lab.copy("steps")
    first, second = namespaces.start(500, steps, 1), namespaces.start(600, steps, 10)
    recorder = lab.record("-p", "500,600", "-f", "work", prefix=namespaces.enter)
    assert first.finish().status == 0
    assert namespaces.start(500, steps, 100).finish().status == 0
    assert second.finish().status == 0
    assert recorder.collect().calls_by("pid") == {500: 1, 600: 10}


def test_two_processes_with_one_pid_stay_apart(lab, namespaces):
    steps, alias = lab.copy("steps"), lab.directory / "alias"
    alias.symlink_to(steps)
    recorder = lab.record("-b", steps, "-f", "work", prefix=namespaces.enter)
    assert namespaces.start(500, steps, 1).finish().status == 0
    assert namespaces.start(500, alias, 10).finish().status == 0
    os.kill(*children(recorder.pid), signal.SIGINT)
    rows = recorder.collect().rows("threads")
    assert {(row["pid"], row["process"], row["calls"]) for row in rows if row["calls"]} == {
        (500, "steps", 1), (500, "alias", 10)}
