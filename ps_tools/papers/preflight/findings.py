"""The findings of a check, and the severity and remedy of each kind."""

import hashlib
from typing import NamedTuple

from ps_tools.papers.structure.patterns import LazyPattern
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record

_EXCERPT_CHARACTERS = 200
# An error breaks a rule for certain. A warning may be innocent, and only the authors can tell.
KINDS = {
    "authors": ("error", "switch the style to review mode, or remove the author block"),
    "footnote": ("error", "remove the note until the paper is accepted"),
    "email": ("error", "remove the address"),
    "link": ("warning", "if it is yours, link to an anonymous copy"),
    "acknowledgments": ("error", "remove them until the paper is accepted"),
    "name": ("error", "remove the name, or cite the work in the third person"),
    "cover": ("error", "remove the cover sheet"),
    "stamp": ("error", "compile the source, and do not submit arXiv's PDF"),
    **dict.fromkeys(
        ("header", "footer", "notice", "watermark", "line_numbers"), ("error", "switch the style to review mode")
    ),
    "hidden": ("error", "delete it: venues treat it as an attempt to sway a model"),
    "metadata": ("error", "export the file again without it, or use ps-anonymize --submission"),
    "attachment": ("warning", "remove it, or check it by itself"),
    "annotation": ("error", "delete the comments from the PDF"),
    "self_citation": ("error", "cite it in the third person, as you would another's work"),
    "institution": ("warning", 'if it is yours, write "our institution"'),
    "cluster": ("warning", 'write "an internal cluster", with its hardware'),
    "ethics": ("error", 'write "our institution\'s ethics board", with no number'),
    "grant": ("error", "remove the funding until the paper is accepted"),
    "path": ("error", "remove the user's name from the path"),
    "licence": ("warning", "if that is an author, remove the name"),
    "unresolved": ("error", "add the missing label or bibliography entry"),
    "todo": ("error", "finish it or delete it"),
    "note": ("error", "delete it"),
    "unprinted": ("warning", "if they are private, delete them from the source"),
    "length": ("error", "shorten the main text, or move a part to the appendix"),
    "section": ("error", "add the section"),
    "review_mode": ("error", "use the venue's style, in its review mode"),
}


class Finding(NamedTuple):
    """One fault in a submission, with the text that shows it."""

    kind: str
    message: str
    text: str = ""
    page: int | None = None
    at: int = 0
    """The offset of the fault in `text`."""

    def record(self, place: str | None) -> Record:
        """Return the finding as an entry of `violations`. `place` is its file and line in a LaTeX source."""
        start = max(0, self.at - _EXCERPT_CHARACTERS // 3) if len(self.text) > _EXCERPT_CHARACTERS else 0
        text = " ".join(self.text[start:].split())
        if len(text) > _EXCERPT_CHARACTERS:
            text = text[:_EXCERPT_CHARACTERS] + "…"
        if start:
            text = "…" + text
        severity, remedy = KINDS[self.kind]
        # The id leaves out the page, so that a waiver survives edits elsewhere.
        name = hashlib.sha256(f"{self.kind} {fold(self.text) or self.message}".encode()).hexdigest()[:6]
        found = {"id": name, "severity": severity, "page": self.page, "place": place, "kind": str(self.kind)}
        return found | {"message": self.message, "text": text, "remedy": remedy}


def match_offset(pattern: LazyPattern, sentence: str) -> int | None:
    """Return the offset of the pattern's first match, or None."""
    return found.start() if (found := pattern.search(sentence)) else None
