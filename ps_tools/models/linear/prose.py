"""A paper reduced to what every extractor agrees on: the words of its running sentences.

One extractor writes formulas as LaTeX and tables as HTML, another as loose symbols and rows. So markup,
formulas, tables, headings and layout count for nothing here.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise

from ps_tools.models.linear.substance import (
    APPENDIX_WORDS,
    POINTING_WORDS,
    adds_content,
    marks_a_revision,
    without_citations,
    without_notes,
)

MAX_CHARACTERS = 80_000
READING = 3
"""The version of the reading rules that new models use. A stored model keeps the reading that it was trained with.

Reading 1 counts every sentence, with its citations. Reading 2 leaves out notes, repeats and bare pointers. Reading 3 also
leaves out Nougat's formulas and tables, the pointing words of any sentence, and what only marks a revision.
"""

FUNCTION_WORDS = frozenset(
    """the of and to in is we for that with on as are this by be from an which our it can not or at these
    has have each such their its also than when where but more between all both was were they if into only
    while then over using there how may will do does been other most however thus since so no use used""".split()  # noqa: SIM905
)
_SHORT_WORDS = frozenset({"up", "us", "rl", "ai", "ml", "go"}) | {word for word in FUNCTION_WORDS if len(word) == 2}
# What is left of a formula that has lost its markup, or never had any.
_FORMULA_WORDS = frozenset(
    """log exp max min arg argmax argmin sin cos tanh diag sup inf lim det sum prod frac sqrt cdot cdots ldots
    dots times left right begin end array text textbf textit mathrm mathbf mathbb mathcal boldsymbol
    operatorname hat tilde bar leq geq quad qquad tag mid top sim nabla infty ell alpha beta gamma delta epsilon
    varepsilon eta theta lambda sigma tau phi psi omega rho rowspan colspan""".split()  # noqa: SIM905
)
_FORMULA = re.compile(r"\$\$[^$]{0,4000}\$\$|\$(?![\d,.]+[ kKMB][a-z ]{6})[^$\n]{1,600}\$|\\[a-zA-Z]+")
_LABELS = frozenset(
    {"fig", "figs", "figure", "figures", "tab", "table", "tables", "sec", "section", "eq", "eqn", "footnote"}
)
"""The names of a paper's own parts. They only point, and an extractor may add or drop them."""
_NOUGAT_FORMULA = re.compile(r"\\\((?:[^\\\n]|\\[^()\n]){1,1000}+\\\)|\\\[(?:[^\\]|\\[^\[\]]){1,4000}+\\\]")
_NOUGAT_BLOCK = re.compile(
    r"\\begin\{table\}(?:[^\\]|\\(?!(?:begin|end)\{table\}))*+\\end\{table\}|\[MISSING_PAGE_\w{1,20}:\d+\]"
)
_TABLE_TAG = re.compile(r"</?table[^<>]{0,80}>")
_TAG = re.compile(r"</?[a-z]{1,8}(?: [^<>\n]{0,80})?/?>|&#?\w{2,6};")
# Not the rules' `split_sentences`, which may improve: stored weights were fitted to exactly these ends.
_SENTENCE_END = re.compile(r"[.!?][)\"”]?\s+(?=[A-Z#(\[-])|\n\s*\n")
_NOT_AN_END = re.compile(
    r"\.(?:(?<=\bal\.)|(?<=Fig\.)|(?<=Eq\.)|(?<=e\.g\.)|(?<=i\.e\.)|(?<=Sec\.)|(?<=Tab\.)|(?<=vs\.))"
)
_WORD = re.compile(r"[a-z]{2,}")
_MIN_SENTENCE_WORDS = 4
_MIN_FUNCTION_WORD_SHARE = 0.12
_MAX_SENTENCE_PERIODS = 8
_MAX_NEW_WORKS = 4
"""In one sentence, so that a long list of citations cannot carry a paper."""


@dataclass(frozen=True)
class Prose:
    """A paper's running sentences, with their words and cited works."""

    text: str
    """The sentences, in their own letter case."""
    words: list[str]
    sentence_lengths: list[int]
    sentence_ends: list[int]
    """Where each sentence ends in `text`."""
    terms: Counter[str]
    """How often each word, and each pair of neighbouring words, occurs."""
    works: dict[str, int | None]
    """The cited works, each with its year if the text gives one."""


def words_of(text: str) -> list[str]:
    """Return a text's words in lower case, without the remains of formulas."""
    found = _WORD.findall(text.lower())
    return [word for word in found if (word not in _FORMULA_WORDS if len(word) > 2 else word in _SHORT_WORDS)]


def read_prose(text: str, reading: int = READING, *, keep_all: bool = False) -> Prose:
    """Extract the running sentences of a text, by version `reading` of the rules.

    With `keep_all`, headings and fragments count as sentences too, as a title must.
    """
    is_strict = reading > 1
    if reading > 2:
        text = _NOUGAT_FORMULA.sub(" ", _NOUGAT_BLOCK.sub("\n\n", text))
    plain = _TAG.sub(" ", _TABLE_TAG.sub("\n\n", _FORMULA.sub(" ", without_notes(text) if is_strict else text)))
    plain = _NOT_AN_END.sub("", plain.replace("*", "").replace("_", " "))
    sentences: list[str] = []
    words, lengths = [], []
    pairs: list[tuple[str, str]] = []
    seen_pairs: set[tuple[str, str]] = set()
    works: dict[str, int | None] = {}
    size = 0
    for original in _SENTENCE_END.split(plain):
        sentence, cited = without_citations(original) if is_strict else (original, {})
        tokens = words_of(sentence)
        function_words = sum(map(FUNCTION_WORDS.__contains__, tokens))
        is_sentence = len(tokens) >= _MIN_SENTENCE_WORDS and function_words >= _MIN_FUNCTION_WORD_SHARE * len(tokens)
        if not tokens or not (keep_all or (is_sentence and not _is_heading_or_row(original))):
            continue
        if is_strict and (sentences or not keep_all):
            if not adds_content(tokens, set(tokens) - FUNCTION_WORDS, seen_pairs):
                continue
            if reading > 2 and marks_a_revision(tokens):
                continue
            if not APPENDIX_WORDS.isdisjoint(tokens):
                pointing = POINTING_WORDS if reading > 2 else APPENDIX_WORDS
                tokens = [word for word in tokens if word not in pointing]
            if reading > 2 and not _LABELS.isdisjoint(tokens):
                tokens = [word for word in tokens if word not in _LABELS]
        sentences.append(sentence)
        words += tokens
        lengths.append(len(tokens))
        pairs += pairwise(tokens)
        if reading > 2:
            cited = dict(islice(((work, year) for work, year in cited.items() if work not in works), _MAX_NEW_WORKS))
        works |= cited
        size += sum(map(len, tokens)) + len(tokens)
        if size > MAX_CHARACTERS:
            break
    terms = Counter(words)
    terms.update(map(" ".join, pairs))
    return Prose(
        ". ".join(sentences),
        words,
        lengths,
        list(accumulate(len(sentence) + 2 for sentence in sentences)),
        terms,
        works,
    )


def _is_heading_or_row(sentence: str) -> bool:
    return sentence.isupper() or sentence.lstrip().startswith(("#", "|")) or sentence.count(".") > _MAX_SENTENCE_PERIODS
