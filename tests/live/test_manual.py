"""Every livegrind command of the README and the guide, run as it is written there."""

import os
import re
import signal
from pathlib import Path

import jobs
import pytest

from harness import LIVEGRIND, ROOT, wait_until

# The service lives in a mount namespace where it is /usr/bin/app.
CONTAINER = ["unshare", "--mount", "sh", "-c", 'mkdir bin && cp app bin && mount --bind bin /usr/bin && exec /usr/bin/app']


def sections():
    for page in "README.md", "docs/guide.md":
        for text in re.split(r"^## ", (ROOT / page).read_text(), flags=re.MULTILINE):
            commands = re.findall(r"(?:^|`)((?:sudo )?livegrind [^`\n]*)", text, re.MULTILINE)
            if commands:
                yield pytest.param(commands, id=text.partition("\n")[0].strip("# "))


def let_work(service):
    def cpu_ns():
        return int(Path(f"/proc/{service.pid}/schedstat").read_text().split()[0])
    goal_ns = cpu_ns() + 50_000_000
    wait_until(lambda: cpu_ns() > goal_ns, "the service to do some work")


@pytest.mark.host
@pytest.mark.parametrize("commands", sections())
def test_commands_run_as_written(lab, cgroup, commands):
    lab.copy("budget/database", "app")
    service = lab.start(*CONTAINER, preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
    service.go("0 1")
    service.wait_for("rounds")
    service.go("0 600000")
    (lab.directory / "app").unlink()
    lab.copy("parallel/messages" if "mpirun" in commands[0] else "steps", "app")
    tools = lab.copy(LIVEGRIND, "tools/livegrind").parent
    (tools / "sudo").symlink_to("/usr/bin/env")
    env = jobs.ENVIRONMENT | {"PATH": f"{tools}:{os.environ['PATH']}", "pid": str(service.pid), "cgroup": str(cgroup)}
    for command in commands:
        run = lab.start(*jobs.ISOLATED, "sh", "-c", "exec " + command.replace("1234", "$pid"), env=env)
        if re.search(r"livegrind (record|-p)", command) and " -- " not in command:  # it goes on until Ctrl-C
            wait_until(lambda run=run: not run.running or "tracing" in run.stderr or run.stdout, command)
            let_work(service)
            run.send(signal.SIGINT)
        assert run.finish().status == 0, run
