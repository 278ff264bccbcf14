"""Paper ids: their normal form, and how those of two files are matched."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ps_tools.errors import PsError
from ps_tools.records.text import composed

_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0)?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


def id_text(number: object) -> str:
    """Return a number as an id, so that 17 and 17.0 are both "17"."""
    return str(number).removesuffix(".0")


def normal_id(typed: str | float) -> str:
    """Return an id as text, with no spaces around it and its accents composed."""
    return composed(typed.translate(_INVISIBLE).strip()) if isinstance(typed, str) else id_text(typed)


def as_number(name: str) -> str | None:
    """Return a numeric id without the zeros that a spreadsheet drops or adds, or None for any other id."""
    found = _WHOLE_NUMBER.fullmatch(name)
    return found[1].lstrip("0") if found else None


class IdMatcher:
    """Finds an id among those of another file, where a spreadsheet may have turned 007 into 7."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._by_number: dict[str | None, list[str]] = defaultdict(list)
        for name in sorted(self._ids):
            if (number := as_number(name)) is not None:
                self._by_number[number].append(name)
        self._matched_by: dict[str, str] = {}

    def find(self, wanted: object) -> str | None:
        """Return the other file's id for the same paper, or None. Raise `PsError` where zeros make that ambiguous."""
        name = str(wanted)
        matches = [name] if name in self._ids else self._by_number.get(as_number(name))
        if not matches:
            return None
        rivals = {*matches, name} if len(matches) > 1 else {name, self._matched_by.setdefault(matches[0], name)}
        if len(rivals) > 1:
            raise PsError(
                f"the ids {' and '.join(map(repr, sorted(rivals)))} differ only in their zeros, so the two files "
                "cannot be joined. Spell each id alike in both; in a spreadsheet, format the column as text."
            )
        return matches[0]
