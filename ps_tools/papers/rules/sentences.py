"""Find sentences that carry a link, an e-mail address, thanks, or where the paper was accepted or done."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ps_tools.papers.rules.provenance import may_state_provenance, states_origin, states_venue
from ps_tools.papers.rules.thanks import thanks_in
from ps_tools.papers.structure.layout import Block, Cut, Kind, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AFFILIATION, AUTHOR_LABEL, AUTHOR_NOTE, IS_WITH

# A link may be broken by a line end at any of its punctuation. Each branch starts with one, which keeps the search fast.
LINK = lazy(
    r":(?:(?<=http:)|(?<=https:)|(?<=ftp:)|(?<=HTTP:)|(?<=HTTPS:)|\s?/\s?/\s?\w|(?<=doi:)\s?10\.)"
    r"|\.(?:(?<=www\.)\s?\w"
    r"|(?<=\w\.)\n?(?:com|org|net|edu|gov|io|ai|co|dev|app|me|ly|cc|info|science|page|site|xyz|de|uk|cn|fr|ch|ca|jp)\n?/\s?[\w~∼˜]"
    r"|(?:(?<=[gG]it[hH]ub\.)|(?<=gitlab\.)|(?<=huggingface\.))\s?(?:com|io|co)\b"
    r"|(?<=\w\w\.)(?:html?\b|ru/\w|COM/)"
    r"|(?<=10\.)\d{4,5}/\w)"
)
EMAIL = lazy(
    r"@\s?(?:[A-Za-z\d][\w-]{1,60}(?:\.\n?[\w-]{1,60}){0,5}\.\n?(?:com|edu|org|net|gov|info|mil|tech|dev|[a-z]{2}(?<!\n..))\b"
    r"|[A-Za-z][\w-]{1,60}\.\n?(?:[\w-]{1,60}\.\n?){0,5}(?:example|[a-z]{3,8}(?=[\s,;)>]|\.?$)(?<=[a-z]{3}))(?<!\n...)"
    r"|[A-Z][A-Z\d-]{1,60}(?:\.[A-Z\d-]{1,60}){0,5}\.[A-Z]{2,3}\b)"
    r"|[\[({]at[\])}]\s?[\w-]{2,60}\s?(?:\.|[\[({]dot[\])}])\s?[a-z]{2}"
    r"| at [\w-]{2,60} dot [a-z]{2}"
)
# Whose a link is cannot be known, but the sentence around it usually says.
OWN_LINK = lazy(
    r"\b(?:our\s+(?:\w+\s+)?(?:code|implementation|data(?:set)?|models?|repo\w*|website|demo|benchmark)s?\b(?![^.]{0,500}\b(?:based|built|uses?)\b)"
    r"|we\s+(?:\w+\s+)?(?:release|provide|publish|share|make|open))\b|project\s+(?:page|website)"
    r"|^\W*+\d*+\s*+(?:the\s+|all\s+)?(?:source\s+)?code\b|\bcode\b[^.]{0,60}\b(?:available|found|released|accessed)\b",
    re.IGNORECASE,
)
SENTENCE_END = lazy(r"[.!?][\"'”’)\]*_]{0,3}(?:(?<!\d\.)\d{1,2})?\s+(?=[^\sa-z])|。")
ABBREVIATION = lazy(
    r"(?:\b(?:al|e\.g|i\.e|cf|vs|[Ff]igs?|[Ee]qs?|Sec|Tab|App|Dr|Prof|Mrs?|Ms|[Nn]os?|St|Dept|Univ|Inc|resp)|(?<![^\s.(-])[A-Z])$"
)
# These abbreviations are words too, and a label follows them only as abbreviations.
_WORD_BEFORE_A_SENTENCE = lazy(r"\b(?:figs?|no)\.\s+[A-Z][a-z]")
_REST_OF_LINK = lazy(r"\S{0,200}[/_@]\S|\d{3}")
# On its own, a domain is often a company's or a data set's name. It is a link when the reader is sent there.
_BARE_DOMAIN = lazy(r"\.(?:com|org|edu|ai|io)\b")
_POINTING = lazy(r"\b(?:at|[Vv]isit|[Ss]ee)\s[\w.-]+$")
_NAMED_LINK = lazy(r"(?<![\w\]])\[[A-Za-z][A-Za-z ]{2,60}\]\[[A-Za-z][\w-]{2,40}\]")
FOOTNOTE_SYMBOL = lazy(r"\*(?!\*)|[∗†‡]|<sup>|\$\^|\\\*|\[\^|_[∗†‡]")
_MAX_NOTE_CHARACTERS = 400
_MAX_LINK_CHARACTERS = 500


def links_in(text: str) -> Iterator[tuple[Kind, re.Match[str]]]:
    """Yield the kind of each link and e-mail address, with a match of the part that gives it away."""
    if "@" in text or "at]" in text or "at)" in text or "at}" in text or " dot " in text:
        yield from ((Kind.EMAIL, found) for found in EMAIL.finditer(text))
    yield from ((Kind.LINK, found) for found in LINK.finditer(text))
    if "][" in text:
        yield from ((Kind.LINK, found) for found in _NAMED_LINK.finditer(text))
    for found in _BARE_DOMAIN.finditer(text):
        if _POINTING.search(text, max(0, found.start() - 80), found.start()):
            yield Kind.LINK, found


def link_spans(text: str) -> Iterator[tuple[int, int, Kind]]:
    """Yield the start, end and kind of each link and e-mail address, widened to whole words."""
    for kind, found in links_in(text):
        before = text[max(0, found.start() - _MAX_LINK_CHARACTERS) : found.start()]
        head = before[before.rstrip().replace("\n", " ").rfind(" ") + 1 :].lstrip("([<\"“'")
        tail = text[found.end() : found.end() + _MAX_LINK_CHARACTERS].partition(" ")[0].rstrip(".,;:!?)]>\"”'")
        yield found.start() - len(head), found.end() + len(tail), kind


def sentence_cuts(block: Block, linked: Iterable[int] = ()) -> Iterator[Cut]:
    """Yield cuts for the sentences of a block that must go. `linked` gives offsets that are clickable in the PDF."""
    hits = [(Kind.LINK, offset) for offset in linked]
    if block.role not in (Role.PARAGRAPH, Role.FOOTNOTE):
        hits += [(kind, found.start()) for kind, found in links_in(block.text)]
    elif len(block.text) < _MAX_NOTE_CHARACTERS and _is_authors_note(block):
        yield Cut.whole(Kind.FOOTNOTE, block)
        return
    else:
        hits += leak_offsets(block)
    yield from cuts_around(block, hits)


def leak_offsets(block: Block) -> list[tuple[Kind, int]]:
    """Return the kind and offset of each link, address, thanks and statement of venue or origin in running text."""
    text = block.text
    hits = [(kind, found.start()) for kind, found in links_in(text)]
    hits += [(Kind.ACKNOWLEDGMENTS, offset) for offset in thanks_in(text)]
    if may_state_provenance(text):
        for start, end in sentence_spans(block):
            sentence = text[start:end]
            if not may_state_provenance(sentence):
                continue
            if states_origin(sentence):
                hits.append((Kind.NAME, start))
            elif states_venue(sentence):
                hits.append((Kind.NOTICE, start))
    return hits


def sentence_spans(block: Block) -> Iterator[tuple[int, int]]:
    """Return the start and end of each sentence, or table row, of a block."""
    return pairwise([0, *_sentence_starts(block), len(block.text)])


def split_sentences(text: str) -> list[str]:
    """Split running text into sentences, each with the space after it, so that they join up to the text again."""
    return [text[start:end] for start, end in sentence_spans(Block(text)) if start < end]


def _is_authors_note(block: Block) -> bool:
    text = block.text
    if block.role == Role.FOOTNOTE or FOOTNOTE_SYMBOL.match(text):
        return bool(AUTHOR_NOTE.search(text) or (IS_WITH.search(text) and AFFILIATION.search(text)))
    return bool(AUTHOR_LABEL.match(text))


def cuts_around(block: Block, hits: list[tuple[Kind, int]]) -> Iterator[Cut]:
    """Yield one cut for each sentence, or table row, that holds one of the offsets in `hits`."""
    if not hits:
        return
    starts = [0, *_sentence_starts(block), len(block.text)]
    kinds: dict[int, Kind] = {}
    for kind, offset in hits:
        kinds.setdefault(bisect_right(starts, offset, hi=len(starts) - 1) - 1, kind)
    for index, kind in sorted(kinds.items()):
        yield Cut(kind, block, starts[index], starts[index + 1])


def _sentence_starts(block: Block) -> Iterator[int]:
    """Yield the offset at which each sentence, or table row, after the first starts."""
    text = block.text
    if block.role in (Role.TABLE, Role.VERBATIM):
        for found in re.finditer(r"\n|(?=<tr>)|(?<=</tr>)", text):
            last_word = text[max(0, found.start() - 200) : found.start()].rpartition(" ")[2]
            if not (LINK.search(last_word) and _REST_OF_LINK.match(text, found.end()) and found.group()):
                yield found.end()
        return
    for found in SENTENCE_END.finditer(text):
        before = text[max(0, found.start() - 200) : found.start()]
        if ABBREVIATION.search(before[-8:]) and not _WORD_BEFORE_A_SENTENCE.search(
            text, max(0, found.start() - 5), found.end() + 2
        ):
            continue
        last_word = before.rpartition(" ")[2]
        if found.group() == ".\n" and LINK.search(last_word + ".a") and _REST_OF_LINK.match(text, found.end()):
            continue
        yield found.end()
