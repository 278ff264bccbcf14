"""A paper's bibliography and appendix, added for a reviewer. Output records never keep them."""

from typing import TYPE_CHECKING

from ps_tools.papers.marks import without_outdated
from ps_tools.papers.render import pdf_of, source_of, with_view_and_score
from ps_tools.records.fields import Record, lookup, text_field
from ps_tools.records.people import names_of

if TYPE_CHECKING:
    from ps_tools.papers.rules.removal import Removal

WHOLE = "ps:whole"
"""Holds the anonymized `later` text, and for looking things up the `bibliography` and each page's `passages`."""


def read_whole(record: Record, timeout: float | None = None) -> "Removal | None":
    """Read a record's PDF, source or text to its last page. Return None if it has none of them."""
    from ps_tools.papers.latex.source import compiled
    from ps_tools.papers.pdf.opening import open_pdf
    from ps_tools.papers.pdf.regions import remove_from_pdf
    from ps_tools.papers.rules.removal import remove_from_text

    has_supplied_text = text_field(record, "text") and lookup(record, "derived.text") is None
    if has_supplied_text or not (source_of(record) or pdf_of(record)):
        return remove_from_text(record["text"], names_of(record)) if text_field(record, "text") else None
    is_compiled = source_of(record) and (not pdf_of(record) or lookup(record, "derived.pdf"))
    compilation = compiled(source_of(record), timeout) if is_compiled else None
    with open_pdf(compilation.pdf if compilation else pdf_of(record)) as document:
        return remove_from_pdf(document, names_of(record) + (compilation.names if compilation else []), whole=True)


def with_whole(record: Record, view: str, timeout: float | None = None) -> Record:
    """Return the record with its `view` and, under `WHOLE`, its appendix, bibliography and lines by page."""
    from ps_tools.papers.rules.back_matter import back_matter_text, bibliography_of

    record = without_outdated(record)
    viewed = with_view_and_score(record, view)
    if not (removal := read_whole(record, timeout)):
        return viewed
    lines = (line for block in (*removal.blocks, *removal.later) for _, line in block.lines)
    whole = {"later": back_matter_text(removal), "passages": [[f"page {line.page}", line.text] for line in lines]}
    return viewed | {WHOLE: whole | {"bibliography": "\n".join(block.text for block in bibliography_of(removal.later))}}
