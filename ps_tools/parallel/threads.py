"""An ordered map in threads, which works a bounded number of items ahead of its consumer."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_input_may_stall = threading.Event()


@contextmanager
def reading_in_threads() -> Iterator[None]:
    """Read input in a background thread within this block, so that results go out while a pipe is silent.

    Otherwise input is iterated in the caller's thread, as a generator over a database needs.
    """
    _input_may_stall.set()
    try:
        yield
    finally:
        _input_may_stall.clear()


def prefetch(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    window: int = 0,
    inline: Callable[[Item], Callable[[], Result] | None] | None = None,
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, computed in threads up to `window` items early.

    For an item that needs no thread, `inline` returns what to call instead.
    """
    pool = ThreadPoolExecutor(threads)
    started = ((inline and inline(item)) or pool.submit(work, item) for item in items)
    buffered = _buffer_in_thread if _input_may_stall.is_set() else _buffer_in_caller
    try:
        with closing(buffered(started, max(window, 2 * threads))) as waiting:
            for task in waiting:
                yield task.result() if isinstance(task, Future) else task()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _buffer_in_caller(started: Iterable[Item], window: int) -> Generator[Item]:
    """Yield the tasks in order, starting up to `window` of them early from the caller's thread."""
    waiting: deque[Item] = deque()
    try:
        for task in started:
            waiting.append(task)
            if len(waiting) >= window or not isinstance(first := waiting[0], Future) or first.done():
                yield waiting.popleft()
    except Exception:
        yield from waiting  # these came before the fault in the input
        raise
    yield from waiting


def _buffer_in_thread(started: Iterable[Item], window: int) -> Generator[Item]:
    """Yield the tasks in order, while a background thread starts up to `window` more."""
    waiting: queue.Queue[Item | BaseException | None] = queue.Queue(window)
    stopped = threading.Event()

    def feed() -> None:
        try:
            for task in started:
                waiting.put(task)
                if stopped.is_set():
                    return
            waiting.put(None)
        except BaseException as error:
            waiting.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (task := waiting.get()) is not None:
            if isinstance(task, BaseException):
                raise task
            yield task
    finally:
        stopped.set()
        with suppress(queue.Empty):
            while True:
                waiting.get_nowait()
