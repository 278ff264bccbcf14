"""Which row is the header, and which names it may use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ps_tools.records.fields import KNOWN_FIELDS, field_name, parse_number
from ps_tools.records.sheets.cells import Cell, Style, cell_text

SEARCHED_ROWS = 50

# What CMT, EasyChair, HotCRP, OpenReview and people call a field. Where a sheet has several, the first one counts.
_ALIASES = {
    "id": (
        "paper_id paperid submission_id submissionid submission_number paper_number manuscript_id manuscript_number "
        "paper_no submission_no paper_# submission_# paper# submission# pid arxiv_id corpusid forum number # no nr"
    ),
    "title": "paper_title papertitle submission_title manuscript_title article_title document_title content.title",
    "abstract": "paper_abstract submission_abstract abstract_text abstract_note content.abstract",
    "tldr": "content.tldr",
    "authors": "author author(s) author_names author_name author_list paper_authors content.authors",
    "author_ids": "authorids content.authorids",
    "pdf": "pdf_file pdf_path",
    "decision": "final_decision paper_decision outcome status paper_status accepted",
    "rating": "mean_rating average_rating avg_rating",
}
_KEY_FIELDS = frozenset({"id", "title", "abstract", "pdf", "text", "ranking"})
_OUTER_PUNCTUATION = re.compile(r"^[*\"“”']+|(?<![_*:.?\"“”'])[_*:.?\"“”']+$")


class Row(NamedTuple):
    number: int
    """Its first line in a file, or its row in a worksheet, from 1."""
    cells: list[Cell]
    problem: str = ""
    styles: Mapping[int, Style] = {}
    """By column, for the cells of a workbook that have one."""


class Name(NamedTuple):
    """The field that a header stands for."""

    field: str
    priority: int
    """Lowest for a mapped column, then for a field's own name, then for its aliases in order."""


MAPPED, EXPECTED, OWN_NAME = range(3)


class KnownHeaders:
    """The column headers that a reader recognizes, and their fields."""

    def __init__(self, mapped: Mapping[str, str] | None = None, expected: Iterable[str] = ()) -> None:
        """Index the headers. `mapped` gives the columns of some fields, and `expected` names more fields to look for."""
        self.mapped = mapped or {}
        self._names = {
            alias: Name(field, priority)
            for field, aliases in _ALIASES.items()
            for priority, alias in enumerate(aliases.split(), OWN_NAME + 1)
        }
        self._names |= {field: Name(field, OWN_NAME) for field in KNOWN_FIELDS}
        self._names |= {field_name(field): Name(field, EXPECTED) for field in expected}
        self._names |= {field_name(column): Name(field, MAPPED) for field, column in self.mapped.items()}

    def name_of(self, cell: Cell) -> Name | None:
        """Return the field that a header stands for, or None if it is unknown."""
        text = field_name(cell_text(cell)[:200])
        return self._names.get(text) or self._names.get(_OUTER_PUNCTUATION.sub("", text))

    def likeness(self, cells: Sequence[Cell]) -> tuple[int, bool, int]:
        """Rate how much a row looks like a header.

        The result sorts by the number of fields that identify a paper, whether the row has known fields and no numbers,
        and the number of all known fields.
        """
        names = [name for name in map(self.name_of, cells) if name]
        fields = {name.field for name in names}
        keys = {name.field for name in names if name.field in _KEY_FIELDS or name.priority == MAPPED}
        return len(keys), bool(fields) and all(parse_number(cell) is None for cell in cells), len(fields)

    def best_row(self, rows: Iterable[Row]) -> Row | None:
        """Return the first of the rows that look most like a header, or None if none has a known name."""
        best = max(rows, key=lambda row: self.likeness(row.cells), default=None)
        return best if best and any(self.likeness(best.cells)) else None


def is_blank(cells: Iterable[Cell]) -> bool:
    return not any(cell_text(cell).strip() for cell in cells)


class Grid(NamedTuple):
    """The header and the rows below it, of a file or of one worksheet."""

    header: Row
    rows: list[Row]
    worksheet: str = ""
    separator: str = ""
    """Empty for a workbook."""
    has_title: bool = False
    """Whether anything stands above the header."""
