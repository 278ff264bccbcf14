"""The authors' names, and where they survive in what is left of a paper."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from ps_tools.papers.layout import Block, Cut, Kind, Role
from ps_tools.papers.phrases import AFFILIATION, fold, is_prose, without_emphasis
from ps_tools.papers.sentences import cuts_around

MAX_NAMES = 500
# Mentioned more often than this, a name is the paper's subject, and cutting it would cut the paper.
_MOST_MENTIONS = 6
_SEPARATOR = re.compile(r"[,;&·•|\t\d*∗†‡§¶⋆♢♠♣♡♦✉()\[\]{}$^]+|\s(?:and|AND)\s|\s{2,}|</?\w+>|\\\w+")
_PARTICLES = frozenset({"de", "van", "von", "der", "den", "da", "del", "di", "la", "le", "bin", "al", "dos"})
_NOT_A_NAME = re.compile(
    r"\b(?:anonym\w*|authors?|papers?|submission|affiliations?|address|e-?mail|review|conference|user|office|"
    r"administrator|unknown|equal|contribution|correspond\w*|independent|student|professor|scholar|member|fellow|"
    r"ieee|acm|science|engineering|warning|content|keywords?|received|revised|january|february|october|november|"
    r"december|september|street|road|avenue|united|the|of|for|with)\b",
    re.IGNORECASE,
)
_ORGANIZATION = re.compile(r"Universi|Institut|College|Laborator|\bInc\b|Corporation", re.IGNORECASE)
_LOOSE = r"[´¨ˇ¸`˜ˆ]?(?:-\n)?"
_CITATION = re.compile(
    r"(?:['’]s)?(?:[\s,&-]|and\b|[A-Z]\.|[A-Z][\w´¨-]*\b){0,24}?(?:et\s+al\b|[(\[]?\s*(?:19|20)\d\d(?![-–]\d)|\[\d)"
)
# A surname alone is too often a citation or a common word, but not with a title, or beside a co-author's.
_BY_SURNAME = re.compile(r"\b(?:(?:Dr|Prof|Mr|Ms)\.?\s([A-Z][\w-]+)|([A-Z][\w-]+)\sand\s([A-Z][\w-]+))")
_ET_AL = re.compile(r"[\d\s]*(?:[A-Z]\.\s*)*(\S+) et al\.?[\d\s]*")


def _name_shaped(words: list[str]) -> bool:
    spelled = all(word[0].isupper() or word in _PARTICLES or word[0] in "´¨ˇ" for word in words)
    return len(words) >= 2 and spelled and len(fold(words[-1])) > 1 and not re.search(r"[@:/=]", "".join(words))


def names_in(text: str) -> list[str]:
    """The people that an author block, or a PDF's Author field, names."""
    names: list[str] = []
    after_address = False
    for row in text.split("\n"):
        own = []
        for part in _SEPARATOR.split(re.sub(r"\S*@\S*|[_#]|^by ", ",", row)):
            if AFFILIATION.search(part):
                after_address = True
                break
            words = part.strip(" .").split()
            if _name_shaped(words) and not _NOT_A_NAME.search(part):
                # Names set side by side may have nothing but a space between them.
                paired = len(words) >= 4 and len(words) % 2 == 0 and all(len(word) > 2 for word in words)
                own += [" ".join(words[i : i + 2]) for i in range(0, len(words), 2)] if paired else [" ".join(words)]
        if not after_address or len(own) > 2 or (own and AFFILIATION.search(row) and not names):
            names += own
    return [name for name in names if len(name.split()) <= 4]


def organizations_in(text: str) -> list[str]:
    parts = (part.strip(" .") for row in text.split("\n") for part in _SEPARATOR.split(without_emphasis(row)))
    return [part for part in parts if _ORGANIZATION.search(part) and 2 <= len(part.split()) <= 7 and part[0].isupper()]


def given_names(authors: Iterable[str]) -> list[str]:
    """A record's `authors`, each as "First Last"."""
    names: list[str] = []
    for author in (part.strip() for entry in authors for part in re.split(r";|\sand\s", entry)):
        last, _, first = (part.strip() for part in author.partition(","))
        is_inverted = first and "," not in first and len(last.split()) == 1
        names += [f"{first} {last}"] if is_inverted else author.split(",")
    names = [name.title() if name.islower() else name for name in map(str.strip, names)]
    return [name for name in names if len(name.split()) >= 2 and not _NOT_A_NAME.search(name)]


