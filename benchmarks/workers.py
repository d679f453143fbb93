"""Worker processes that a benchmark kills and starts again, and the runs that they leave."""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import axil

NO_CONNECTION = 75
"""A worker's exit status when a server was down as it started."""


def spawn(function: Callable[..., None], *arguments: object) -> "subprocess.Popen[bytes]":
    """Call a module's function in a new process. It gets each argument as a string."""
    module = function.__module__
    if module == "__main__":
        module = sys.modules[module].__spec__.name
    code = f"import sys; from {module} import {function.__name__} as main; main(*sys.argv[1:])"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parent.parent)


class Workers:
    def __init__(self, count: int, function: Callable[..., None], *arguments: object) -> None:
        self._count, self._call = count, (function, *arguments)
        self.processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self.processes = [spawn(*self._call) for _ in range(self._count)]
        return self

    def __exit__(self, *error: object) -> None:
        for worker in self.processes:
            worker.kill()
            worker.wait()

    def revive(self) -> None:
        """Replace those that were killed."""
        for n, worker in enumerate(self.processes):
            if worker.poll() not in (None, -signal.SIGKILL, NO_CONNECTION):
                raise RuntimeError(f"A worker ended by itself, with status {worker.returncode}.")
            if worker.returncode is not None:
                self.processes[n] = spawn(*self._call)


async def all_runs(runtime: axil.Runtime, **filters: Any) -> list[axil.Run]:
    found: list[axil.Run] = []
    while page := await runtime.runs(**filters, after=found[-1] if found else None):
        found += page
    return found
