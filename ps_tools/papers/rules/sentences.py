"""Cut what the detector of identity finds in a paper's body: the sentence that holds it or, beside a result, the span alone."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import MASKS, TRACES, Clue, Span, identity_spans
from ps_tools.papers.identity.mentions import surnames
from ps_tools.papers.structure.layout import Block, Cut, Kind, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AFFILIATION, AUTHOR_LABEL, AUTHOR_NOTE, IS_WITH, fold, is_prose
from ps_tools.papers.structure.sentences import sentence_spans
from ps_tools.papers.structure.words import is_common

KINDS = {
    Clue.EMAIL: Kind.EMAIL,
    Clue.LINK: Kind.LINK,
    Clue.THANKS: Kind.ACKNOWLEDGMENTS,
    Clue.ORIGIN: Kind.NAME,
    Clue.VENUE: Kind.NOTICE,
    Clue.NAME: Kind.NAME,
    Clue.AFFILIATION: Kind.NAME,
} | dict.fromkeys((Clue.GRANT, *TRACES), Kind.TRACE)
"""The kind of region that each clue makes. Of several in one sentence, the first counts."""
_IN_PROSE = [clue for clue in KINDS if clue not in (Clue.NAME, Clue.AFFILIATION)]
_ANYWHERE = (Clue.EMAIL, Clue.LINK, Clue.PATH)
_RESULT = lazy(
    r"\d ?(?:%|×|percent|points?\b)|(?<![\w./-])\d+\.\d+(?![\w./-]*[\w/])"
    r"|\b(?:outperform|improv|achiev|surpass|reduc|attain)(?:e?s|ed|e|ing)?\b"
    r"|\b[Ww]e (?:\w+ )?(?:show|find|found|prove|observe) that"
)
_BIOGRAPHY = lazy(r"[*_]*(?:\s\([^()]{1,80}\))?\s(?:is\s(?:an?|the|currently|with)|received|was\sborn|holds|works)\b")
_ET_AL = lazy(r"[\d\s]*(?:[A-Z]\.\s*)*\S+ et al\.?[\d\s]*")
_NOTE = lazy(
    r"(?:(?P<opening>[\[({⟨])[*_ ]{0,3}(?i:(?:todo|note|comment)\W{1,2}(?:by |from |to )?)?@?|(?<![^\s])(?<![A-Za-z,] ))"
    r"(?P<name>[A-ZÀ-Þ][^\W\d_]{1,20})\)?[*_]{0,2}:\s(?=\S+\s)"
)
_CLOSING = {"[": "]", "(": ")", "{": "}", "⟨": "⟩"}
_MAX_NOTE_CHARACTERS = 600
FOOTNOTE_SYMBOL = lazy(r"\*(?!\*)|[∗†‡]|<sup>|\$\^|\\\*|\[\^|_[∗†‡]")
_MAX_FOOTNOTE_CHARACTERS = 400
# Mentioned more often than this, a name is the paper's subject, and cutting its sentences would cut the paper.
_MAX_MENTIONS = 6


def sentence_cuts(block: Block, linked: Iterable[int] = ()) -> Iterator[Cut]:
    """Yield the cuts in a block that need no author's name. `linked` gives offsets that are clickable in the PDF."""
    is_text = block.role in (Role.PARAGRAPH, Role.FOOTNOTE)
    if is_text and len(block.text) < _MAX_FOOTNOTE_CHARACTERS and _is_authors_note(block):
        yield Cut.whole(Kind.FOOTNOTE, block)
        return
    spans = list(identity_spans(block.text, _IN_PROSE if is_text else _ANYWHERE))
    # Words that only a click shows to be a link are taken with their sentence, unless it has a result.
    yield from cuts_for(block, spans + [Span(at, at, Clue.LINK) for at in linked])


def _is_authors_note(block: Block) -> bool:
    text = block.text
    if block.role == Role.FOOTNOTE or FOOTNOTE_SYMBOL.match(text):
        return bool(AUTHOR_NOTE.search(text) or (IS_WITH.search(text) and AFFILIATION.search(text)))
    return bool(AUTHOR_LABEL.match(text))


