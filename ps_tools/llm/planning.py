"""Plan the paid work on a stream of papers, and then estimate it or send it.

A command's work takes an `Ask`, and returns None while it lacks an answer. With `plan`, answers come from the log, and
each missing one is counted for the estimate. With `send`, the missing ones are bought.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from ps_tools.errors import PaperError
from ps_tools.llm.questions import Answer
from ps_tools.parallel.threads import prefetch
from ps_tools.records.fields import Record, fail, has_failed
from ps_tools.records.spool import Spool

Request_contra = TypeVar("Request_contra", contravariant=True)
Results = Iterable[tuple[Record, Record | None]]
"""Each record with its result, or with None if that waits for an answer."""


class Worker(Protocol[Request_contra]):
    """Something that answers requests: a chat model's `Session`, or an `Agent`."""

    at_once: int
    dry_run: bool

    def plan(self, request: Request_contra, /) -> Answer | None: ...
    def ask(self, request: Request_contra, /) -> Answer: ...


class Ask(Protocol):
    """A way to put a request to a worker: `plan` or `send`."""

    def __call__(self, worker: Worker[Request_contra], request: Request_contra) -> Answer | None: ...


def plan(worker: Worker[Request_contra], request: Request_contra) -> Answer | None:
    return worker.plan(request)


def send(worker: Worker[Request_contra], request: Request_contra) -> Answer:
    return worker.ask(request)


def finished(ask: Ask, results: Results) -> Iterator[Record]:
    """Yield the results that wait for no answer."""
    return (result for _, result in results if result is not None)


def ask_about(
    worker: Worker[Any],
    work: Callable[[Ask, Record], Record | None],
    records: Iterable[Record],
    stage: str,
    stale: Iterable[str] | None,
    then: Callable[[Ask, Results], Iterator[Record]] = finished,
) -> Iterator[Record]:
    """Plan `work` on all records, and then send what the log lacks. A dry run yields only the records that fail.

    `stale` names the fields that a failure clears: with None, the score. `then` takes the results in order, for
    questions that depend on an earlier record's answers.
    """
    planned = Spool()

    def attempt(ask: Ask, record: Record) -> Record | None:
        try:
            return record if has_failed(record) else work(ask, record)
        except PaperError as error:
            return fail(record, stage, error, stale)

    def plan_one(record: Record) -> tuple[Record, Record | None]:
        result = attempt(plan, record)
        # A record that fails in one step may still have an earlier step to buy.
        is_done = result is not None and not has_failed(result)
        planned.append({"record": result if is_done else record, "is_done": is_done})
        return record, result

    def send_one(entry: Record) -> tuple[Record, Record | None]:
        return entry["record"], entry["record"] if entry["is_done"] else attempt(send, entry["record"])

    failures = filter(has_failed, then(plan, map(plan_one, records)))
    if worker.dry_run:
        yield from failures
    else:
        deque(failures, maxlen=0)
        yield from then(send, prefetch(send_one, planned, worker.at_once))
