"""Anonymize a title: cut each leak with the words that attach it, and keep the rest."""

import re
from collections.abc import Iterator

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.identity.funding import is_thanks, thanks_in
from ps_tools.papers.identity.institutions import institution_spans
from ps_tools.papers.identity.venues import (
    DECISION_IN_A_TITLE,
    NAMED_VENUE,
    VENUE,
    has_hint,
    is_venue_label,
    states_origin,
    states_venue,
)
from ps_tools.papers.rules.sentences import KINDS
from ps_tools.papers.structure.layout import Block, Cut, Kind
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AUTHOR_LABEL

_Leak = tuple[int, int, Kind]
_REACH_CHARACTERS = 200
_PART_START = lazy(r"^|[(\[{]|(?:[,;:.!?|]|\s[-–/]|--)\s+|[—–]\s*|(?<=[)\]])\s+")
_PART_END = lazy(r"[(\[{)\]};|—]|:\s|\s[-–/]{1,2}\s|$")
_RUN_IN = lazy(
    r"\b(?i:(?:accepted|published|submitted|presented|to\sappear|under\sreview)\s(?:at|in|to|as|for|by))\s"
    rf"(?=[^:]{{0,60}}?{VENUE})"
    rf"|(?:{NAMED_VENUE})(?<=\d)(?=\s(?i:oral|spotlight|poster|camera))"
    rf"|(?:(?<=\sat\s)|(?<=\s@\s)){NAMED_VENUE}(?<=\d)$"
)
_PERSON = r"(?:[A-Z]\.\s?){0,3}[A-ZÀ-Þ][\w'’-]{1,30}(?:\s(?:[A-Z]\.|van|von|der|de|[A-ZÀ-Þ][\w'’-]{1,30})){0,3}"
_PEOPLE = rf"{_PERSON}(?:(?:,|,?\sand|\s&)\s{_PERSON}){{0,9}}(?:\set\sal\.?)?"
# "by Gradient Descent" has the shape of a byline, so a stranger's name needs punctuation before it, or an initial.
_BYLINE = lazy(
    rf"(?:(?:(?<=[,;.|—–-]\s)|(?<=[(\[—]))(?:[Ww]ritten\s)?(?:by|By|BY)\s(?=\S{{1,30}}\s\w)|\b[Bb]y\s(?=[A-Z]\.\s?[A-Z]))"
    rf"(?>{_PEOPLE})(?=\s?(?:[,;.()\[\]]|$)|\s(?:at|from|of)\s)"
)
_PERSON_BEFORE_INSTITUTION = lazy(rf"\bby\s(?=\S{{1,30}}\s\w)(?>{_PEOPLE})(?=\s\($)")
_PUNCTUATION = r"[\s,;:|/@&—–-]"
_ATTACHING = (
    r"(?:by|at|from|with|and|of|in|on|to|for|the|written|presented|dr\.?|prof\.?|see|visit|available"
    r"|(?:code|data|demo|project\spage|website|contact|e-?mail|authors?)(?=\s?:|\s(?:at|available)\b))"
)
_LEAD = lazy(rf"(?:{_PUNCTUATION}|(?<![\w-]){_ATTACHING}(?![\w-])){{1,16}}$", re.IGNORECASE)
_BETWEEN = lazy(rf"(?:{_PUNCTUATION}|[.*∗†‡\d]|\b{_ATTACHING}\b)*+", re.IGNORECASE)
_TAIL = lazy(r"(?:['’][sS]\b|,?\set\sal\b\.?|[*∗†‡])*(?:,?\s(?:19|20)\d\d\b|\s\((?:19|20)\d\d\))?")
_OPENING_PUNCTUATION = lazy(rf"(?:{_PUNCTUATION}|\.)*")


def title_cuts(block: Block, known: Authors) -> list[Cut]:
    """Return the cuts for a title. `known` are the paper's people and their institutions."""
    text = block.text
    spans = [span[:2] for span in identity_spans(text, (Clue.FULL_NAME, Clue.CITED_NAME, Clue.AFFILIATION), known)]
    spans += institution_spans(text, is_title=True)
    for start, _ in list(spans):
        if person := _PERSON_BEFORE_INSTITUTION.search(text, max(0, start - _REACH_CHARACTERS), start):
            spans.append(person.span())
    spans += [found.span() for found in _BYLINE.finditer(text)]
    leaks = [(start, end, Kind.NAME) for start, end in spans]
    leaks += [(start, end, KINDS[clue]) for start, end, clue in identity_spans(text, (Clue.EMAIL, Clue.LINK))]
    leaks += _notices(text)
    leaks += [(*found.span(), Kind.NOTICE) for found in DECISION_IN_A_TITLE.finditer(text)]
    # What is left between brackets only shows once their contents are joined, and they may then join a neighbour.
    for _ in range(3):
        leaks = [_widen(text, leak) for leak in _merge_neighbours(text, leaks)]
    return [Cut(kind, block, start, end) for start, end, kind in [*leaks, *_label_and_footnote_symbols(block)]]


