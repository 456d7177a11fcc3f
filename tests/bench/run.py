"""Usage: run.py [NAME...]   runs each bench_NAME.py here, or all of them.

A benchmark is a module with a docstring for its title, and `run(lab)`, which prints its figures."""

import importlib
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "support"), str(HERE.parent / "live")]

import harness  # found through the line above


def main(names):
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark is named {', '.join(unknown)}; there are: {', '.join(known)}")
    harness.TIMEOUT_SECONDS = 600
    for name in names or known:
        module = importlib.import_module(f"bench_{name}")
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory() as directory, harness.Lab(Path(directory)) as lab:
            module.run(lab)


main(sys.argv[1:])
