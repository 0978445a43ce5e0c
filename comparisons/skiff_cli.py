"""Runs skiff as a user does, through its command line."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tensors import Mismatch, Tensor


def feed_words(feeds: Mapping[str, Tensor], folder: Path) -> list[str]:
    """Saves the feeds in `folder`, and returns the arguments that give them to a command."""
    words = []
    for position, (feed, tensor) in enumerate(feeds.items()):
        np.save(folder / f"in{position}.npy", tensor.array)
        words.append(f"{feed}={folder}/in{position}.npy")
        if tensor.lod:
            levels = "/".join(",".join(map(str, level)) for level in tensor.lod)
            words.append(f"{feed}:lod={levels}")
    return words


@dataclass
class Skiff:
    binary: Path

    def call(self, *arguments: object, quiet: bool = True) -> str:
        """Its standard output. If `quiet`, a warning counts as a refusal."""
        command = [str(word) for word in (self.binary, *arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0 or (quiet and done.stderr):
            raise Mismatch(f"skiff ended with {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def run(
        self,
        model: Path,
        feeds: Mapping[str, Tensor],
        fetches: Sequence[str] = (),
        reference: bool = False,
        flags: Sequence[str] = (),
    ) -> list[Tensor]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            words = ["--json", f"--out={folder}", "--threads=1", *flags, *feed_words(feeds, folder)]
            if fetches:
                words.append("--fetch=" + ",".join(fetches))
            if reference:
                words.append("--reference")
            outputs = json.loads(self.call("run", model, *words))["outputs"]
            return [Tensor(np.load(folder / out["file"]), out["lod"]) for out in outputs]
