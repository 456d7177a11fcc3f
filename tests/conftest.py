import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "callgrind_oracle", "block_oracle")

from harness import Lab  # after the line above, or its assertions would show no values

# Under nohup, what the tests start would ignore the signal too.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """With LIVEGRIND_SHARD (0 or 1), keeps one item of each `-launched` and `-attached` pair.

    The mode alternates from pair to pair, and the two shards keep opposite items.
    """
    if "LIVEGRIND_SHARD" not in os.environ:
        return
    shard = int(os.environ["LIVEGRIND_SHARD"])
    items_by_id = {item.nodeid: item for item in items}
    pairs = [(item, items_by_id[attached_id]) for item in items if item.nodeid.endswith("-launched]")
             and (attached_id := item.nodeid.removesuffix("launched]") + "attached]") in items_by_id]
    deselected = [pair[(index + shard) % 2] for index, pair in enumerate(pairs)]
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as opened:
        yield opened


@pytest.fixture(params=["launch", "attach"])
def trace(request, lab):
    """Runs the test twice: as Lab.launch, and as Lab.attach."""
    return getattr(lab, request.param)


@pytest.fixture
def public_lab():
    """A lab that users other than root can enter and write to."""
    with tempfile.TemporaryDirectory() as directory, Lab(Path(directory)) as opened:
        opened.directory.chmod(0o1777)
        yield opened


@pytest.fixture
def cgroup(lab):
    mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)[1]
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    path = Path(mount, own, f"livegrind-test-{os.getpid()}")
    (path / "nested").mkdir(parents=True)
    yield path
    lab.close()
    (path / "nested").rmdir()
    path.rmdir()
