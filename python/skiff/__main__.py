"""The `skiff` command, which is a program of its own beside this file."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("skiff"), ["skiff", *sys.argv[1:]])


if __name__ == "__main__":
    main()
