"""Anonymize an abstract or a TL;DR, which is short enough for stricter rules than a paper's body."""

import re
from collections.abc import Iterator

from ps_tools.papers.identity import venues
from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import MASKS, Clue, identity_spans
from ps_tools.papers.identity.venues import is_venue_label, states_venue
from ps_tools.papers.rules.sentences import FOOTNOTE_SYMBOL, KINDS, cuts_for
from ps_tools.papers.structure.layout import Block, Cut, Kind
from ps_tools.papers.structure.markdown_writing import remaining_text, with_masks
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AUTHOR_LABEL, AUTHOR_NOTE, PARTICLES, looks_like_names
from ps_tools.papers.structure.sentences import sentence_spans

_PLACES = (Clue.AFFILIATION, Clue.INSTITUTION)
_MASKED = (Clue.CITED_NAME, *_PLACES)
_CUT = tuple(clue for clue in KINDS if clue not in (*_PLACES, Clue.WORKPLACE))
_ASIDE = lazy(
    r" ?[(\[](?P<bracketed>[^()\[\]]{4,200})[)\]]"
    r"|(?:[;,]| ?[—–]| --?) (?P<clause>(?i:accepted|to appear|under review|published|submitted) "
    r"[^.,;()]{1,150}+)(?:,(?= [a-z])|(?=[.;]|$))"
    # A sentence is not seen to start in lower case, or after what may be an abbreviation.
    r"|(?:(?<=\.) (?=[a-z])|(?:(?<=al\.)|(?<= [A-Z]\.)) )(?P<sentence>(?i:accepted|to appear|published) [^.]{1,150}+(?:\.|$))"
)
_ABOUT_THIS_PAPER = lazy(r"accepted|appear|review|oral|spotlight|poster|camera|this (?:paper|work)", re.IGNORECASE)
_CITING = lazy(r"\bet\.? al|\d{4}[a-z]?[)\]]")
_BY = lazy(r"\W{0,3}(?:(?:Written|Authored|Joint work|A paper) (?:by|with)|By) (?=[A-ZÀ-Þ]\S* [A-ZÀ-Þdv])")
_PERSON_BEFORE_INSTITUTION = lazy(
    r"\b(?:by|with) ((?:[A-Z][a-z-]{0,20}\.? ){1,3}[A-Z][a-z-]{1,20}),? (?:(?:at|from|of) (?:the )?|\()$"
)
_BYLINE_WORDS = PARTICLES | {"and", "of", "at", "from", "for", "the", "et", "al"}
_LOWER_CASE_WORD = lazy(r"(?<![\w'’-])[a-z]+")
_MAX_BYLINE_CHARACTERS = 400
_OPENING_NAMES = lazy(
    r"\s*+(?:[*∗†‡]|By [A-ZÀ-Þ]|(?:(?:[^\sa-z]\S{0,40}+|and|van|von|der|de) ){2,60}[^\sa-z]\S{0,40}(?:\.\s|\s?\n))"
)
_LABEL_HINT = lazy(
    r"Author|Affiliation|Correspond|E-?mail|Contact|©|Written|Joint work|A paper|By [A-ZÀ-Þ]|[∗†‡]|\*[A-Z]"
)


def without_leaks(text: str, authors: Authors) -> str:
    """Apply the rules to an abstract once, and return it on one line."""
    may_state_venue = venues.has_hint(text)
    block = Block(_ASIDE.sub(_replace_aside, text) if may_state_venue else text)
    spans = list(identity_spans(block.text, _CUT + _MASKED, authors))
    if not (spans or may_state_venue or _OPENING_NAMES.match(text) or _LABEL_HINT.search(text)):
        return " ".join(text.split())
    cuts = [
        *cuts_for(block, [span for span in spans if span.clue in _CUT]),
        *_label_cuts(block, authors, may_state_venue),
    ]
    remaining = remaining_text(block, cuts)
    masks = []
    for start, end, clue in identity_spans(remaining, _MASKED, authors):
        masks.append((start, end, MASKS[clue]))
        if clue in _PLACES and (person := _PERSON_BEFORE_INSTITUTION.search(remaining, max(0, start - 100), start)):
            masks.append((*person.span(1), MASKS[Clue.NAME]))
    return " ".join(with_masks(remaining, masks).split())


def _replace_aside(found: re.Match[str]) -> str:
    """Return an empty string if a matched aside gives this paper's venue, and otherwise the aside itself.

    "(ICML 2020)" within a sentence belongs to a citation, and stays.
    """
    if sentence := found["sentence"]:
        is_about_this_paper = sentence[0].isupper() or not found.string.endswith("al.", 0, found.start())
        return "" if is_about_this_paper and states_venue(sentence) else found[0]
    aside = found["bracketed"] or found["clause"]
    before = found.string[max(0, found.start() - 12) : found.start()]
    after = found.string[found.end() : found.end() + 2]
    if _CITING.search(before) or _CITING.search(aside):
        return found[0]
    stands_alone = (not before or before.endswith(".")) and not after.strip().islower()
    is_list = aside.count(",") > 1 and not any(map(str.isdigit, aside))
    if states_venue(aside) and not is_list and (stands_alone or _ABOUT_THIS_PAPER.search(aside) or after in ("", ".")):
        return ""
    return "" if stands_alone and is_venue_label(aside) else found[0]


def _label_cuts(block: Block, authors: Authors, may_state_venue: bool) -> Iterator[Cut]:
    """Yield cuts for the sentences and opening lines that are not prose: bylines, authors' notes and venue labels."""
    text = block.text
    line, _, rest = text.partition("\n")
    if rest.lstrip()[:1].isupper() and _is_byline(line, authors, is_first=True):
        yield Cut(Kind.AUTHORS, block, 0, len(line))
        return
    for start, end in sentence_spans(block):
        sentence = text[start:end].strip()
        is_first = start == 0 and end < len(text)
        # Within the text, it may be part of a reference.
        is_outer = start == 0 or end == len(text) or sentence[-5:-1].isdigit()
        if _is_byline(sentence, authors, is_first) or (may_state_venue and is_outer and is_venue_label(sentence)):
            yield Cut(Kind.AUTHORS, block, start, end)


def _is_byline(text: str, authors: Authors, is_first: bool) -> bool:
    if len(text) > _MAX_BYLINE_CHARACTERS:
        return False
    if AUTHOR_LABEL.match(text) or (FOOTNOTE_SYMBOL.match(text) and AUTHOR_NOTE.search(text)):
        return True
    by = _BY.match(text)
    if any(word[0] not in _BYLINE_WORDS for word in _LOWER_CASE_WORD.finditer(text, by.end() if by else 0)):
        return False
    return bool(by) or any(identity_spans(text, _PLACES, authors)) or (is_first and looks_like_names(text.rstrip(".")))
