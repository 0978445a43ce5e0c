"""Starts the `skiff` command, which is a program of its own in the package `skiff`.

That program never uses the network, so the models that must be downloaded are fetched here. This is
a package apart, because importing `skiff` and NumPy takes ten times as long as the program's start.
"""

# pathlib is slow to import too.
# ruff: noqa: PTH110, PTH118, PTH120

import os
import signal
import sys


def with_default_models(words: list[str]) -> list[str]:
    """Adds them to `skiff ocr` if it names no model."""
    flags = {word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")}
    pictures = [word for word in words[1:] if not word.startswith("-")]
    if words[:1] != ["ocr"] or not pictures or flags & {"det", "rec", "cls", "h", "help"}:
        return words
    if not any(map(os.path.exists, pictures)):
        sys.exit(f"skiff: {pictures[0]}: no such file or folder")  # before a long download
    from skiff import hub

    return ["ocr", f"--det={hub.DEFAULT_DET}", f"--rec={hub.DEFAULT_REC}", *words[1:]]


def with_folders(word: str) -> str:
    """A model may follow --det=, NAME= or ocr:, or a comma in a list of models."""
    if "hf:" not in word or os.path.exists(word):
        return word
    import re

    from skiff import Error, hub

    try:
        return re.sub(r"(?:^|(?<=[=,])|(?<=ocr:))hf:[^,]+", lambda m: str(hub.resolve(m[0])), word)
    except Error as error:
        sys.exit(f"skiff: {error}")


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        words = [with_folders(word) for word in with_default_models(sys.argv[1:])]
    except KeyboardInterrupt:
        sys.exit(130)
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    packages = os.path.dirname(os.path.dirname(__file__))
    os.execv(os.path.join(packages, "skiff", "skiff"), ["skiff", *words])
