"""What `make install` puts in place, the help, and what a terminal adds: completion and progress."""

import re
import sqlite3
import subprocess

import pytest

from harness import BUILD, LIVEGRIND, ROOT
from saved import game
from tmux import PROMPT, Tmux

pytestmark = pytest.mark.host


def printed(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def commands():
    return re.findall(r"^  (\w+) ", printed(LIVEGRIND, "--help").split("Examples:")[0], re.MULTILINE)


def make(goal, root):
    printed("make", "-C", ROOT, goal, f"BUILD={BUILD}", "-o", LIVEGRIND, "PREFIX=/usr", f"DESTDIR={root}")


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    make("install", root)
    yield root / "usr"
    make("uninstall", root)
    assert [path for path in root.rglob("*") if not path.is_dir()] == []


def test_the_version(usr):
    assert re.fullmatch(r"livegrind \d+\.\d+\.\d+\n", printed(usr / "bin/livegrind", "--version"))


def test_each_command_has_examples_and_a_page_with_every_option(usr):
    assert len(commands()) > 8
    for command in commands():
        help_text = printed(LIVEGRIND, command, "--help")
        assert re.search(r"^Examples?:\n  .*livegrind ", help_text, re.MULTILINE), command
        page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", usr / f"share/man/man1/livegrind-{command}.1"],
                              capture_output=True, text=True, check=True)
        assert page.stderr == ""
        words = set(page.stdout.split())
        assert set(re.findall(r"^  (?:-., |    )(--\S+)", help_text, re.MULTILINE)) <= words
        assert f"livegrind-{command} (1)" in (usr / "share/man/man1/livegrind.1").read_text()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(lab, usr, shell):
    target = lab.start_gated(lab.copy("steps"))
    lab.copy("symbols/overloads")
    profile = game(lab).path.name
    setup = {
        "bash": f". /usr/share/bash-completion/bash_completion; . {usr}/share/bash-completion/completions/livegrind",
        "zsh": f"fpath+={usr}/share/zsh/site-functions; autoload compinit; compinit -uD",
    }
    (lab.directory / "setup").write_text(f"PATH={usr}/bin:$PATH; {setup[shell]}; PS1='set> '\n")
    terminal = Tmux(lab, width=120)
    terminal.type({"bash": "bash --norc\n", "zsh": "zsh -f\n"}[shell] + ". ./setup\n")
    terminal.wait_for("^set>")
    for typed, rest in [
        ("reco", "rd"),
        ("record --no-ch", "ildren"),
        (f"report {profile} --view edg", "es"),
        (f"report {profile} -f ste", r"p\(float\)"),
        (f"-p {target.pid} -f libc.so.6:getpagesi", "ze"),
        ("list -b ./overloads -x shop::cart::la", "bel"),
        ("list -b ./overloads --function 'shop::ref", "use'"),
    ]:
        terminal.press("C-u")
        terminal.type(f"livegrind {typed}\t")
        terminal.wait_for(re.escape(f"> livegrind {typed}{rest}") + " *$")


def test_slow_work_shows_progress_that_is_erased(lab):
    path = game(lab).path
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript("BEGIN EXCLUSIVE; UPDATE run SET pid = 7")
    terminal = Tmux(lab)
    terminal.run(LIVEGRIND, "report", path.name, "--format", "csv")
    terminal.wait_for(r"^livegrind: reading game.lgdb \(\d s\)")
    database.close()
    terminal.wait_for("^function,", f"^{PROMPT}$", absent="reading")
