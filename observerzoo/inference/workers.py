"""Run independent tasks on the local cores or on a Dask cluster, and show their progress."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import cache
from typing import Any, Self

from dask.system import CPU_COUNT
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from observerzoo.errors import InputError


class Workers:
    """A context in which `map` runs tasks. Results never depend on where they run.

    The kernels release the GIL, so the local workers are threads and need no starting.
    """

    def __init__(
        self, scheduler: str | None = None, cores: int | None = None, progress: bool = True
    ) -> None:
        if cores is not None and cores < 1:
            raise InputError(f"cores is {cores}, but must be at least 1.")
        self.scheduler, self.count, self._showing = scheduler, cores or CPU_COUNT, progress
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
        )
        self._live = progress and sys.stderr.isatty()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(threadpool_limits(1))
        self._executor: Executor
        if self.scheduler:
            from distributed import Client

            try:
                client = Client(self.scheduler, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {self.scheduler}. Start one, or leave out "
                    "--scheduler to use this machine's cores."
                ) from error
            self._executor = self._stack.enter_context(client).get_executor(pure=False)
            self.count = max(sum(client.nthreads().values()), self.count)
        else:
            self._executor = ThreadPoolExecutor(self.count)
            self._stack.callback(self._executor.shutdown, wait=False, cancel_futures=True)
        if self._live:
            self._stack.enter_context(self._bars)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def say(self, text: str) -> None:
        if self._showing:
            self._console.print(text)

    def map(self, label: str, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """`function` over the arguments, in order. May be called from several threads at once."""
        task = _on_worker if self.scheduler else _call
        futures = [self._executor.submit(task, function, *row) for row in zip(*arguments)]  # noqa: B905
        bar = self._bars.add_task(label, total=len(futures))
        if not self._live and futures:
            self.say(f"{label} ...")
        try:
            for future in as_completed(futures):
                future.result()
                self._bars.advance(bar)
        finally:
            self._bars.remove_task(bar)
            for future in futures:
                future.cancel()
        return [future.result() for future in futures]

    def each(self, job: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Run jobs that themselves call `map`, enough at once to keep every worker busy.

        A job that fails gives its exception in place of a result, and the others go on.
        """
        drivers = ThreadPoolExecutor(min(self.count + 1, 20))
        try:
            futures = [drivers.submit(job, item) for item in items]
            return [future.exception() or future.result() for future in futures]
        finally:
            drivers.shutdown(wait=False, cancel_futures=True)


class Serial(Workers):
    """For work that is already inside a task."""

    def __init__(self) -> None:
        super().__init__(cores=1, progress=False)

    def map(self, label: str, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        return list(map(function, *arguments))


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    _one_thread()
    return function(*arguments)


@cache
def _one_thread() -> None:
    """Threaded linear algebra would fight the other tasks, and round differently."""
    threadpool_limits(1)
