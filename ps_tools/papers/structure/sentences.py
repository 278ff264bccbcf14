"""Split text into sentences."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ps_tools.papers.structure.layout import Block, Role
from ps_tools.papers.structure.patterns import lazy

SENTENCE_END = lazy(r"[.!?][\"'”’)\]*_]{0,3}(?:(?<!\d\.)\d{1,2})?\s+(?=[^\sa-z])|。")
ABBREVIATION = lazy(
    r"(?:\b(?:al|e\.g|i\.e|cf|vs|[Ff]igs?|[Ee]qs?|Sec|Tab|App|Dr|Prof|Mrs?|Ms|[Nn]os?|St|Dept|Univ|Inc|resp)|(?<![^\s.(-])[A-Z])$"
)
# These abbreviations are words too, and a label follows them only as abbreviations.
_WORD_BEFORE_A_SENTENCE = lazy(r"\b(?:figs?|no)\.\s+[A-Z][a-z]")
_REST_OF_LINK = lazy(r"\S{0,200}[/_@]\S|\d{3}")
_START_OF_LINK = lazy(r"//|www|\w\.\w+/|git[hH]ub|gitlab|huggingface")


def sentence_spans(block: Block) -> Iterator[tuple[int, int]]:
    """Return the start and end of each sentence, or table row, of a block."""
    return pairwise([0, *_sentence_starts(block), len(block.text)])


def split_sentences(text: str) -> list[str]:
    """Split running text into sentences, each with the space after it, so that they join up to the text again."""
    return [text[start:end] for start, end in sentence_spans(Block(text)) if start < end]


def _sentence_starts(block: Block) -> Iterator[int]:
    """Yield the offset at which each sentence, or table row, after the first starts."""
    text = block.text
    if block.role in (Role.TABLE, Role.VERBATIM):
        for found in re.finditer(r"\n|(?=<tr>)|(?<=</tr>)", text):
            last_word = text[max(0, found.start() - 200) : found.start()].rpartition(" ")[2]
            if not (_START_OF_LINK.search(last_word) and _REST_OF_LINK.match(text, found.end()) and found.group()):
                yield found.end()
        return
    for found in SENTENCE_END.finditer(text):
        before = text[max(0, found.start() - 200) : found.start()]
        if ABBREVIATION.search(before[-8:]) and not _WORD_BEFORE_A_SENTENCE.search(
            text, max(0, found.start() - 5), found.end() + 2
        ):
            continue
        last_word = before.rpartition(" ")[2]
        if found.group() == ".\n" and _START_OF_LINK.search(last_word) and _REST_OF_LINK.match(text, found.end()):
            continue
        yield found.end()
