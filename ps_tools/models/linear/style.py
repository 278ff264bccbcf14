"""Counts of how a paper argues and what it builds on. None depends on the year or on the style of citation."""

import math
import re
from bisect import bisect_right
from collections import defaultdict

from ps_tools.models.linear.prose import Prose

_PHRASES = {
    "the word we": "we",
    "the word the": "the",
    "reports of what was found": "we find, we found, we observe, we hypothesize, we see, we note",
    "claims of breadth": "across, consistently",
    "contrasts": "while, whereas, unlike, instead, despite, even, yet, although, rather",
}
# Each starts with a fixed character, which is many times faster to search for.
_PUNCTUATION = {
    "semicolons": re.compile(r";(?<=[a-z]{2};) [a-z]"),
    "colons": re.compile(r":(?<=[a-z]{2}:) [A-Za-z]"),
    "asides in brackets": re.compile(r"\([a-z]{2,}[ .]"),
    "examples and glosses": re.compile(r"\.(?:(?<=\be\.)g|(?<=\bi\.)e)"),
    "numbered points": re.compile(r"\((?:[1-5]|i{1,3}|iv|[a-d])\) [A-Za-z]"),
    "hyphenated words": re.compile(r"-(?<=[a-z]{2}-)[a-z]{2}"),
}
_DEVICES = _PUNCTUATION | {
    "asides in brackets": re.compile(r"\((?!see |cf|refer|more |details |full |proofs? )[a-z]{2,}[ .]"),
    "claims of breadth": re.compile(r" (?:across|consistently)\b"),
    "contrasts": re.compile(
        r" (?:[Ww]hile|[Ww]hereas|[Uu]nlike|[Ii]nstead|[Dd]espite|[Ee]ven|[Yy]et|[Aa]lthough|rather)\b"
    ),
    "theorems and proofs": re.compile(r" (?:Theorem|Lemma|Proposition|Corollary|Definition|Proof)"),
}
del _DEVICES["hyphenated words"]
GRANTED_WORKS = 15
"""Are added to every paper's count, or a few more citations would lift a paper that has few."""
_FORMS_OF_BE = ("is ", "are ", "was ", "were ", "be ", "been ")
_MIN_DATED_WORKS = 5
_NEW_WORK_YEARS, _OLD_WORK_YEARS = 1, 10


def style_features(prose: Prose) -> dict[str, float]:
    """Compute the style features. One that the text cannot give, such as the age of numbered citations, is nan."""
    counts = {name: sum(prose.terms[phrase] for phrase in listed.split(", ")) for name, listed in _PHRASES.items()}
    counts |= {name: len(pattern.findall(prose.text)) for name, pattern in _PUNCTUATION.items()}
    counts["passive verbs"] = sum(
        times for term, times in prose.terms.items() if term.endswith("ed") and term.startswith(_FORMS_OF_BE)
    )
    years = sorted(year for year in prose.works.values() if year)
    # Ages count from the second newest work, so that one mistyped year does not age all the rest.
    ages = [years[-2] - year for year in years] if len(years) >= _MIN_DATED_WORKS else []
    return {
        "works cited": math.log1p(len(prose.works)),
        "share of new works among those cited": sum(age <= _NEW_WORK_YEARS for age in ages) / len(ages)
        if ages
        else math.nan,
        "share of old works among those cited": sum(age >= _OLD_WORK_YEARS for age in ages) / len(ages)
        if ages
        else math.nan,
        **{name: math.log1p(1000 * count / max(len(prose.words), 1)) for name, count in counts.items()},
    }


def device_features(prose: Prose) -> dict[str, float]:
    """Count the cited works and the rarer devices of style so that one sentence cannot raise them much.

    Each sentence has one point, which it shares among the kinds of device that it uses.
    """
    kinds_in: dict[int, set[str]] = defaultdict(set)
    for name, pattern in _DEVICES.items():
        for found in pattern.finditer(prose.text):
            kinds_in[bisect_right(prose.sentence_ends, found.end() - 1)].add(name)
    points = {name: sum(1 / len(kinds) for kinds in kinds_in.values() if name in kinds) for name in _DEVICES}
    features = {name: math.log1p(1000 * count / max(len(prose.words), 1)) for name, count in points.items()}
    return features | {"works cited": math.log1p(len(prose.works) + GRANTED_WORKS)}
