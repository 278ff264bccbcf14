"""Recognize sentences that thank people or name a funder, and the numbers of grants."""

import re
from collections.abc import Iterator

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import any_of, is_common

_HELP = r"(?:comments|feedback|discussions?|advice|help|suggestions|proofreading|support)\b"
_FUNDER = any_of("funder_words") + r"\b"
_ADVERBS = r"(?:(?:partially|partly|in\s+part|also|financially|jointly|generously|kindly)\s+)*"
_INITIALS = r"(?<![\w.])(?:[A-Z]\.[\s-]?){2,4}"
_IN_ENGLISH = (
    r"\b(?:[Ww]e|I|[Aa]uthors?)\s+(?:(?:would|also|like|to|wish|wishes|want|further|\w{4,12}ly)\s+){0,5}"
    r"(?:thanks?\b|(?:express|owe|extend)\w{0,2}\s+(?:\w+\s+){0,3}(?:gratitude|thanks)"
    rf"|(?:are|am|is)\s+(?:\w+\s+)?(?:grateful|thankful|indebted)|acknowledge\s+[A-Z][^.]{{0,80}}?\bfor\s[^.]{{0,30}}?{_HELP})"
    rf"|\b(?:Special|Many|Our|Sincere)\s+thanks\b|\bThanks\s+(?:also\s+)?to\s+[A-Z][^.]{{0,80}}?\bfor\s[^.]{{0,30}}?{_HELP}"
    r"|\b[Tt]hanks\s+(?:are\s+(?:also\s+)?due|go)\s+to\b|\b[Ii]t\s+is\s+(?:a|our|my)\s+(?:\w+\s+)?pleasure\s+to\s+(?:thank|ackn)"
    r"|\b(?:gratefully\s+acknowledge|acknowledges?\s+(?:\w+\s+){0,2}(?:support|funding)\s+(?:from|of|by))"
    r"|\b(?:[Ww]ork|[Rr]esearch|[Pp]roject|[Ss]tudy|[Pp]aper|material)\s+(?:was|is|has\s+been)\s+"
    rf"{_ADVERBS}(?:funded|financed|sponsored"
    r"|supported(?!\s+by\s+(?:the\s+|an?\s+)?[a-z]+\s+[a-z]+\b(?<!\bthe))(?!\s+by\s+(?!the)[a-z]+\.))\b"
    rf"|{_INITIALS}\s*(?:(?:was|is|were|are|has\s+been)\s+{_ADVERBS}(?:supported|funded|grateful)|thanks?\b|acknowledges?\b)"
    rf"|\b(?:supported|funded|sponsored|financed)\s+(?:in\s+part\s+)?by\b[^.]{{0,120}}?\b{_FUNDER}"
    r"|\breceived\s+funding\s+from|\b(?:Funding|[Ff]inancial\s+support)\s+(?:for\s+this\s+\w+\s+)?(?:was|is)\s+provided"
    rf"|\b[Cc]omput(?:e|er\s+time|(?:ing|ational)\s+(?:resources|time))\s+(?:\w+\s+){{0,3}}(?:was|were)\s+{_ADVERBS}provided\s+by"
    r"|\b[Gg]rant\s+(?:[Nn]os?\.|[Aa]greement)"
)
# An accent may be drawn apart from its letter.
_IN_OTHER_LANGUAGES = (
    r"\b(?:[Ww]ir|[Ii]ch|Autor\w{0,5})\s+(?:be)?danken?\b|\bDank\s+(?:gilt|geb)|\bgef¨?[oö]rdert\s+(?:durch|vo[mn])\s"
    r"|\b(?:Arbeit|Forschung|Projekt|Studie)\s+wurde\s[^.]{0,100}?(?:gef¨?[oö]rdert|finanziert|unterst¨?[uü]tzt)"
    r"|\bremerci(?:ons|ent|e|er)\b|\b(?:travail|travaux|recherche|tude)\s+(?:a|ont)\s+(?:\S+\s+){1,3}(?:financ|soutenu|subvention)"
    r"|\b[Aa]gradec(?:emos|en?|em)\b|\b(?:trabajo|trabalho|pesquisa|estudi?o|investigaci\S+)\s+(?:\S+\s+){1,3}financiad"
    r"|\b[Rr]ingrazi(?:amo|ano)\b|\blavoro\s+(?:\S+\s+){1,3}finanziat|при\s+(?:\w+\s+){0,2}поддержке|благодар(?:им|ят|ны)|感谢[^。]{0,30}(?:教授|博士|老师)|基金[^。]{0,40}资助"
)
THANKS = lazy(f"{_IN_ENGLISH}|{_IN_OTHER_LANGUAGES}")
# Cheap to look for, and one of them is in every sentence of thanks.
_HINTS = (
    *(
        "thank",
        "gratef",
        "gratit",
        "indebt",
        "acknowledg",
        "support",
        "funded",
        "funding",
        "sponsor",
        "financ",
        "grant",
    ),
    *("contract ", "fellowship", "dank", "rdert", "finanz", "unterst", "remerci", "soutenu", "subvention", "agradec"),
    *("ringrazi", "provided by", "поддержке", "благодар", "感谢", "资助"),
)
_PAYING = lazy(
    r"(?i)\b(?:supported\s+(?:\w+\s+){0,2}(?:by|through|under)|support\s+(?:came\s+|\w+\s+provided\s+)?(?:from|of|by)|fund(?:ed|ing|s)"
    r"|financ(?:ed|ial\s+support|[ié´]\S*(?<!ial))|sponsor(?:ed|ship)|grants?\b(?!\s+(?:the|an?|us|it)\b)|contracts?\b|fellowships?"
    r"|scholarships?|\w*f¨?[oö]rder\w*|finanzi\w+|unterst\S+|soutenu\w*|soutien|subvention\w*|apoy\w+|apoi\w+)"
)
_THANKING = lazy(
    r"(?i)\b(?:thank(?!s\s+to\s)|grat(?:eful|itude)|indebted|acknowledg\w+\s(?=(?-i:[A-Z])|(?:\w+\s){0,2}(?:help|supp|assist|use\s))"
    r"|(?:is|are)\s+(?:\w+\s+)?acknowledged|(?:be)?dank|remerci|agradec|ringrazi)"
)
_HELPING = lazy(
    r"(?i)(?:for|from)\s+(?:\w+\s+)?(?:helpful|useful|valuable|fruitful|stimulating|insightful|constructive)\s+"
    r"(?:comments|discussions|suggestions|feedback)|on\s+an\s+earlier\s+(?:draft|version)|(?:comments|discussions)\s+(?:from|with|by)\s+(?-i:[A-Z])"
)
# A grant's number has many digits, and unlike a year, a range or a model's name it has letters too or is very long.
_GRANT_NUMBER = lazy(
    r"(?<![\w/.-])(?=[\w/.-]{0,30}\d{3})(?:[A-Z][A-Z\d]{0,9}(?:[-/][A-Z\d.]{1,9}){0,5}|\d[\d/A-Z-]{5,20})(?![\w-]|\.\d)"
)
_GRANT_REACH_CHARACTERS = 200
_KNOWN_GRANT = lazy(rf"\b{any_of('grant_prefixes')}[\w/-]*")
_LABELLED_GRANT = lazy(
    r"(?i:\b(?:grants?|awards?|contracts?|fellowships?|(?:project|agreement)(?= (?:no|number|id|#|\w{7})))\b"
    r"(?: agreement| nos?\.?| numbers?| id| ref\w*\.?| code)*)[ :#(]{1,3}(?:[A-Z]{1,6} )?"
    r"(?!(?:19|20)\d\d\b[^/-]|[\d.]+ ?%|\d+\.\d+\b)"
    r"(?P<number>(?=(?:[\w./-]{0,20}?\d){3})[A-Z\d][\w./-]{2,40}\w)"
)
_LONG_NUMBER = lazy(r"\d\d\d")
_CODE = lazy(r"[A-Z][-/ ]?[A-Z]?\d\d(?:\d|-\w)")
_GRANT_HINTS = frozenset(
    b"grant grants award awards contract contracts agreement fellowship scholarship project fund funded funding funds"
    b" supported support sponsored sponsorship financed financial rdert rderung finanziert soutenu financ apoyo apoio".split()
)
_NOT_A_GRANT = lazy(r"(?:19|20)\d\d[-/](?:\d\d){1,2}|[A-Z]{1,6}-?\d{1,3}[A-Z]?|10+")
_PROPER_NAME = lazy(
    r"(?<![.:]\s)(?<=\s)(?!Table|Fig|Sec|Theorem|Lemma|App|Eq|Alg)(?:[A-Z]\.\s?)*([A-ZÀ-Þ][^\s\d,.;:()]{2,})"
)
_NAMED_FUNDER = lazy(rf"{_FUNDER}|Stiftung|Fonda|Funda|Progra|Universi|Institut|Department")


