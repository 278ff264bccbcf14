"""Names that a PDF holds outside its pages."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import pymupdf

from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.identity.links import ANONYMOUS, PROJECT_HOST
from ps_tools.papers.identity.mentions import rare_surnames
from ps_tools.papers.identity.people import names_in
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.structure.layout import Box
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.sentences import SENTENCE_END
from ps_tools.papers.structure.words import any_of

_MOST_LINKS = 200
_PROGRAM = lazy(rf"\b{any_of('programs')}\b", re.IGNORECASE)


def _may_be_a_person(author: str) -> bool:
    """Return whether an Author field may name someone, and is no placeholder and no program's name."""
    return bool(fold(author)) and not ANONYMOUS.search(author) and not _PROGRAM.search(author)


def file_findings(document: pymupdf.Document) -> Iterator[Finding]:
    """Yield findings for a PDF's author metadata, attachments and signed annotations."""
    creators = re.findall(r"<dc:creator>(.{0,5000}?)</dc:creator>", document.get_xml_metadata(), re.DOTALL)
    authors = [
        (document.metadata or {}).get("author") or "",
        *(re.sub(r"<[^<>]*>", " ", creator) for creator in creators),
    ]
    if named := [author for author in authors if _may_be_a_person(author)]:
        yield Finding(
            "metadata", "the PDF's metadata names an author", named[0], severity="" if names_in(named[0]) else "warning"
        )
    for name in document.embfile_names():
        yield Finding("attachment", "an attached file, which was not checked", name)
    for page in document.pages():
        for author in {note.info.get("title") for note in page.annots()} - {"", None}:
            yield Finding("annotation", "a comment or highlight carries its author's name", author, page.number + 1)


def figure_findings(document: pymupdf.Document, names: list[str]) -> Iterator[Finding]:
    """Yield findings for figures whose path or metadata names someone. pdfTeX stores both for each figure."""
    surnames = [surname for name in names if len(surname := fold(name.split()[-1])) > 3]
    for page in document.pages():
        for xref, *_ in page.get_xobjects():
            path, author, title = (
                value if kind == "string" else ""
                for kind, value in (
                    document.xref_get_key(xref, key)
                    for key in ("PTEX.FileName", "PTEX.InfoDict/Author", "PTEX.InfoDict/Title")
                )
            )
            identifying = [
                text
                for text in (path, title)
                if any(identity_spans(text, [Clue.PATH])) or any(name in fold(text) for name in surnames)
            ]
            identifying += [author] if _may_be_a_person(author) else []
            if text := "; ".join(identifying):
                # A drawing program may name whoever made its template.
                severity = "" if any(name in fold(text) for name in surnames) else "warning"
                message = f"the figure {PurePosixPath(path).name} carries its author's name or folder".replace(
                    "  ", " "
                )
                subject = "".join(sorted(fold(author))) if identifying == [author] else text
                yield Finding("metadata", message, text, page.number + 1, severity=severity, subject=subject)


def link_findings(document: pymupdf.Document, names: list[str]) -> Iterator[Finding]:
    """Yield findings for links to the authors' pages whose address is not printed. One click would show it."""
    surnames = rare_surnames(names)
    for page in document.pages():
        links = [link for link in page.get_links() if link.get("uri") and not ANONYMOUS.search(link["uri"])]
        words = page.get_text("words") if links else []
        shown = fold("".join(word[4] for word in words))
        for link in links[:_MOST_LINKS]:
            address, area = link["uri"], link["from"]
            at = next((at for at, word in enumerate(words) if area.contains(Box(*word[:4]).middle)), None)
            if at is None or fold(re.sub(r"^\w+:(?://)?(?:www\.)?", "", address)) in shown:
                continue
            before = " ".join(word[4] for word in words[max(0, at - 25) : at + 1] if not word[4].isdecimal())
            sentence = SENTENCE_END.split(before)[-1]
            is_named = any(surname in fold(address) for surname in surnames)
            is_hosted = PROJECT_HOST.search(address) or "/~" in address
            if is_named or (is_hosted and any(identity_spans(f"{sentence} {address}", [Clue.OWN_LINK]))):
                yield Finding(
                    "link",
                    f"these words link to {address[:120]}, which seems to be the authors' own",
                    sentence,
                    page.number + 1,
                    boxes=((page.number + 1, Box(*area)),),
                    subject=address,
                )
