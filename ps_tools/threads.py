"""Work done in threads a little ahead of its use, in order and with bounded memory."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int, window: int = 0) -> Iterator[Result]:
    """Like `map`, up to `window` items early. A result is not held back by an input that is slow to bring the next."""
    pending: queue.Queue[Future[Result] | BaseException | None] = queue.Queue(max(window, 2 * threads))
    pool = ThreadPoolExecutor(threads)

    def feed() -> None:
        try:
            for item in items:
                pending.put(pool.submit(work, item))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (result := pending.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()
    finally:
        pool.shutdown(cancel_futures=True)
        with suppress(queue.Empty):
            while True:
                pending.get_nowait()
