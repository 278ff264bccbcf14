"""Questions about a stream of papers: several at a time, in order, and under one cap."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from ps_tools.llm.agent import Agent
from ps_tools.llm.session import Session
from ps_tools.parallel.threads import ahead
from ps_tools.records.fields import Record, attempt
from ps_tools.records.spool import Spool

Item = TypeVar("Item")
Result = TypeVar("Result")


def rehearsed(
    sessions: Sequence[Session | Agent],
    work: Callable[[Item], Result],
    items: Iterable[Item],
    then: Callable[[Iterator[Result]], Iterator[Result]] = iter,
) -> Iterator[Result]:
    """Apply `work`, which asks the sessions' questions, once to count them and once for real. `items` are read twice.

    `then` takes the results in order, for questions that depend on an earlier item's answers.
    """
    priced = [session for session in sessions if isinstance(session, Session)]
    if priced and not priced[0].is_dry:
        with ExitStack() as stack:
            for session in priced:
                stack.enter_context(session.rehearsal())
            deque(then(map(work, items)), maxlen=0)
    return then(ahead(work, items, sessions[0].at_once))


def ask_about(
    sessions: Sequence[Session | Agent],
    work: Callable[[Record], Record],
    records: Iterable[Record],
    stage: str,
    stale: Iterable[str] | None,
    then: Callable[[Iterator[Record]], Iterator[Record]] = iter,
) -> Iterator[Record]:
    """For each record that has not failed. `stale` names the fields that a failure clears: with None, the score."""
    yield from rehearsed(sessions, partial(attempt, work, stage, stale=stale), Spool(records), then)
