"""The one detector of identity. The anonymizer cuts its spans, a site and a LaTeX source mask them, and a check reports them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cache
from itertools import chain
from typing import NamedTuple

from ps_tools.papers.identity import funding, institutions, links, mentions, traces, venues
from ps_tools.papers.identity.author_fields import Authors, read_authors
from ps_tools.papers.structure.layout import Block
from ps_tools.papers.structure.markdown_writing import with_masks
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import plain_words
from ps_tools.papers.structure.sentences import sentence_spans

NOBODY = Authors([], [])
_LONGEST_SENTENCE = 1200
# A hyphen that breaks a word, a line's end within a path, and all but the first of several spaces.
_LAYOUT = lazy(r"-(?<=[a-z]-)\n(?=[a-z])|\n(?<=[/\s]\n)| (?<=\s )")


class Clue(StrEnum):
    """What a span gives away."""

    NAME = "name"
    """An author, named so that it is neither a citation nor an ordinary word."""
    CITED_NAME = "cited_name"
    FULL_NAME = "full_name"
    ANY_NAME = "any_name"
    """Any use of an author's surname."""
    AFFILIATION = "affiliation"
    """One of the institutions that the paper or its record gives for its authors."""
    INSTITUTION = "institution"
    """Anyone's institution."""
    WORKPLACE = "workplace"
    """An institution that the sentence shows to be the authors'."""
    VENUE = "venue"
    ORIGIN = "origin"
    """A sentence that says where or by whom the work was done."""
    THANKS = "thanks"
    GRANT = "grant"
    EMAIL = "email"
    LINK = "link"
    OWN_LINK = "own_link"
    ETHICS = "ethics"
    CLUSTER = "cluster"
    PATH = "path"
    LICENCE = "licence"


MASKS = {
    **dict.fromkeys((Clue.NAME, Clue.CITED_NAME, Clue.FULL_NAME, Clue.ANY_NAME, Clue.PATH, Clue.LICENCE), "[name]"),
    **dict.fromkeys((Clue.AFFILIATION, Clue.INSTITUTION, Clue.WORKPLACE, Clue.ETHICS, Clue.CLUSTER), "[institution]"),
    **dict.fromkeys((Clue.LINK, Clue.OWN_LINK), "[link]"),
    Clue.EMAIL: "[address]",
}
TRACES = (Clue.ETHICS, Clue.PATH, Clue.LICENCE, Clue.CLUSTER, Clue.WORKPLACE)
"""The clues that lead to the authors without naming them."""


class Span(NamedTuple):
    """A stretch of text that identifies a paper."""

    start: int
    end: int
    clue: Clue


_Offsets = Iterable[tuple[int, int]]
_Test = Callable[[str, set[bytes]], object]
_IN_A_TEXT: dict[Clue, Callable[[str, Authors], _Offsets]] = {
    Clue.NAME: lambda text, known: mentions.telling_names(text, known.names),
    Clue.CITED_NAME: lambda text, known: mentions.cited_names(text, known.names),
    Clue.FULL_NAME: lambda text, known: (found[:2] for found in mentions.surnames(text, known.names) if found.is_full),
    Clue.ANY_NAME: lambda text, known: (found[:2] for found in mentions.surnames(text, known.names)),
    Clue.AFFILIATION: lambda text, known: institutions.affiliation_spans(text, known.places),
    Clue.INSTITUTION: lambda text, _: institutions.institution_spans(text),
    Clue.THANKS: lambda text, _: ((at, at + 1) for at in funding.thanks_in(text)),
    Clue.EMAIL: lambda text, _: links.address_spans(text),
    Clue.LINK: lambda text, _: links.link_spans(text),
}
# These read one sentence at a time. Each comes with a quick test of a text and its words, which most texts fail.
_IN_A_SENTENCE: dict[Clue, tuple[_Test, Callable[[str, Authors], _Offsets]]] = {
    Clue.VENUE: (venues.has_hint, lambda sentence, _: [(0, len(sentence))] * venues.states_venue(sentence)),
    Clue.ORIGIN: (venues.has_hint, lambda sentence, _: [(0, len(sentence))] * venues.states_origin(sentence)),
    Clue.GRANT: (funding.may_hold_a_grant, lambda sentence, _: funding.grant_spans(sentence)),
    Clue.OWN_LINK: (lambda text, _: "." in text, lambda sentence, known: links.own_links(sentence, known.names)),
    Clue.ETHICS: (traces.may_name_a_board, lambda sentence, _: traces.board_spans(sentence)),
    Clue.PATH: (traces.may_hold_a_path, lambda sentence, _: traces.user_spans(sentence)),
    Clue.LICENCE: (traces.may_name_a_holder, lambda sentence, _: traces.holder_spans(sentence)),
    Clue.CLUSTER: (traces.may_name_a_cluster, lambda sentence, _: traces.cluster_spans(sentence)),
    Clue.WORKPLACE: (traces.may_name_a_workplace, lambda sentence, _: traces.workplace_spans(sentence)),
}


