"""Run independent tasks on the local cores or on a Dask cluster, and show their progress."""

import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import Empty, SimpleQueue
from typing import Any, Self

from dask.system import CPU_COUNT
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from observerzoo.errors import InputError

type Outcomes = Generator[tuple[int, Any]]

_MOST_JOBS = 20
_QUIET_SECONDS = 30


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
            redirect_stdout=False,
        )
        self._live = progress and sys.stderr.isatty()
        self._stack, self._closed, self._spoke = ExitStack(), False, time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            if self.scheduler:
                from observerzoo.parallel.cluster import Cluster

                self._pool: Any = stack.enter_context(closing(Cluster(self.scheduler)))
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", "Sending large graph")
                threads = self._pool.threads
                self.say(f"Connected to {self.scheduler}; worker threads so far: {threads}.")
                # More workers may be waiting in a queue.
                self.count = max(threads, _MOST_JOBS)
            else:
                self._pool = ThreadPoolExecutor(self.count)
                stack.callback(self._pool.shutdown, wait=False, cancel_futures=True)
            if self._live:
                stack.enter_context(self._bars)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stack.close()

    def say(self, text: str) -> None:
        self._spoke = time.monotonic()
        if self._showing and not self._closed:
            self._console.print(text)

    def map(self, label: str, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """`function` over the arguments, in order. May be called from several threads at once."""
        results = {}
        with closing(self.outcomes(label, function, *arguments)) as outcomes:
            for index, outcome in outcomes:
                if isinstance(outcome, Exception):
                    raise outcome
                results[index] = outcome
        return [results[index] for index in range(len(results))]

    def outcomes(
        self, label: str, function: Callable[..., Any], *arguments: Iterable[Any]
    ) -> Outcomes:
        """Each task's position and its result or exception, as it finishes."""
        finished: SimpleQueue[int] = SimpleQueue()
        futures: dict[int, Any] = {}
        rows = list(zip(*arguments, strict=False))
        bar = self._bars.add_task(label, total=len(rows))
        try:
            for index, row in enumerate(rows):
                futures[index] = self._pool.submit(function, *row)
                futures[index].add_done_callback(lambda _, index=index: finished.put(index))
            while futures:
                if self._closed:
                    raise CancelledError
                self._remind()
                try:
                    index = finished.get(timeout=0.5)
                except Empty:
                    continue
                self._bars.advance(bar)
                yield index, self._outcome(futures.pop(index))
        finally:
            self._bars.remove_task(bar)
            for future in () if self._closed else futures.values():
                future.cancel()

    def _outcome(self, future: Any) -> Any:
        try:
            return future.result()
        except Exception as error:
            if self.scheduler and future.is_cancelled:
                raise ConnectionError(
                    f"The scheduler at {self.scheduler} stopped. "
                    "Run the same command again to do what is left."
                ) from error
            return error

    def _remind(self) -> None:
        """Without a terminal there are no bars, so a long silence is broken by one line."""
        if not self._live and time.monotonic() > self._spoke + _QUIET_SECONDS:
            steps = [f"{t.description} {t.completed:.0f}/{t.total:.0f}" for t in self._bars.tasks]
            more = f"; and {len(steps) - 3} more" * (len(steps) > 3)
            self.say(f"... {'; '.join(steps[:3])}{more}")

    def each(
        self, job: Callable[[Any], Any], items: Iterable[Any], most: int = _MOST_JOBS
    ) -> list[Any]:
        """Run jobs that themselves call `map`, enough at once to keep every worker busy.

        A job that fails gives its exception in place of a result, and the others go on.
        """
        drivers = ThreadPoolExecutor(min(self.count + 1, most))
        try:
            futures: list[Future[Any]] = [drivers.submit(job, item) for item in items]
            outcomes = [future.exception() or future.result() for future in futures]
        finally:
            drivers.shutdown(wait=False, cancel_futures=True)
        if any(isinstance(outcome, KeyboardInterrupt) for outcome in outcomes):
            raise KeyboardInterrupt
        return outcomes


class Serial(Workers):
    """For work that is already inside a task."""

    def __init__(self) -> None:
        super().__init__(cores=1, progress=False)

    def map(self, label: str, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        return list(map(function, *arguments, strict=False))