def _label_and_footnote_symbols(title: Block) -> Iterator[_Leak]:
    """Yield the spans of a leading "Title:" and of trailing footnote symbols.

    After a short word, a superscript may be a power, and stays.
    """
    if label := re.match(r"(?:Full |Paper )?(?:Title|TITLE):\s+(?=\S)", title.text):
        yield 0, label.end(), Kind.NOTICE
    # A subtitle may follow the symbol.
    yield from ((*found.span(), Kind.FOOTNOTE) for found in re.finditer(r"(?<=\w{4})[∗†‡⋆]+(?=\n)", title.text))
    start = len(title.text)
    for offset, line in reversed(title.lines):
        for first, last in reversed(line.raised):
            if not title.text[offset + last : start].strip(" ,"):
                start = offset + max(first, 0)
    if start < len(title.text) and (
        not title.text[start:].strip().isalnum() or title.text[start - 4 : start].isalpha()
    ):
        yield start, len(title.text), Kind.FOOTNOTE


def _notices(text: str) -> Iterator[_Leak]:
    """Yield the parts of a title that give a venue, an origin or thanks."""
    if not (has_hint(text) or is_thanks(text) or "uthor" in text):
        return
    starts = {found.end() for found in _PART_START.finditer(text)}
    starts |= {found.start() for found in _RUN_IN.finditer(text)}
    for start in starts:
        part = _PART_END.split(text[start : start + _REACH_CHARACTERS], maxsplit=1)[0].rstrip()
        if start == 0:
            part = re.split(r"[.,]\s", part, maxsplit=1)[0]
        end = start + len(part)
        is_aside = text[start - 1 : start] in ("(", "[")
        # A word such as "Spotlight" may be the method's name.
        is_label = is_venue_label(part) and (is_aside or " " in part or any(map(str.isdigit, part)))
        if is_label or ((is_aside or " " in part) and _opens_with_venue(part)):
            yield start, end, Kind.NOTICE
        elif start and (states_origin(part) or 0 in thanks_in(part)):
            yield start, end, Kind.NAME
        elif start and AUTHOR_LABEL.match(text, start):
            yield start, start + len(re.split(r"[)\]]", text[start : start + _REACH_CHARACTERS])[0]), Kind.NAME


def _opens_with_venue(part: str) -> bool:
    """Return whether the first clause of a title's part states a venue. A later clause is a part of its own."""
    return states_venue(re.split(r"[.,]\s", part, maxsplit=1)[0])


def _merge_neighbours(text: str, leaks: list[_Leak]) -> list[_Leak]:
    """Merge leaks that overlap, or that have only punctuation and attaching words between them."""
    joined: list[_Leak] = []
    for start, end, kind in sorted(leaks):
        if joined and (start <= joined[-1][1] or _BETWEEN.fullmatch(text, joined[-1][1], start)):
            first, last, earlier = joined.pop()
            joined.append((first, max(last, end), Kind.NAME if kind == Kind.NAME else earlier))
        else:
            joined.append((start, end, kind))
    return joined


def _widen(text: str, leak: _Leak) -> _Leak:
    """Extend a leak over the brackets, punctuation and words that attach it to the title."""
    start, end, kind = leak
    tail = _TAIL.match(text, end)
    end = tail.end() if tail else end
    lead = _LEAD.search(text, max(0, start - 60), start)
    first = lead.start() if lead else start
    if first and text[first - 1] + text[end : end + 1] in ("()", "[]", "{}", "<>"):
        return first - 1, end + 1, kind
    if first == 0 or text[first - 1] in "([":
        punctuation = _OPENING_PUNCTUATION.match(text, end)
        return first, punctuation.end() if punctuation else end, kind
    if re.match(r"\s\w", text[end : end + 2]):
        # The title goes on, and a colon or a preposition before the leak now belongs to what follows.
        is_place = lead and lead[0].strip().lower() in ("at", "at the", "by", "with")
        return first if is_place else start - text[start - 1].isspace(), end, kind
    if kind == Kind.NOTICE and end == len(text) and text[first - 1] == ".":
        return first - 1, end, kind
    return first, end, kind
