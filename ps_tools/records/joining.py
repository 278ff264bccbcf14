"""The join by id, which merges what several records and files say of each paper into one record."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import (
    Record,
    describe,
    file_of,
    has_failed,
    listed,
    lookup,
    parse_decision,
    parse_number,
    place_of,
    year_of,
)
from ps_tools.records.identity import IdMatcher, as_number
from ps_tools.records.labels import number_in
from ps_tools.records.people import CONTACTS, names_of, people_in, with_people

TRUTH_FIELDS = ("decision", "rating", "year", "venue", "implied_reject")
_PEOPLE_FIELDS = ("authors", "author_ids", CONTACTS)
_MIN_WORD_OVERLAP = {"title": 0.7, "abstract": 0.5, "venue": 0.5}
"""Two texts agree if the longer has more than this share of the shorter's words."""
_NOT_IN_ACRONYMS = ("the", "on", "of", "for", "and")
_REJECTED = re.compile(r"^\W*(?:desk.?)?reject", re.I)
_UNDECIDED = re.compile(
    r"pending|await|undecided|under.review|in.review|submitted|no.decision|tb[ad]$|n/?a$|\W*$", re.I
)
# One file may round a mean rating to one decimal.
_RATING_ROUNDING = 0.051

_FieldValues = dict[str, dict[str, tuple[Any, str]]]
"""For each field, its distinct values by their text, each with the place that first gave it."""


class JoinedPapers:
    """One record for each id, which is the same for any order of the records and any division into files.

    A record has the `facts`, on which all that give one must agree; the `extras`, of which the fullest is taken;
    and all the people in `authors`, `author_ids` and `contacts`. Raises `PsError` for a conflict.
    """

    def __init__(self, records: Iterable[Record], facts: Sequence[str] = (), extras: Sequence[str] = ()) -> None:
        values_by_id: dict[str, _FieldValues] = defaultdict(lambda: defaultdict(dict))
        files: dict[str, set[str]] = defaultdict(set)
        for record in records:
            if record.get("id") is None:
                raise PsError(
                    f"{describe(record)}: this needs an `id`. Name its column with {arg('map', {'id': 'COLUMN'})}."
                )
            if "rating" in facts:
                number_in(record, "rating")
            files[name := str(record["id"])].add(file_of(record))
            for field, value in _field_values(record, (*facts, *extras)):
                values_by_id[name][field].setdefault(str(value), (value, place_of(record)))
        self.by_id = {
            spellings[0]: _merged(spellings[0], [values_by_id[name] for name in spellings], facts)
            for spellings in sorted(_id_spellings(files))
        }
        self._ids = IdMatcher(self.by_id)

    def find(self, paper_id: object) -> Record | None:
        """Return the merged record for an id as another file spells it, or None."""
        found = self._ids.find(paper_id)
        return None if found is None else self.by_id[found]

    def add_to(self, records: Iterable[Record], argument: str, *, people: bool = False) -> Iterator[Record]:
        """Add to each record its paper's fields, and with `people` its people.

        Raise `PsError` at the end if no id matched.
        """
        example, has_matched = None, False
        for record in records:
            example = example or (None if has_failed(record) else str(record.get("id")))
            if (paper := self.find(record.get("id"))) is not None:
                has_matched = True
                record = record | {name: paper[name] for name in paper if name not in ("id", *_PEOPLE_FIELDS)}
                record = with_people(record, names_of(paper)) if people else record
            yield record
        if example and not has_matched:
            first = next(iter(self.by_id), None)
            raise PsError(f"{arg(argument)} has none of the input's ids: {first!r} there, {example!r} here.")


def _field_values(record: Record, fields: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Yield (field, value) for each of the fields that the record fills, and for each of its people."""
    for field in fields:
        value = lookup(record, field)
        if value is not None and str(value).strip() and not (field == "decision" and _UNDECIDED.match(str(value))):
            yield field, value
    authors, contacts = people_in(record)
    for field, entries in zip(_PEOPLE_FIELDS, (authors, listed(record, "author_ids"), contacts), strict=True):
        yield from ((field, entry) for entry in entries if entry is not None)


def _id_spellings(files: dict[str, set[str]]) -> Iterator[list[str]]:
    """Group the ids that differ only in their zeros, longest first, unless one file tells them apart."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in sorted(files, key=lambda name: (-len(name), name)):
        alike[name if (number := as_number(name)) is None else f"0{number}"].append(name)
    for names in alike.values():
        sources = [file for name in names for file in files[name]]
        yield from [names] if len(set(sources)) == len(sources) else ([name] for name in names)


def _merged(paper_id: str, field_values: list[_FieldValues], facts: Sequence[str]) -> Record:
    """Merge the values that are given for one paper, keeping the longest. Raise `PsError` if `facts` conflict."""
    paper: Record = {"id": paper_id}
    for field in sorted({field for by_field in field_values for field in by_field}):
        distinct = {text: entry for by_field in field_values for text, entry in by_field.get(field, {}).items()}
        values = [distinct[text] for text in sorted(distinct, key=lambda text: (-len(text), text))]
        paper[field] = [value for value, _ in values] if field in _PEOPLE_FIELDS else values[0][0]
        for value, place in values[1:] if field in facts else ():
            if not values_agree(field, paper[field], value):
                raise PsError(
                    f"the id {paper_id} has two different {field}s: {str(paper[field])[:60]!r} at {values[0][1]}, "
                    f"and {str(value)[:60]!r} at {place}. Keep one."
                )
    return paper


def values_agree(field: str, one: Any, other: Any) -> bool:
    """Return whether two values of a field mean the same. A title may have been anonymized, shortened or touched up."""
    if field == "decision":
        return parse_decision(one) == parse_decision(other) or all(
            _REJECTED.search(str(value)) for value in (one, other)
        )
    if field == "year":
        return year_of({"year": one}) == year_of({"year": other})
    if field in _MIN_WORD_OVERLAP:
        fewer, more = sorted((re.findall(r"[^\W\d]+|\d+", str(text).casefold()) for text in (one, other)), key=len)
        words = {*more, "".join(word[0] for word in more if word.isalpha() and word not in _NOT_IN_ACRONYMS)}
        return len(words.intersection(fewer)) > _MIN_WORD_OVERLAP[field] * len(set(fewer))
    if (first := parse_number(one)) is not None and (second := parse_number(other)) is not None:
        return abs(first - second) <= (_RATING_ROUNDING if field == "rating" else 0)
    return str(one).strip().casefold() == str(other).strip().casefold()
