"""Read people and institutions from an author block."""

import re

from ps_tools.papers.identity.institutions import institution_spans
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AFFILIATION, PARTICLES, fold, is_prose, without_emphasis
from ps_tools.papers.structure.words import is_common

MAX_NAMES = 500
_SEPARATOR = lazy(r"[,;&·•|\t\d*∗†‡§¶⋆♢♠♣♡♦✉()\[\]{}$^]+|\s(?:and|AND|und|et(?! al)|y|e)\s|\s{2,}|</?\w+>|\\\w+")
NOT_A_NAME = lazy(
    r"\b(?:anonym\w*|authors?|papers?|submission|affiliations?|address|e-?mail|review|conference|user|office|"
    r"administrator|unknown|equal|contribution|correspond\w*|independent|student|professor|scholar|member|fellow|"
    r"ieee|acm|science|engineering|warning|content|keywords?|received|revised|january|february|october|november|"
    r"december|september|street|road|avenue|united|the|of|for|with)\b",
    re.IGNORECASE,
)
_FIELD_NAME = lazy(r"^[ \t]*+(?:- )?(?:[\w-]{1,20}:(?= |$))?[ \t]*+", re.MULTILINE)


def _is_name_shaped(words: list[str]) -> bool:
    spelled = all(word[0].isupper() or word in PARTICLES or word[0] in "´¨ˇ" for word in words)
    return len(words) >= 2 and spelled and len(fold(words[-1])) > 1 and not re.search(r"[@:/=]", "".join(words))


def names_in(text: str) -> list[str]:
    """Return the people that an author block, a list of authors or a PDF's Author field names.

    Under an institution, two capitalized words are more often its town. They are a name again if another institution
    follows them, if an e-mail address spells them, or if there are several.
    """
    names: list[str] = []
    after_address = False
    rows = _FIELD_NAME.sub("", text).split("\n")
    addresses = fold(" ".join(word.partition("@")[0] for word in text.split() if "@" in word))
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        row_names, has_address = _names_in_row(row)
        is_stacked = (
            len(row_names) == 1 and row_names[0] == row.strip(" *†‡∗,0123456789") and AFFILIATION.search(following)
        )
        if (
            not after_address
            or len(row_names) > 2
            or is_stacked
            or (has_address and row_names and not is_common(row_names[0].split()[-1]))
        ):
            names += row_names
        else:
            names += [name for name in row_names if len(last := fold(name.split()[-1])) > 3 and last in addresses]
        after_address = after_address or has_address
    return [name for name in names if len(name.split()) <= 5]


def _names_in_row(row: str) -> tuple[list[str], bool]:
    """Return a row's names before its first institution, and whether it has an institution."""
    names: list[str] = []
    for part in _SEPARATOR.split(re.sub(r"(?<!\S)[^\s@]*@\S*|[_#]|^(?i:by) ", ",", row)):
        if AFFILIATION.search(part):
            return names, True
        words = part.strip(" .\"'").split()
        if _is_name_shaped(words) and not NOT_A_NAME.search(part):
            # Names set side by side may have nothing but a space between them.
            paired = (
                len(words) >= 4
                and len(words) % 2 == 0
                and all(len(word) > 2 and word not in PARTICLES for word in words)
            )
            names += [" ".join(words[i : i + 2]) for i in range(0, len(words), 2)] if paired else [" ".join(words)]
    return names, False


def organizations_in(text: str) -> list[str]:
    """Return the names of the universities, institutes, laboratories and companies in an author block or a note."""
    text = without_emphasis(text.replace("-\n", "").replace("\n", ",") if not is_prose(text) else text)
    parts = (part.strip(" .") for part in _SEPARATOR.split(text))
    named = [part for part in parts if 2 <= len(part.split()) <= 7 and part[0].isupper() and not is_prose(part, 4)]
    whole = [part for part in named if any(institution_spans(f"at {part}", is_title=True))]
    return list(dict.fromkeys([*whole, *(text[start:end] for start, end in institution_spans(text))]))
