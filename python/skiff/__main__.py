"""The `skiff` command, which is a program of its own beside this file.

That program never uses the network, so the models that must be downloaded are fetched here.
"""

import os
import re
import signal
import sys
from pathlib import Path

from skiff import hub
from skiff.errors import Error, FileError

# It may follow --det=, NAME= or ocr:, or a comma in a list of models.
_HUB_MODEL = re.compile(rf"(?:^|(?<=[=,])|(?<=ocr:)){hub.PREFIX}[^,]+")


def with_default_models(words: list[str]) -> list[str]:
    """Adds them to `skiff ocr` if it names no model."""
    flags = {word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")}
    if words[:1] != ["ocr"] or flags & {"det", "rec", "cls", "h", "help", "version"}:
        return words
    pictures = [word for word in words[1:] if not word.startswith("-")]
    if not pictures:
        return words
    if not any(map(os.path.exists, pictures)):
        raise FileError(f"{pictures[0]}: no such file or folder")  # before a long download
    return ["ocr", f"--det={hub.DEFAULT_DET}", f"--rec={hub.DEFAULT_REC}", *words[1:]]


def with_folder(word: str) -> str:
    if os.path.exists(word):  # noqa: PTH110
        return word
    return _HUB_MODEL.sub(lambda model: str(hub.resolve(model[0])), word)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        words = [with_folder(word) for word in with_default_models(sys.argv[1:])]
    except Error as error:
        sys.exit(f"skiff: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("skiff"), ["skiff", *words])


if __name__ == "__main__":
    main()
