"""Runs a script or a module, unchanged, with skiff as its `paddle.inference`."""

import argparse
import importlib.machinery
import runpy
import sys
from pathlib import Path
from types import ModuleType

from skiff.paddle_compat import PRECISIONS, install


def run_script(path: str) -> None:
    """Unlike with `runpy`, it stays `__main__` for the threads that outlast its body."""
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m skiff.paddle_compat", description=__doc__)
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGUMENT...]")
    args = parser.parse_args()
    if not args.command:
        parser.error("give a script to run")
    script = args.command[0]
    if not args.is_module:
        if not Path(script).is_file():
            parser.error(f"{script} is not a file")
        sys.path[0] = str(Path(script).resolve().parent)
    install(args.precision)
    sys.argv = args.command
    if args.is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        run_script(script)


if __name__ == "__main__":
    main()
