"""Send tasks to a Dask cluster whose workers share no disk with this process.

Most of a task's bytes are bulky objects that earlier tasks had too. Each of those is sent once, as
a task of its own, and then stays on the cluster for as long as it lives here. Unlike scattered
data, a task is made again if its worker is lost.
"""

import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from io import BytesIO
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
from distributed import Client
from threadpoolctl import threadpool_limits

from observerzoo.errors import InputError
from observerzoo.parallel.bulky import Bulky

_CONNECTING_SECONDS = 10
_LARGE_BYTES = 200_000


@dataclass(frozen=True)
class Task:
    """Behaves as a future. Its result may refer to the `bulky` that were sent with it."""

    future: Any
    bulky: list[Bulky]

    def add_done_callback(self, callback: Callable[[Any], None]) -> None:
        self.future.add_done_callback(callback)

    def cancel(self) -> None:
        self.future.cancel()

    @property
    def is_cancelled(self) -> bool:
        """Not so a "lost" result, which the scheduler is making again."""
        return self.future.cancelled()

    def result(self) -> Any:
        return _Unpacker(self.future.result(), self.bulky).load()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one, or leave out "
                "--scheduler to use this machine's cores."
            ) from error
        self._sent, self._lock = WeakKeyDictionary[Bulky, Any](), threading.Lock()

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        # As bytes, the arguments are safe from Dask's search of them for keys and nested tasks.
        task = pack((function, arguments), bulky := list[Bulky]())
        with self._lock:
            new = [item for item in bulky if item not in self._sent]
            sent = self._client.map(bytes, list(map(pickle.dumps, new)), pure=False, priority=1)
            self._sent.update(zip(new, sent, strict=True))
            held = [self._sent[item] for item in bulky]
        return Task(self._client.submit(_on_worker, _version(), task, *held, pure=False), bulky)


def pack(content: Any, bulky: list[Bulky], extend: bool = True) -> bytes:
    """Pickle, with each of `bulky` as its place there. With `extend`, large ones join them."""
    _Packer(file := BytesIO(), bulky, extend).dump(content)
    return file.getvalue()


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: BytesIO, bulky: list[Bulky], extend: bool) -> None:
        super().__init__(file)
        self.bulky, self.extend = bulky, extend

    def persistent_id(self, item: Any) -> int | None:
        if not isinstance(item, Bulky) or item.nbytes < _LARGE_BYTES:
            return None
        if self.extend and item not in self.bulky:
            self.bulky.append(item)
        return self.bulky.index(item) if item in self.bulky else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, bulky: list[Bulky]) -> None:
        super().__init__(BytesIO(packed))
        self.bulky = bulky

    def persistent_load(self, place: int) -> Bulky:
        return self.bulky[place]


@cache
def _version() -> str:
    return version("observerzoo")


def _on_worker(expected: str, task: bytes, *held: bytes) -> bytes:
    if _version() != expected:
        raise InputError(
            f"A worker has observerzoo {_version()}, and this machine {expected}. "
            "Install the same version on both."
        )
    bulky = list(map(pickle.loads, held))
    function, arguments = _Unpacker(task, bulky).load()
    # After loading, which imports the libraries that have threads to limit.
    _one_thread(function.__module__)
    return pack(function(*arguments), bulky, extend=False)


@cache
def _one_thread(module: str) -> None:
    """Threaded linear algebra would fight the other tasks, and round differently."""
    threadpool_limits(1)