@dataclass
class Survivors:
    cuts: list[Cut] = field(default_factory=list)
    left: list[Block] = field(default_factory=list)
    """Blocks in which a name had to stay."""


def find_survivors(blocks: list[Block], known: list[str], guessed: list[str], organizations: list[str]) -> Survivors:
    """Look for people and their organizations in `blocks`. A citation of their work is no survivor.

    `guessed` names come from the author block, and count only if they are not made of the paper's common words.
    """
    found = Survivors()
    if not (known or guessed or organizations):
        return found
    texts = [_unaccented(block.text) for block in blocks]
    whole = " ".join(texts)
    letters, common = fold(whole), set(whole.split())
    people = known + [name for name in guessed if not all(word.lower() in common for word in name.split())]
    places = [name for name in organizations if not all(word.lower() in common for word in name.split())]
    hits: dict[Block, list[tuple[Kind, int]]] = {}
    for name in list(dict.fromkeys(people + places))[:MAX_NAMES]:
        words = [word for word in map(fold, name.split()) if word]
        is_person = name in people
        if len(words) < 2 or not _may_occur(words, letters, is_person):
            continue
        pattern = _person_pattern(words) if is_person else re.compile(r"\W+".join(map(_spelled, words)), re.IGNORECASE)
        mentions = [
            (block, mention.start())
            for block, text in zip(blocks, texts, strict=True)
            for mention in pattern.finditer(text)
            if mention[0][0].isupper() and not _CITATION.match(text, mention.end(), mention.end() + 120)
        ]
        in_sentences = sum(is_prose(block.text) for block, _ in mentions)
        for block, place in mentions:
            if block.role == Role.TITLE or (in_sentences > _MOST_MENTIONS and is_prose(block.text)):
                found.left.append(block)
            else:
                hits.setdefault(block, []).append((Kind.NAME, place))
    # A title often shortens the name.
    openings = [fold(" ".join(name.split()[:2])) for name in places if not name.lower().startswith(("univ", "inst"))]
    found.left += [
        block for block in blocks if block.role == Role.TITLE and any(o in fold(block.text) for o in openings)
    ]
    surnames = {fold(name.split()[-1]) for name in people}
    for block, text in zip(blocks, texts, strict=True):
        for mention in _BY_SURNAME.finditer(text) if block.role == Role.PARAGRAPH else ():
            named = {fold(word) for word in mention.groups() if word}
            if named <= surnames and not _CITATION.match(text, mention.end(), mention.end() + 120):
                hits.setdefault(block, []).append((Kind.NAME, mention.start()))
    for block in blocks:
        byline = _ET_AL.fullmatch(block.text) if block.role != Role.FIGURE and len(block.text) < 60 else None
        if byline and fold(byline[1]) in surnames:
            found.cuts.append(Cut.whole(Kind.NAME, block))
        elif block in hits:
            found.cuts += cuts_around(block, hits[block])
    return found


def _may_occur(words: list[str], letters: str, is_person: bool) -> bool:
    if not is_person:
        return "".join(words) in letters
    first, last = words[0], words[-1]
    forms = ("".join(words), first + last, last + first, first[0] + last)
    return any(form in letters for form in forms) or (len(first) > 3 and first in letters and last in letters)


def _unaccented(text: str) -> str:
    """Without accents, and still the same length."""
    if text.isascii():
        return text
    return re.sub(r"[À-ɏ]", lambda found: unicodedata.normalize("NFKD", found[0])[0].replace("ı", "i"), text)


def _spelled(word: str) -> str:
    return _LOOSE + f"[-'’]?{_LOOSE}".join(map(re.escape, word))


def _person_pattern(words: list[str]) -> re.Pattern[str]:
    first, last = _spelled(words[0]), _spelled(words[-1])
    middle = "|".join([r"[a-z]\.?", *map(_spelled, words[1:-1])])
    forms = rf"(?:{first}|{re.escape(words[0][0])}\.)\s+(?:(?:{middle})\.?\s*){{0,3}}{last}|{last},?\s+{first}"
    return re.compile(rf"(?<![^\W\d_])(?:{forms})(?![^\W\d_])", re.IGNORECASE)
