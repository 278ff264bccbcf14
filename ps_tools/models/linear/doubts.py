"""The ways in which a text can be too unlike a linear model's training papers to be given a chance."""

import re

from ps_tools.models.card import Card
from ps_tools.models.linear.prose import FUNCTION_WORDS, Prose
from ps_tools.models.linear.weights import Weights
from ps_tools.models.scorer import Paper

_LANGUAGE_SAMPLE_CHARACTERS = 6000
_MIN_ASCII_WORD_SHARE = 0.5
_SHORT_SAMPLE_WORDS = 15
_MIN_FUNCTION_WORD_SHARE = 0.1
_ANY_WORD = re.compile(r"[^\W\d_]{2,}")
_SHORTEST_SHARE_OF_TYPICAL = 0.62
_FAMILIAR_SHARE_MARGINS = {"text": 0.025, "abstract": 0.12}
"""How far the share of known words may fall below the training papers' lowest hundredth. A short text's varies more."""
_NEVER_AFTER_THE = FUNCTION_WORDS - {"other", "most", "more", "only", "use", "used", "not", "no", "over", "all", "in"}
_MISPLACED_PAIRS = frozenset(f"the {word}" for word in _NEVER_AFTER_THE)
_MAX_MISPLACED_SHARE = 0.17
_MIN_ARTICLES = 6


def doubt_about(paper: Paper, prose: Prose, card: Card, weights: Weights) -> str | None:
    """Return the first way, if any, in which a paper is unlike those that the model was trained on."""
    trained_on = card.trained_on
    if _is_other_language(paper.text if card.view == "text" else paper.abstract):
        return "it does not read as English"
    if len(prose.words) < _fewest_words(card):
        return f"it is very short ({len(prose.words):,} words of prose; {trained_on['median_words']:,} is typical)"
    if _is_shuffled(prose):
        return "its words are not in the order of English sentences"
    familiar_share = sum(map(weights.column_of.__contains__, prose.words)) / max(len(prose.words), 1)
    if familiar_share < trained_on["least_familiar_share"] - _FAMILIAR_SHARE_MARGINS[card.view]:
        return "many of its words are new to the model, so it may be from another field"
    return None


def _fewest_words(card: Card) -> float:
    """Return the fewest words that get a chance. Page limits keep papers alike in length, but abstracts vary widely."""
    shortest, typical = card.trained_on["fewest_words"], card.trained_on["median_words"]
    return float(min(shortest, _SHORTEST_SHARE_OF_TYPICAL * typical) if card.view == "text" else shortest / 2)


def _is_shuffled(prose: Prose) -> bool:
    """Return whether "the" is often followed by a word such as "of" or "the", as in one case of three when shuffled."""
    misplaced = sum(map(prose.terms.__getitem__, prose.terms.keys() & _MISPLACED_PAIRS))
    return prose.terms["the"] >= _MIN_ARTICLES and misplaced > max(2, _MAX_MISPLACED_SHARE * prose.terms["the"])


def _is_other_language(text: str) -> bool:
    """Return whether the start of a text has too few ASCII words or function words to be English."""
    words = _ANY_WORD.findall(text[:_LANGUAGE_SAMPLE_CHARACTERS].lower())
    if words and sum(map(str.isascii, words)) <= _MIN_ASCII_WORD_SHARE * len(words):
        return True
    function_words = sum(map(FUNCTION_WORDS.__contains__, words))
    return len(words) > _SHORT_SAMPLE_WORDS and function_words < _MIN_FUNCTION_WORD_SHARE * len(words)
