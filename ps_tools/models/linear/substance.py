"""Tell a sentence's content from to-do notes, repeats, cross-references and citations."""

import re
from collections.abc import Sequence
from itertools import pairwise

_BRACED = r"\{(?:[^{}]|\{[^{}]{0,300}\}){0,2000}+\}"
_NOTE = re.compile(
    rf"\\(?:todo|TODO|fixme|FIXME|note|comment|missingfigure|marginpar)\w{{0,12}}(?:\[[^\[\]]{{0,200}}\])?\s?{_BRACED}"
    r"|\[\W{0,3}(?i:todo|to-do|fixme|tbd)\b[^\[\]]{0,600}\]"
    r"|\(\W{0,3}(?i:todo|to-do|fixme|tbd)\b[^()]{0,600}\)"
    r"|(?:TODO|FIXME|To[dD]o:)[^.!?\n]{0,400}[.!?]?"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_NAME = r"[A-Z][^\W\d]{1,30}+(?:[-'’][^\W\d]{1,30}+)?"
_NAMED_WORK = re.compile(
    rf"\b({_NAME})(?: et al| (?:and|&) {_NAME})?(?:,? ?[(\[]|, |(?<=al) )((?:19|20)\d\d)(?!\d)[a-z]?"
    r"(?:[;,] ?(?:(?:19|20)\d\d[a-z]?|[a-z])\b){0,9}[)\];]?"
)
_NUMBERED_WORKS = re.compile(r"\[([1-9]\d{0,2}(?: ?[,–-] ?[1-9]\d{0,2}){0,30})\]")
_NUMBER_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_MAX_WORKS_IN_RANGE = 12
APPENDIX_WORDS = frozenset({"appendix", "appendices", "app", "supplementary", "supplemental", "supplement"})
"""Words that point to the appendix. No model sees it, so mentioning it must not raise a score."""
POINTING_WORDS = APPENDIX_WORDS | frozenset(
    """see refer refers referred please reader readers interested additional further full complete detailed details
    detail information results result found find provide provided provides given give gives shown show shows present
    presented presents report reported reports include included includes contains defer deferred discuss discussed
    discussion describe described describes description available listed lists section sections sec table tables tab
    figure figures fig equation algorithm theorem lemma proof proofs material materials experiments experimental
    analysis ablation ablations study studies setup settings implementation hyperparameters examples due space above
    below here about""".split()  # noqa: SIM905
)
_REVISION_WORDS = frozenset({"rebuttal", "reviewer", "reviewers", "revised", "revision", "concurrent", "concurrently"})
_MIN_CONTENT_WORDS = 3
_MIN_NEW_PAIRS = 3


def without_notes(text: str) -> str:
    """Remove the authors' to-do notes from a text."""
    return _NOTE.sub(" ", text)


def adds_content(words: Sequence[str], content: set[str], seen_pairs: set[tuple[str, str]]) -> bool:
    """Return whether a sentence is more than a cross-reference or a repeat. If so, add its pairs to `seen_pairs`."""
    if len(content - POINTING_WORDS) < _MIN_CONTENT_WORDS:
        return False
    new = set(pairwise(words)) - seen_pairs
    if len(new) < min(_MIN_NEW_PAIRS, len(words) - 1):
        return False
    seen_pairs |= new
    return True


def marks_a_revision(words: Sequence[str]) -> bool:
    """Return whether a sentence speaks of reviews or of concurrent work, which authors add when they expect an accept."""
    return not _REVISION_WORDS.isdisjoint(words)


def without_citations(sentence: str) -> tuple[str, dict[str, int | None]]:
    """Return the sentence without its citations, in any citation style, and the works that it cites."""
    works: dict[str, int | None] = {}
    if _YEAR.search(sentence):
        works |= {f"{name} {year}": int(year) for name, year in _NAMED_WORK.findall(sentence)}
        sentence = _NAMED_WORK.sub("", sentence)
    if "[" in sentence:
        for first, last in _NUMBER_RANGE.findall(",".join(_NUMBERED_WORKS.findall(sentence))):
            numbers = range(int(first), int(last or first) + 1)[:_MAX_WORKS_IN_RANGE]
            works |= dict.fromkeys(map(str, numbers))
        sentence = _NUMBERED_WORKS.sub("", sentence)
    return sentence, works
