"""Per-paper work on a stream of records: in worker processes, on a cluster or, if it is cheap, in this process."""

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

from ps_tools.options.shared import DEFAULT_TIMEOUT
from ps_tools.parallel.cluster import Cluster
from ps_tools.parallel.threads import prefetch
from ps_tools.parallel.workers import Work, Worker
from ps_tools.records.fields import Record, attempt, has_failed

# Results waiting behind a slow paper, for each worker. This bounds memory.
_RESULTS_PER_WORKER = 8
# Starting the workers takes about as long as this many abstracts do.
_RECORDS_BEFORE_BATCHES = 400
_BATCH_RECORDS = 50
# Full texts fill a batch sooner than abstracts, so that the waiting batches take little memory.
_BATCH_CHARACTERS = 200_000

BatchWork = Callable[[Iterable[Record]], Iterable[Record]]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_records(
    work: Work,
    records: Iterable[Record],
    stage: str,
    *,
    jobs: int | None = None,
    timeout: float | None = None,
    isolate: Callable[[Record], bool] = lambda _: True,
    cluster: str | None = None,
) -> Iterator[Record]:
    """Apply a picklable function to each record, in order. Failed records pass through untouched.

    Workers start only when there is work for them. Records for which `isolate` is false are too
    cheap to be worth the trip, and are handled in this process. With the address of a Dask `cluster`, the workers are there.
    """

    def inline_call(record: Record) -> Callable[[], Record] | None:
        return partial(attempt, work, stage, record) if has_failed(record) or not isolate(record) else None

    with closing(Cluster(cluster) if cluster else _Pool(jobs or usable_cores())) as pool:
        jobs = jobs or pool.jobs
        in_worker = partial(pool.run, work, timeout=timeout or DEFAULT_TIMEOUT)
        yield from prefetch(partial(attempt, in_worker, stage), records, jobs, jobs * _RESULTS_PER_WORKER, inline_call)


def map_batches(work: BatchWork, records: Iterable[Record], stage: str, *, jobs: int | None = None) -> Iterator[Record]:
    """Apply a picklable function that is quick for each record to a stream, in order.

    A short stream is done here, a record at a time. The rest of a long one goes to the workers in batches.
    """
    records = iter(records)
    yield from work(records if (jobs or usable_cores()) == 1 else islice(records, _RECORDS_BEFORE_BATCHES))
    batches = ({"records": batch} for batch in iter(partial(_next_batch, records), []))
    for batch in map_records(partial(_on_batch, work), batches, stage, jobs=jobs):
        yield from work(batch["records"]) if has_failed(batch) else batch["records"]


def _next_batch(records: Iterator[Record]) -> list[Record]:
    batch, characters = [], 0
    for record in islice(records, _BATCH_RECORDS):
        batch.append(record)
        if (characters := characters + len(str(record.get("text") or ""))) >= _BATCH_CHARACTERS:
            break
    return batch


def _on_batch(work: BatchWork, batch: Record) -> Record:
    return {"records": list(work(batch["records"]))}


class _Pool:
    """Worker processes on this machine. Each paper goes to an idle one."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._workers = [Worker.take() for _ in range(jobs)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)

    def run(self, work: Work, record: Record, timeout: float) -> Record:
        worker = self._idle.get()
        try:
            return worker.run(work, record, timeout)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.retire()
