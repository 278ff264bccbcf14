"""Read the authors' names, and find where they still occur in what is left of a paper."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ps_tools.papers.rules.sentences import cuts_around
from ps_tools.papers.structure.layout import Block, Cut, Kind, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import AFFILIATION, PARTICLES, fold, is_prose, without_emphasis
from ps_tools.papers.structure.words import is_common
from ps_tools.records.text import decomposed

MAX_NAMES = 500
# Mentioned more often than this, a name is the paper's subject, and cutting its sentences would cut the paper.
_MAX_MENTIONS = 6
_SEPARATOR = lazy(r"[,;&·•|\t\d*∗†‡§¶⋆♢♠♣♡♦✉()\[\]{}$^]+|\s(?:and|AND|und|et(?! al)|y|e)\s|\s{2,}|</?\w+>|\\\w+")
NOT_A_NAME = lazy(
    r"\b(?:anonym\w*|authors?|papers?|submission|affiliations?|address|e-?mail|review|conference|user|office|"
    r"administrator|unknown|equal|contribution|correspond\w*|independent|student|professor|scholar|member|fellow|"
    r"ieee|acm|science|engineering|warning|content|keywords?|received|revised|january|february|october|november|"
    r"december|september|street|road|avenue|united|the|of|for|with)\b",
    re.IGNORECASE,
)
_ORGANIZATION = lazy(r"Universi|Institut|College|Laborator|\b(?:Inc|Labs|Ltd|GmbH)\b|Corporation", re.IGNORECASE)
_LOOSE = r"`?(?:-\n)?"
_ACCENTED = lazy(r"[À-ɏ´¨ˇ¸˜ˆ˘˝˚\u0300-\u036f]")
_FIELD_NAME = lazy(r"^[ \t]*+(?:- )?(?:[\w-]{1,20}:(?= |$))?[ \t]*+", re.MULTILINE)
_NOTE = lazy(
    r"(?:(?P<opening>[\[({⟨])[*_ ]{0,3}(?i:(?:todo|note|comment)\W{1,2}(?:by |from |to )?)?@?|(?<![^\s])(?<![A-Za-z,] ))"
    r"(?P<name>[A-ZÀ-Þ][^\W\d_]{1,20})\)?[*_]{0,2}:\s(?=\S+\s)"
)
# How far after a name a year or "et al." makes it a citation.
_CITATION_REACH_CHARACTERS = 120
_CLOSING = {"[": "]", "(": ")", "{": "}", "⟨": "⟩"}
_MAX_NOTE_CHARACTERS = 600
_CITATION = lazy(
    r"(?:['’]s)?(?:[\s,&-]|and\b|[A-Z]\.|[A-Z][\w`]*+(?:-[a-z`]\w*+)*+){0,24}?(?:et\s+al\b|[(\[]?\s*(?:19|20)\d\d(?![-–]\d)|\[\d)"
)
# A surname alone is too often a citation or a common word, but not with a title, or beside a co-author's.
_BY_SURNAME = lazy(r"\b(?:(?:Dr|Prof|Mr|Ms)\.?\s([A-Z][\w-]+)|([A-Z][\w-]{1,40})\sand\s([A-Z][\w-]+))")
_BIOGRAPHY = lazy(r"[*_]*(?:\s\([^()]{1,80}\))?\s(?:is\s(?:an?|the|currently|with)|received|was\sborn|holds|works)\b")
_ET_AL = lazy(r"[\d\s]*(?:[A-Z]\.\s*)*(\S+) et al\.?[\d\s]*")
_CITED = lazy(
    r"(?:,? [A-Z]\.){0,3}(?:(?:,? (?:and|&)|,) [A-Z][\w-]{1,30}+(?:,? [A-Z]\.){0,3}){0,5}"
    r"(?:,? (?:et\.? al\b|and (?:colleagues|co-?workers|co-?authors))|,? ?[(\[]?(?:19|20)\d\d(?!\d)| ?\[\d"
    r"|,? \(?[A-Z][A-Za-z]{1,8}[A-Z] ?['’]?\d\d)|['’]s\b"
    r"| (?:showed|shows|proposed|introduced|proved|found|argued|observed|wrote|ran|led)\b"
)
_CAPITALIZED = lazy(r"(?<![\w-])[A-Z][\w-]*(?:['’][A-Z]\w*)?")
_BY_ONE_NAME = (
    r"\b(?:by|with|to|from)\s(?=(?-i:[A-Z]))NAME(?=[.,;]|\s(?:and|in|at|on|over|for|who)\s)"
    r"|(?:^|(?<=[.!?]\s))NAME(?=\s(?-i:[a-z]{3,20}ed|wrote|built|made|did)\s)|[/\\](?:home|users)[/\\][\w.]{0,12}?NAME"
)
_OF_AN_INSTITUTION = r"\bNAME(?=(?:['’]s)?\s(?:[\w-]{1,20}\s){0,2}(?:cluster|supercomputer|servers?|campus)\b)"
_NAME_GOES_ON = lazy(r"-\w|\s(?!(?i:and|at|from|of|et)\b)[A-Z]")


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
                yield from cuts_around(block, [(Kind.NAME, note.start("name"))])


def rare_surnames(names: list[str]) -> list[str]:
    """Return the folded surnames that are neither short nor common words. Only these can be looked for in a link."""
    return [surname for name in names if len(surname := fold(name.split()[-1])) > 3 and not is_common(surname)]


def organizations_in(text: str) -> list[str]:
    """Return the names of universities, institutes, laboratories and companies in an author block."""
    parts = (part.strip(" .") for row in text.split("\n") for part in _SEPARATOR.split(without_emphasis(row)))
    return [part for part in parts if _ORGANIZATION.search(part) and 2 <= len(part.split()) <= 7 and part[0].isupper()]


@dataclass
class Survivors:
    """The mentions of authors and their organizations that the other rules left in a paper."""

    cuts: list[Cut] = field(default_factory=list)
    in_title: list[tuple[int, int]] = field(default_factory=list)
    """The spans of the title that hold a name. They are not among the cuts."""


def find_survivors(
    blocks: list[Block], record_names: list[str], guessed_names: list[str], organizations: list[str]
) -> Survivors:
    """Find mentions of the authors and their organizations in `blocks`.

    Citations of their work do not count. `record_names` always count. `guessed_names` come from the author block, and
    count only if they are not made of the paper's common words.
    """
    found = Survivors()
    if not (record_names or guessed_names or organizations):
        return found
    texts = [_unaccented(block.text) for block in blocks]
    whole = " ".join(texts)
    folded = [fold(text) for text in texts]
    letters, paper_words = "".join(folded), set(whole.split())
    people = record_names + [
        name for name in guessed_names if not all(word.lower() in paper_words for word in name.split())
    ]
    places = [name for name in organizations if not all(word.lower() in paper_words for word in name.split())]
    hits: dict[Block, list[tuple[Kind, int]]] = {}
    for name in list(dict.fromkeys(people + places))[:MAX_NAMES]:
        words = [word for word in map(fold, name.split()) if word]
        is_person = name in people
        if len(words) < 2 or not _may_occur(words, letters, is_person):
            continue
        # A short surname is a part of many words, and its pattern is slow to compile.
        if is_person and len(words[-1]) < 5 and not _starts_a_word(words[-1], whole):
            continue
        pattern = _person_pattern(words) if is_person else _place_pattern(words)
        mentions = [
            (block, mention)
            for block, text, folded_text in zip(blocks, texts, folded, strict=True)
            if words[-1] in folded_text
            for mention in pattern.finditer(text)
            if _is_mention(mention, block)
        ]
        in_sentences = {block for block in {block for block, _ in mentions} if is_prose(block.text)}
        is_subject = sum(block in in_sentences for block, _ in mentions) > _MAX_MENTIONS
        for block, mention in mentions:
            if block.role == Role.TITLE:
                found.in_title.append(mention.span())
            elif mention.start() < 8 and _BIOGRAPHY.match(block.text, mention.end()):
                found.cuts.append(Cut.whole(Kind.NAME, block))
            elif is_subject and block in in_sentences:
                found.cuts.append(Cut(Kind.NAME, block, *mention.span()))
            else:
                hits.setdefault(block, []).append((Kind.NAME, mention.start()))
    for block, text in zip(blocks, texts, strict=True):
        if block.role == Role.TITLE:
            found.in_title += _shortened_places(text, places[:MAX_NAMES], paper_words)
    surnames = {fold(name.split()[-1]) for name in people}
    for block, text, folded_text in zip(blocks, texts, folded, strict=True):
        if block.role != Role.PARAGRAPH or not any(surname in folded_text for surname in surnames):
            continue
        for mention in _BY_SURNAME.finditer(text):
            named = {fold(word) for word in mention.groups() if word}
            if named <= surnames and not _citation_follows(text, mention.end()):
                hits.setdefault(block, []).append((Kind.NAME, mention.start()))
    for block, offset in _lone_names(blocks, texts, folded, letters, people[:MAX_NAMES], places[:MAX_NAMES]):
        hits.setdefault(block, []).append((Kind.NAME, offset))
    for block in blocks:
        byline = _ET_AL.fullmatch(block.text) if block.role != Role.FIGURE and len(block.text) < 60 else None
        if byline and fold(byline[1]) in surnames:
            found.cuts.append(Cut.whole(Kind.NAME, block))
        elif block in hits:
            found.cuts += cuts_around(block, hits[block])
    return found


def _lone_names(
    blocks: list[Block], texts: list[str], folded: list[str], letters: str, people: list[str], places: list[str]
) -> Iterator[tuple[Block, int]]:
    """Yield the block and offset of each telling use of one rare word of a name.

    That is a person who did something, a home folder, or an institution's computer.
    """
    for names, template in ((people, _BY_ONE_NAME), (places, _OF_AN_INSTITUTION)):
        for word in dict.fromkeys(fold(word) for name in names for word in name.split() if not is_common(word)):
            if len(word) < 5 or word not in letters:
                continue
            pattern = re.compile(template.replace("NAME", _spelling_pattern(word)), re.IGNORECASE)
            mentions = [
                (block, found.end() - 1)
                for block, text, folded_text in zip(blocks, texts, folded, strict=True)
                if block.role in (Role.PARAGRAPH, Role.FOOTNOTE, Role.CAPTION) and word in folded_text
                for found in pattern.finditer(text)
                if not _citation_follows(text, found.end()) and not _CITED.match(text, found.end())
            ]
            if len(mentions) <= _MAX_MENTIONS:
                yield from mentions


def _citation_follows(text: str, offset: int) -> bool:
    return bool(_CITATION.match(text, offset, offset + _CITATION_REACH_CHARACTERS))


def _is_mention(mention: re.Match[str], block: Block) -> bool:
    """Return whether a match of a name's pattern is that name, and not ordinary words or a citation."""
    text = mention.string
    if not mention[0][0].isupper() and mention[0].split()[0] not in PARTICLES:
        return False
    # With only an initial to go by, "Scaling Long Contexts" must not pass for S. Long.
    if mention.groupdict().get("guessed") and _NAME_GOES_ON.match(text, mention.end()):
        return False
    return block.role == Role.TITLE or not _citation_follows(text, mention.end())


