"""The kinds of value that an option takes. Each kind reads typed text, checks a value, and describes itself."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import Enum, auto
from numbers import Integral, Real
from typing import Protocol


class Values(Protocol):
    """A kind of value that an option takes."""

    @property
    def metavar(self) -> str:
        """Return what stands for the value in a command's help."""

    def parse(self, text: str) -> object:
        """Return the value that this text spells. Raises `ValueError`."""

    def holds(self, value: object) -> bool:
        """Return whether the value is allowed. `str()` of the kind completes "It must be ..."."""


class Paths(Enum):
    """The kinds of path. Whatever opens the path checks it, so these only tell the command line what to expect."""

    RECORDS = auto()
    """A file of records, which is read with the command's --map."""
    PAPERS = auto()
    """The same, or papers, or a folder of them."""
    FILE = auto()
    FOLDER = auto()
    NEW_FILE = auto()
    NEW_FOLDER = auto()


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`. An open end is excluded."""

    low: float
    high: float = math.inf
    whole: bool = False
    low_open: bool = False
    high_open: bool = False

    @property
    def metavar(self) -> str:
        if self.whole:
            return "N"
        return "SHARE" if self.high == 1 else "X"

    def parse(self, text: str) -> float:
        """Read a number, and a share also as a percentage."""
        if self.whole:
            return int(text)
        return float(text[:-1]) / 100 if text.endswith("%") and self.high == 1 else float(text)

    def holds(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, Integral if self.whole else Real):
            return False
        is_excluded = (self.low_open and value == self.low) or (self.high_open and value == self.high)
        is_finite = isinstance(value, Integral) or math.isfinite(value)
        return is_finite and not value < self.low and value <= self.high and not is_excluded

    def __str__(self) -> str:
        if self.low == -math.inf:
            return "a finite number"
        low = f"{'above' if self.low_open else 'at least'} {self.low:,}"
        high = f" and {'below' if self.high_open else 'at most'} {self.high:,}" if self.high < math.inf else ""
        hint = ". Write 25% as 0.25" if self.high == 1 else ""
        return f"a {'whole ' if self.whole else ''}number that is {low}{high}{hint}"


def count(low: int = 1, high: float = 10**9) -> Range:
    """Return the range of the whole numbers from `low` to `high`."""
    return Range(low, high, whole=True)


SHARE = Range(0, 1)
INNER_SHARE = Range(0, 1, low_open=True, high_open=True)
NOT_NEGATIVE = Range(0)
POSITIVE = Range(0, low_open=True)
SECONDS = Range(0, 86_400, low_open=True)
YEAR = Range(0, whole=True)


class Choice:
    """One of a fixed set of names."""

    def __init__(self, *names: str) -> None:
        self.names = names
        self.metavar = "|".join(names)

    def parse(self, text: str) -> str:
        return text.lower()

    def holds(self, value: object) -> bool:
        return isinstance(value, str) and value in self.names

    def __str__(self) -> str:
        return f"one of {', '.join(self.names)}"


@dataclass(frozen=True)
class OrAuto:
    """A number, or the word "auto", which stands for `auto`."""

    numbers: Range
    auto: str | None = "auto"
    metavar = "auto|X"

    def parse(self, text: str) -> float | str | None:
        return self.auto if text.lower() == "auto" else self.numbers.parse(text)

    def holds(self, value: object) -> bool:
        return value == self.auto or self.numbers.holds(value)

    def __str__(self) -> str:
        return f"auto, or {self.numbers}"


@dataclass(frozen=True)
class Numbers:
    """A list of numbers, each in its own range, as in 20:60."""

    ranges: tuple[Range, ...]
    metavar: str
    example: str
    any_length: bool = False
    """Whether the one range holds for any number of them."""
    last: float | None = None
    """What the last number is if it is not typed."""

    def parse(self, text: str) -> list[float]:
        parts = re.split(r"\s*[,/:;]\s*|\s+", text.strip())
        if self.last is not None and len(parts) == len(self.ranges) - 1:
            parts.append(str(self.last))
        pairs = zip(self._ranges(len(parts)), parts, strict=True)
        return [allowed.parse(part if allowed.high == 1 else part.removesuffix("%")) for allowed, part in pairs]

    def _ranges(self, length: int) -> tuple[Range, ...]:
        return self.ranges * length if self.any_length else self.ranges

    def holds(self, value: object) -> bool:
        numbers = value if isinstance(value, list | tuple) else [value]
        ranges = self._ranges(len(numbers))
        return len(numbers) == len(ranges) and all(map(Range.holds, ranges, numbers))

    def __str__(self) -> str:
        return f"numbers in the form {self.metavar}, such as {self.example}"


@dataclass(frozen=True)
class Pairs:
    """A dict, of which the command line gives one pair at a time. Its values are text, or else numbers in a range."""

    metavar: str
    numbers: Range | None = None

    def parse(self, text: str) -> dict[str, object]:
        # A judge's name may contain "=", and so may a column's.
        key, _, value = (part.strip() for part in (text.rpartition("=") if self.numbers else text.partition("=")))
        if not key or not value:
            raise ValueError(text)
        return {key: self.numbers.parse(value) if self.numbers else value}

    def holds(self, value: object) -> bool:
        return isinstance(value, Mapping) and (not self.numbers or all(map(self.numbers.holds, value.values())))

    def __str__(self) -> str:
        return f"pairs in the form {self.metavar}" + (f", each with {self.numbers}" if self.numbers else "")


class Day:
    """A date in one of the common forms, or "today" or "yesterday"."""

    metavar = "DATE"
    _FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")

    def parse(self, text: str) -> date:
        if (days_ago := {"today": 0, "yesterday": 1}.get(text.strip().lower())) is not None:
            return datetime.now(UTC).date() - timedelta(days_ago)
        for form in self._FORMS:
            with suppress(ValueError):
                return datetime.strptime(text.strip(), form).date()
        raise ValueError(text)

    def holds(self, value: object) -> bool:
        return isinstance(value, date)

    def __str__(self) -> str:
        return "a date, such as 2026-12-24"
