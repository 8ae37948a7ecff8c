"""A real Dask scheduler and single-core workers on 127.0.0.1, each with a cache of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def cluster(folder: Path, count: int) -> Iterator[tuple[Client, list[subprocess.Popen[bytes]]]]:
    """A connected client, and the workers' processes. Their logs and caches are in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:

        def start(name: str, *arguments: str) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
                cwd=folder,
                env=os.environ | {"OBSERVERZOO_CACHE": str(folder / name)},
                stderr=stack.enter_context((folder / f"{name}.log").open("w")),
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            if scheduler.poll() is not None:
                raise RuntimeError((folder / "scheduler.log").read_text())
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        options = ("--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        workers = [start(f"worker{i}", "worker", address, *options) for i in range(count)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(count, timeout=300)
        yield client, workers
