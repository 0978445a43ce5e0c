"""Runs a check in a process of its own, since Paddle crashes on some programs."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable

from tensors import Mismatch


def isolated(check: Callable[[], float]) -> float:
    """What `check` returns. Any failure of it becomes a `Mismatch`."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def report() -> None:
        try:
            results.put(check())
        except Mismatch as mismatch:
            results.put(str(mismatch)[:8000])  # which a pipe holds without a reader
        except Exception as error:  # Paddle raises many kinds
            results.put(f"{type(error).__name__}: {str(error).strip()[-600:]}")

    process = context.Process(target=report)
    process.start()
    process.join()
    result = f"Paddle crashed with status {process.exitcode}" if results.empty() else results.get()
    if isinstance(result, str):
        raise Mismatch(result)
    return float(result)