def identity_spans(text: str, clues: Collection[Clue], known: Authors = NOBODY) -> Iterator[Span]:
    """Yield the spans of a text that hold one of these clues. `known` are the paper's people and their institutions."""
    in_a_text, tests = _plan(tuple(clues))
    for clue in in_a_text:
        yield from (Span(start, end, clue) for start, end in _IN_A_TEXT[clue](text, known))
    if not (tests := _passed(text.replace("-\n", ""), tests)):
        return
    for first, last in sentence_spans(Block(text)):
        written = text[first : min(last, first + _LONGEST_SENTENCE)].rstrip()
        sentence = _LAYOUT.sub("", written) if "\n" in written or "  " in written else written
        sentence = sentence.replace("\n", " ").replace("\t", " ")
        for clue in chain.from_iterable(_passed(sentence, tests).values()):
            for start, end in _IN_A_SENTENCE[clue][1](sentence, known):
                yield Span(first + _as_written(written, start), first + _as_written(written, end - 1) + 1, clue)


@cache
def _plan(clues: tuple[Clue, ...]) -> tuple[list[Clue], dict[_Test, list[Clue]]]:
    """Split clues into those that are looked for in a whole text, and the others by their quick tests."""
    tests: dict[_Test, list[Clue]] = {}
    for clue in clues:
        if clue in _IN_A_SENTENCE:
            tests.setdefault(_IN_A_SENTENCE[clue][0], []).append(clue)
    return [clue for clue in clues if clue in _IN_A_TEXT], tests


def _passed(text: str, tests: dict[_Test, list[Clue]]) -> dict[_Test, list[Clue]]:
    """Return the quick tests that a text passes, with their clues."""
    words = set(plain_words(text)) if tests else set()
    return {test: clues for test, clues in tests.items() if test(text, words)}


def _as_written(written: str, offset: int) -> int:
    """Convert an offset in a sentence without its layout to one in the sentence as it was written."""
    for found in _LAYOUT.finditer(written):
        offset += len(found[0]) if found.start() <= offset else 0
    return offset


def masked(text: str, authors: Sequence[str], clues: Collection[Clue] = (Clue.EMAIL, Clue.LINK, Clue.ANY_NAME)) -> str:
    """Return a text on one line with its clues masked, for a review or a message, which cannot lose whole sentences."""
    text = " ".join(text.split())
    spans = identity_spans(text, clues, read_authors(authors))
    return with_masks(text, [(start, end, MASKS[clue]) for start, end, clue in spans])


def masked_title(title: str, authors: Sequence[str]) -> str:
    """Mask a title's addresses and full names. A surname alone stays, since many of a title's words are someone's."""
    return masked(title, authors, (Clue.EMAIL, Clue.FULL_NAME))
