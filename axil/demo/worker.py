"""The demo's worker process, and the function that starts and kills it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import axil
from axil.demo.shop import Checkout, Ledger

LEASE = 1.0


def url_in(folder: Path) -> str:
    return f"sqlite:///{quote(str(folder / 'axil.db'))}"


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[int]:
    """Start a worker and give its process id. Leaving the block kills it, with no warning."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "axil.demo.worker", folder),
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the parent, which cleans up.
    )
    try:
        if process.stdout is None or not await process.stdout.readline():
            raise axil.AxilError("The demo's worker did not start. Its error is above.")
        yield process.pid
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


def _serve(folder: Path) -> None:
    with axil.connect(url_in(folder), services=[Checkout(Ledger(folder))], lease=LEASE, drain=0):
        print("ready", flush=True)
        sys.stdin.read()  # It ends with the parent, however that dies, so no worker is left over.


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