def has_hint(text: str) -> bool:
    """Return whether a text has a word that hints at thanks or funding. Most paragraphs fail this quick filter."""
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


def thanks_in(text: str) -> Iterator[int]:
    """Yield the offsets at which a text surely thanks someone or names its funder."""
    lowered = text.lower()
    searched_to = 0
    # Only the neighbourhood of a hint is worth the patterns.
    for offset in sorted(found.start() for hint in _HINTS if hint in lowered for found in re.finditer(hint, lowered)):
        if offset >= searched_to:
            start, searched_to = max(0, offset - 130), offset + 100
            yield from (found.start() for found in THANKS.finditer(text, start, offset + 300))


def may_hold_a_grant(text: str, words: set[bytes]) -> bool:
    return (not _GRANT_HINTS.isdisjoint(words) and bool(_LONG_NUMBER.search(text))) or bool(_CODE.search(text))


def grant_spans(sentence: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of grants' numbers: in a known funder's form, or after a word for a grant or for paying."""
    yield from (found.span() for found in _KNOWN_GRANT.finditer(sentence))
    yield from (found.span("number") for found in _LABELLED_GRANT.finditer(sentence))
    if "://" not in sentence and (paying := _PAYING.search(sentence)):
        yield from _grant_numbers(sentence, paying.end(), paying.end() + _GRANT_REACH_CHARACTERS)


def is_thanks(text: str) -> bool:
    """Return whether a text surely thanks someone or names its funder."""
    return next(thanks_in(text), None) is not None or (has_hint(text) and any(grant_spans(" ".join(text.split()))))


def may_be_thanks(text: str, *, anywhere: bool = False) -> bool:
    """Return whether a sentence has a word of thanks, help or money, and a name or a grant's number.

    With `anywhere`, a word of thanks or help needs no name.
    """
    is_personal = _THANKING.search(text) or _HELPING.search(text)
    if is_personal and (anywhere or _has_a_name(text)):
        return True
    if not _PAYING.search(text):
        return False
    names = len(_PROPER_NAME.findall(text))
    return any(_grant_numbers(text, 0, len(text))) or (names > 0 and bool(_NAMED_FUNDER.search(text)))


def _has_a_name(text: str) -> bool:
    return any(not is_common(word) for word in _PROPER_NAME.findall(text))


def _grant_numbers(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in _GRANT_NUMBER.finditer(text, start, end):
        if sum(map(str.isdigit, found[0])) > 3 and not _NOT_A_GRANT.fullmatch(found[0]):
            yield found.span()