def _shortened_places(title: str, places: list[str], paper_words: set[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans at which a title gives only the first two words of an institution's name.

    Words that the paper uses anyway, such as those of a "Machine Learning Institute", do not count.
    """
    for place in places:
        words = [word for word in map(fold, place.split()[:2]) if word]
        if (
            len(words) == 2
            and "".join(words) in fold(title)
            and not place.lower().startswith(("univ", "inst"))
            and not set(words) <= paper_words
        ):
            yield from (found.span() for found in _place_pattern(words).finditer(title))


def self_citation_spans(text: str, people: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans at which an author's surname is cited, with any first name before it.

    A hyphenated surname counts outside citations too, since it is no ordinary word.
    """
    if not people:
        return
    plain = _unaccented(text)
    lowered = plain.lower()
    named = [name for name in people if _unaccented(name.split()[-1]).lower()[-4:] in lowered]
    surnames = {fold(name.split()[-1]) for name in named}
    others = {word.lower() for name in named for word in _unaccented(name).split()[:-1]}
    for word in _CAPITALIZED.finditer(plain) if surnames else ():
        if fold(word[0]) in surnames and ("-" in word[0] or _CITED.match(plain, word.end())):
            start = word.start()
            for earlier in reversed(plain[max(0, start - 60) : start].split(" ")[:-1]):
                bare = earlier.lstrip("([")
                if bare.lower() not in others or plain[start - 1] != " ":
                    break
                start -= len(bare) + 1
            yield start, word.end()


def _starts_a_word(surname: str, text: str) -> bool:
    """Return whether a short surname may stand in a text, with a capital and no lower-case letter after it."""
    if not surname.isascii() or "`" in text or "ss" in surname:
        return True
    for spelling in (surname.title(), surname.upper()):
        if any(not after[:1].islower() for after in text.split(spelling)[1:]):
            return True
    return any(f"{surname[0].upper()}{joiner}{surname[1:2].upper()}" in text for joiner in "'’-")


def _may_occur(words: list[str], letters: str, is_person: bool) -> bool:
    """Return whether a name's folded words may occur in the paper's folded `letters`. This is a quick filter."""
    if not is_person:
        return "".join(words) in letters
    first, last = words[0], words[-1]
    forms = (
        "".join(words),
        first + last,
        last + first,
        first[0] + last,
        last + first[0],
        first[0] + "".join(words[1:]),
    )
    if any(form in letters for form in forms):
        return True
    # A middle name may stand between them.
    return last in letters and (len(first) == 1 or bool(re.search(f"{first}.{{1,30}}{last}", letters)))


def _unaccented(text: str) -> str:
    """Return a text without accents and of the same length.

    An accent drawn apart from its letter becomes a backtick.
    """
    return text if text.isascii() else _ACCENTED.sub(_bare_letter, text)


def _bare_letter(found: re.Match[str]) -> str:
    return decomposed(found[0])[0] if "À" <= found[0] <= "ɏ" else "`"


def _spelling_pattern(word: str) -> str:
    """Return a pattern for every spelling that folds to this word."""
    between = f"(?:[-']|’)?{_LOOSE}"
    return _LOOSE + between.join(map(re.escape, word)).replace(f"s{between}s", f"(?:ß|s{between}s)")


def _place_pattern(words: list[str]) -> re.Pattern[str]:
    return re.compile(r"\W{1,20}".join(map(_spelling_pattern, words)), re.IGNORECASE)


def _person_pattern(words: list[str]) -> re.Pattern[str]:
    """Compile a pattern for a person's name in full, with initials, or with the surname first."""
    first = _spelling_pattern(words[0])
    last = _spelling_pattern(words[-1])
    initial = re.escape(words[0][0])
    middle = "|".join([r"[a-z]", *map(_spelling_pattern, words[1:-1])])
    middles = rf"(?:(?:{middle})\.{{0,2}}\s*+){{0,3}}"
    particles = "".join(rf"(?:{word}\s)?" for word in words[1:-1] if word in PARTICLES)
    # "Placeholder, Q." and "Placeholder Q,", but not the start of "Long, A new" or "Long Q-learning".
    inverted = rf"{particles}{last}(?:,\s?(?=(?-i:[A-Z])){initial}\.(?:[ -]?(?-i:[A-Z])\.){{0,2}}"
    inverted += rf"|\s(?=(?-i:[A-Z])){initial}(?=[,;)]|$))"
    if len(words[0]) > 1:
        forms = rf"(?:{first}\s+|{initial}\.\s*){middles}{last}|{last},?\s+{first}|{inverted}"
    else:
        written_out = (
            rf"(?!(?:the|this|that|an|and|at|as|by|for|from|in|on|of|our|to|we|with)\b){initial}[^\W\d_][\w-]{{0,20}}"
        )
        forms = rf"(?:{initial}\.\s*|(?P<guessed>{written_out}|{initial})\s+){middles}(?=(?-i:[A-Z])){last}|{inverted}"
    return re.compile(rf"(?<![^\W\d_])(?:{forms})(?![^\W\d_])", re.IGNORECASE)
