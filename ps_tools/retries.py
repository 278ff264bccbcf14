"""Retries, with exponential backoff, of requests that fail temporarily."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import TypeVar

from ps_tools.errors import PsError
from ps_tools.progress import log, step
from ps_tools.records.fields import parse_number

Result = TypeVar("Result")

FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 120.0
ANNOUNCED_SECONDS = 5
_SECONDS_BETWEEN_MESSAGES = 600


class TransientError(Exception):
    """A temporary failure. `pause` is the seconds that the service wants before the next request."""

    def __init__(self, problem: str, pause: float = 0, status: int | None = None) -> None:
        super().__init__(problem)
        self.pause, self.status = pause, status


class GaveUpError(PsError):
    """The last retry has failed too. `fault` is its failure."""

    code = "gave_up"

    def __init__(self, fault: TransientError, tries: int) -> None:
        self.fault, self.problem = fault, f"{fault}, {tries} times in a row"
        super().__init__(f"{self.problem}. Run the same command later: it resumes.")


def retry(
    request: Callable[[], Result],
    retries: int = 8,
    sleep: Callable[[float, TransientError], None] = lambda seconds, fault: wait(seconds, str(fault)),
) -> Result:
    """Repeat a request that raises `TransientError`. Each wait doubles the last, and adds the service's pause."""
    failures = 0
    while True:
        try:
            return request()
        except TransientError as fault:
            if (failures := failures + 1) > retries:
                raise GaveUpError(fault, failures) from None
            sleep(min(FIRST_WAIT * 2 ** (failures - 1), _LONGEST_BACKOFF) + fault.pause, fault)


def wait(seconds: float, reason: str = "") -> None:
    """Sleep. Count a long wait down, and log its `reason` every ten minutes."""
    end = time.monotonic() + seconds
    announced = math.inf
    while (left := end - time.monotonic()) > 0:
        if reason and seconds > ANNOUNCED_SECONDS:
            if announced - left >= _SECONDS_BETWEEN_MESSAGES:
                announced = left
                log.info("%s: going on in %s", reason, timedelta(seconds=round(left)))
            step("Waiting", round(seconds - left) + 1, round(seconds))
        time.sleep(min(left, 1))
    if announced < math.inf:
        step("Waiting", 1, 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Read the seconds to wait from `Retry-After`, as a number or a date, or from OpenReview's `ratelimit-reset`."""
    for name in ("ratelimit-reset", "Retry-After"):
        if (seconds := parse_number(headers.get(name))) is not None:
            return max(seconds, 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time(), 0)
    return None
