"""Spreads batches over simulators, and hands their tallies back in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from pyexport.checks.plan import Batch
from pyexport.checks.tally import Tally
from pyexport.checks.worker import Job, Worker
from pyexport.errors import ToolError

Work = TypeVar("Work")


def _in_order(
    work: Iterable[Work], submit: Callable[[Work], Future[Tally]], window: int
) -> Iterator[tuple[Work, Tally]]:
    """Keeps at most ``window`` pieces of work alive, so memory does not grow with the run."""
    flying: deque[tuple[Work, Future[Tally]]] = deque()
    try:
        for piece in work:
            flying.append((piece, submit(piece)))
            if len(flying) >= window:
                yield flying[0][0], flying[0][1].result()
                flying.popleft()
        while flying:
            yield flying[0][0], flying[0][1].result()
            flying.popleft()
    finally:
        for _, future in flying:
            future.cancel()


def run_locally(job: Job, batches: Iterable[Batch], jobs: int) -> Iterator[tuple[Batch, Tally]]:
    """Each thread feeds its own simulator process. Closing the iterator ends them all."""
    launch = job.prepare()
    mine = threading.local()
    workers: list[Worker] = []
    starting, stopped = threading.Lock(), threading.Event()

    def check(batch: Batch) -> Tally:
        if not hasattr(mine, "worker"):
            with starting:
                if stopped.is_set():
                    raise ToolError("the run was stopped")
                mine.worker = Worker(job, launch)
                workers.append(mine.worker)
        tally: Tally = mine.worker.check(batch)
        return tally

    with ExitStack() as cleanup, ThreadPoolExecutor(jobs) as pool:
        try:
            yield from _in_order(batches, lambda batch: pool.submit(check, batch), window=3 * jobs)
        finally:
            # Killing the simulators first wakes any thread that is waiting for one.
            with starting:
                stopped.set()
            for worker in workers:
                worker.simulation.kill()
                cleanup.callback(worker.simulation.close)
