"""The findings of a check, and the severity and remedy of each kind."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from ps_tools.papers.rules.removal import on_pages
from ps_tools.papers.structure.layout import Block, Box, union
from ps_tools.papers.structure.patterns import LazyPattern
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record

_EXCERPT_CHARACTERS = 200
# More findings of one kind than this have one cause, and would bury the rest.
_MOST_OF_A_KIND = 15
# An error is a reason for a desk rejection. A warning may be innocent, or is only untidy.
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
    "ethics": ("warning", 'if it is yours, write "our institution\'s ethics board", with no number'),
    "grant": ("error", "remove the funding until the paper is accepted"),
    "path": ("warning", "remove the user's name from the path"),
    "licence": ("warning", "if that is an author, remove the name"),
    "unresolved": ("warning", "add the missing label or bibliography entry"),
    "todo": ("warning", "finish it or delete it"),
    "note": ("warning", "delete it"),
    "coloured": ("warning", "set it in black, unless the colour means something"),
    "unprinted": ("warning", "if they are private, delete them from the source"),
    "compile": ("warning", "mend the error or install the package, or check the PDF that you will submit"),
    "length": ("error", "shorten the main text, or move a part to the appendix"),
    "section": ("error", "add the section, or move it"),
    "review_mode": ("error", "use the venue's style, in its review mode"),
    "format": ("error", "keep to the style's own measures"),
    "title": ("warning", "see that this is the right file"),
    "duplicate": ("warning", "compare the two"),
}


class Finding(NamedTuple):
    """One fault in a submission, with the text that shows it."""

    kind: str
    message: str
    text: str = ""
    page: int | None = None
    at: int = 0
    """The offset of the fault in `text`."""
    boxes: tuple[tuple[int, Box], ...] = ()
    """Where it is printed, as pages and boxes."""
    severity: str = ""
    """Its severity, if that is not its kind's. The same holds for `remedy`."""
    remedy: str = ""
    subject: str = ""
    """The name, link or number at fault, by which its repeats are known."""
    place: str | None = None
    """Its file and line in a LaTeX source."""

    @classmethod
    def of_block(cls, kind: str, message: str, block: Block, severity: str = "") -> "Finding":
        """Return a finding about a whole block."""
        return cls(kind, message, block.text, block.page or None, 0, boxes_of(block, 0, len(block.text)), severity)

    @property
    def level(self) -> str:
        return self.severity or KINDS[self.kind][0]

    @property
    def id(self) -> str:
        """Return the id by which the finding is waived. It leaves out the page, so that it survives edits elsewhere."""
        return hashlib.sha256(f"{self.kind} {fold(self.text) or self.message}".encode()).hexdigest()[:6]

    def is_waived(self, waived: Iterable[str]) -> bool:
        """Return whether the finding's id or its kind is among the `waived`."""
        return not {self.id, self.kind}.isdisjoint(waived)

    def record(self) -> Record:
        """Return the finding as an entry of `violations`."""
        start = max(0, self.at - _EXCERPT_CHARACTERS // 3) if len(self.text) > _EXCERPT_CHARACTERS else 0
        text = " ".join(self.text[start:].split())
        if len(text) > _EXCERPT_CHARACTERS:
            text = text[:_EXCERPT_CHARACTERS] + "…"
        if start:
            text = "…" + text
        found = {"id": self.id, "severity": self.level, "page": self.page, "place": self.place, "kind": str(self.kind)}
        return found | {"message": self.message, "text": text, "remedy": self.remedy or KINDS[self.kind][1]}


def boxes_of(block: Block, start: int, end: int) -> tuple[tuple[int, Box], ...]:
    """Return a box around each run of the lines that hold a block's text from `start` to `end`."""
    boxes: list[tuple[int, Box]] = []
    for offset, line in block.lines:
        if offset < end and start < offset + len(line.text):
            is_next = (
                boxes and boxes[-1][0] == line.page and boxes[-1][1].grown(line.size, line.size).overlaps(line.box)
            )
            boxes.append((line.page, union((boxes.pop()[1], line.box)) if is_next else line.box))
    return tuple(boxes)


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """Make one finding of those that have the same kind and subject, and of very many of one kind."""
    by_subject: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        subject = fold(finding.subject or finding.text) or finding.message
        by_subject.setdefault((finding.kind, subject), []).append(finding)
    by_kind: dict[str, list[list[Finding]]] = {}
    for (kind, _), repeats in by_subject.items():
        by_kind.setdefault(kind, []).append(repeats)
    for kind, groups in by_kind.items():
        if len(groups) > _MOST_OF_A_KIND:
            by_kind[kind] = [[finding for group in groups for finding in group]]
    return [_as_one(group) for groups in by_kind.values() for group in groups]


def _as_one(repeats: list[Finding]) -> Finding:
    first = min(repeats, key=lambda finding: finding.level)  # an error before a warning
    if len(repeats) == 1:
        return first
    message = f"{first.message}, {len(repeats)} times{on_pages(finding.page for finding in repeats)}"
    return first._replace(message=message, boxes=tuple(box for finding in repeats for box in finding.boxes))


def verdict_of(violations: Iterable[Record]) -> str:
    """Return `fail` if there is an error, `look` if there are only warnings, and otherwise `pass`."""
    levels = {violation["severity"] for violation in violations}
    return "fail" if "error" in levels else "look" if levels else "pass"


def match_offset(pattern: LazyPattern, sentence: str) -> int | None:
    """Return the offset of the pattern's first match, or None."""
    return found.start() if (found := pattern.search(sentence)) else None