def cuts_for(block: Block, spans: list[Span], *, keeps_sentences: bool = False) -> Iterator[Cut]:
    """Yield a cut of each sentence or table row that holds a span, or masks where the sentence is worth keeping.

    That is so if it has a result, if it only has traces of the authors, or with `keeps_sentences`.
    """
    sentences = list(sentence_spans(block)) if spans else []
    by_sentence: dict[tuple[int, int], list[Span]] = {}
    for span in spans:
        by_sentence.setdefault(sentences[bisect_right(sentences, span.start, key=min) - 1], []).append(span)
    for (start, end), found in sorted(by_sentence.items()):
        sentence, clues = block.text[start:end], {span.clue for span in found}
        is_worth_keeping = keeps_sentences or (clues <= {*TRACES, Clue.AFFILIATION} and is_prose(sentence, 6))
        if (
            Clue.EMAIL not in clues
            and clues <= MASKS.keys()
            and (is_worth_keeping or _has_result(block, start, end, found))
        ):
            masks = (span for span in found if span.start < span.end)
            yield from (Cut(KINDS[clue], block, first, last, MASKS[clue], sentence) for first, last, clue in masks)
        else:
            yield Cut(next(kind for clue, kind in KINDS.items() if clue in clues), block, start, end)


def _has_result(block: Block, start: int, end: int, spans: list[Span]) -> bool:
    """Return whether the sentence from `start` to `end` states a result outside its spans."""
    if block.role not in (Role.PARAGRAPH, Role.CAPTION) or sum(map(str.islower, block.text[start:end].split())) < 3:
        return False
    found = _RESULT.finditer(block.text, start, end)
    return any(not any(span.start <= result.start() < span.end for span in spans[:50]) for result in found)


def name_cuts(blocks: list[Block], known: Authors) -> Iterator[Cut]:
    """Yield cuts for the mentions of the authors and their institutions in blocks. Citations of their work stay."""
    if not (known.names or known.places):
        return
    found = {block: list(identity_spans(block.text, (Clue.NAME, Clue.AFFILIATION), known)) for block in blocks}
    prose = [block for block, spans in found.items() if spans and is_prose(block.text)]
    counts = Counter(fold(block.text[start:end]) for block in prose for start, end, _ in set(found[block]))
    for block, spans in found.items():
        is_running_head = (
            len(block.text) < 60 and _ET_AL.fullmatch(block.text) and any(surnames(block.text, known.names))
        )
        if is_running_head or any(start < 8 and _BIOGRAPHY.match(block.text, end) for start, end, _ in spans):
            yield Cut.whole(Kind.NAME, block)
        elif spans:
            is_subject = all(counts[fold(block.text[start:end])] > _MAX_MENTIONS for start, end, _ in spans)
            yield from cuts_for(block, spans, keeps_sentences=is_subject and is_prose(block.text))


def note_cuts(blocks: list[Block], people: list[str]) -> Iterator[Cut]:
    """Yield cuts for the notes that authors write to each other in a draft, such as "[Marisol: fix the table]"."""
    author_words = {fold(word) for name in people for word in name.split() if len(word) > 2}
    author_words |= {fold("".join(word[0] for word in name.split())) for name in people}
    for block in blocks:
        if ":" not in block.text or block.role == Role.VERBATIM:
            continue
        for note in _NOTE.finditer(block.text):
            name = note["name"]
            is_author = fold(name) in author_words and (len(name) > 2 or note["opening"] == "[")
            if note["opening"] and (is_author or (note["opening"] == "[" and name.istitle() and not is_common(name))):
                closing = block.text.find(_CLOSING[note["opening"]], note.end(), note.end() + _MAX_NOTE_CHARACTERS)
                if closing >= 0:
                    yield Cut(Kind.NAME, block, note.start(), closing + 1)
                    continue
            if is_author and not is_common(name):
                yield from cuts_for(block, [Span(*note.span("name"), Clue.ORIGIN)])
