"""Patterns and tests for the wording by which the parts of a paper are recognized. None depends on a template."""

import re
from functools import lru_cache

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import any_of
from ps_tools.records.text import decomposed

_NUMBERING = r"(?:(?:\d{1,2}|[IVX]{1,5}|[A-Z])(?:\.\d{1,2})*[.):]?\s+(?:\|\s+)?|\d{1,2}\.)?"
_EMPHASIS = lazy(r"[*_#]+|</?(?:b|i|u|strong|em)>")

NUMBERED = lazy(
    r"(\d{1,2}(?:\.\d{1,2}){0,3}\.?|[IVX]{1,5}\.|[A-H](?:\.\d{1,2})+\.?|[A-H]\.)\s+(?:\|\s+)?(?=[^\Wa-z]|[a-z]+\d)"
)
LETTERED = lazy(r"[A-H]\t[A-Z]")
"""How an appendix's heading starts in a PDF."""
CAPTION = lazy(
    r"[*_]*(Figure|FIGURE|Fig\.?|FIG\.?|Table|TABLE|Tab\.|Algorithm|Listing)\s*([A-Z]?\.?\d+(?:\.\d+)?|[IVX]+)"
    r"(?:[*_]*\s*[:.|—–](?!\d)|[*_]*$|\n|[*_]*\s+(?=[A-Z]))"
)
BULLET = lazy(r"[•◦▪●‣∙\uf0b7]\s*|[-–*+]\s+")
# An accent may be drawn apart from its letter.
_E = r"´? ?[eéEÉ]"
_ABSTRACT_SYNONYMS = (
    rf"summary|zusammenfassung|kurzfassung|r{_E}sum{_E}|resumen|resumo|sommario|riassunto|samenvatting|streszczenie"
    r"|аннотация|摘\s?要|概要"
)
ABSTRACT = lazy(
    r"[*_\s]*(?:(?:A ?bstract|A ?B ?S ?T ?R ?A ?C ?T|a ?b ?s ?t ?r ?a ?c ?t(?=\s*(?:[:\n]|$)))"
    r"(?:[*_]*\s*[.:—–-]+[*_]*\s*(?:[—–]\s)?|[*_]*\s+(?=[^\sa-z])|[*_]*\s*$)"
    rf"|(?=[^a-z])(?i:{_ABSTRACT_SYNONYMS})(?:[*_]*\s*[.:：—–]+[*_]*\s*(?:[—–]\s)?|[*_]*\s+(?=[A-Z][a-z ])|[*_]*\s*$))"
)
KEYWORDS = lazy(
    r"[*_\W]{0,4}(?:keywords:|(?=[^a-z])(?i:key ?words|k e y w o r d s|index terms|ccs concepts|general terms"
    r"|categories and subject|(?:[\w&]{1,15} ){0,3}key[ -]?(?:words?|terms)(?: and phrases)?(?=\W{0,3}[:.—–·\n]| (?-i:[A-Z]))"
    r"|(?:[\w()]{1,15} ){0,4}classifications?(?: \w+)?(?: \(?\d{4}\)?)?\s?[:.](?=\s*(?:primary|\w?\d))"
    rf"|subject (?:headings|terms|areas?)\b|mots[ -]cl{_E}f?s|schl¨?[uü]sselw¨?[oö]rter|stichw¨?[oö]rter|schlagw"
    r"|palabras claves?|palavras[ -]chaves?|parole chiave|关键词)|PACS\b|MSC|JEL\b|AMS\b[^.]{0,40}[Cc]lassif|OCIS\b)"
)
_PART_NAMES = (
    r"background|importance|context|objectives?|purpose|aims?|motivation|rationale|(?:study )?design|setting|participants"
    r"|patients|interventions?|exposures?|(?:main )?outcomes?|(?:materials and )?methods?|methodology|(?:principal )?findings"
    r"|results|conclusions?|interpretation|significance|trial registration"
)
# Medical journals label each part of an abstract.
PART_LABEL = lazy(
    rf"(?=[A-Z])(?i:(?:{_PART_NAMES})(?:(?:,? and |, |/)[a-z ]{{3,20}}){{0,3}}?)(?:[:.]\s|[:.]?$|(?<=[A-Z])\s(?=[A-Z][a-z ]))"
)

_ACKNOWLEDGING = (
    r"a ?c?knowle?dge?ments?(?:\s++(?:and|&|of)\s++[\w ]{4,40})?"
    r"|(?:[\w ]{4,30}\s(?:and|&)\s+)acknowle?dge?ments?"
    r"|danksagung(?:en)?|f¨?[oö]rder(?:ung|hinweis)|remerciements?|financements?|agradecimi?entos?|financiaci´?[oó]n"
    r"|financiamento|ringraziamenti|dankwoord"
    r"|podziękowania|благодарности|финансирование(?: работы)?|致\s?谢|謝辞"
    r"|(?:sources? of |disclosure of |role of the )?funding(?: information| sources?| statement| disclosure| details)?"
    r"|financial (?:support|disclosures?)|grant support"
    r"|(?:credit )?author(?:s|ship|s?['’]s?)? contributions?(?: statement| list)?"
    r"|contributions? (?:of (?:the )?authors|statement)|statement of contributions?"
    r"|(?:core )?contributors|notes? on (?:the )?contributors?"
    r"|(?:declarations? of |disclosure of )?(?:competing|conflicts? of|conflicting) (?:financial )?interests?(?: statement)?"
    r"|thanks(?=\W*$|\.\s)|(?:authors(?: and affiliations)?|affiliations?|orcid(?: ids?)?|corresponding authors?)(?=\W*$)"
    r"|(?:disclosure|declaration) of interests?|disclosure statement|about the authors?"
    r"|additional contributions|article information(?=\W*$)"
    r"|author(?:s?['’]s?)? (?:information|biograph(?:y|ies)|details|notes?|address(?:es)?)"
    r"|publisher['’]?s?['’]? note"
)
ACKNOWLEDGING_LEAD = lazy(rf"[*_]*{_NUMBERING}(?i:{_ACKNOWLEDGING})(?:[*_]*\s*[.:—–]|[*_]*\s*\n|[*_]+\s|\s+(?=[A-Z]))")

_SECTIONS = {
    "abstract": rf"abstract|(?<![\s.])(?:{_ABSTRACT_SYNONYMS})",
    "introduction": r"introduction|einleitung|einf¨?[uü]hrung|introducci´?[oó]n|introdu\S{2,5}o|introduzione|引言",
    "references": (
        r"references?(?: and notes| cited| list)?|notes and references|bibliography|literature(?: cited)?|works cited"
        rf"|bibliographic(?:al)? references|r{_E}f{_E}rences|refer[ˆ´]?[eê]ncias|bibliogra(?:f´?[iíı]a|[fp]h?ie)"
        r"|literatur(?:verzeichnis)?|quellen(?:verzeichnis)?|список литературы|литература|参考文献"
    ),
    "appendix": (
        r"(?:technical )?(?:appendix|appendices)(?:[ :.].{0,80})?|supplement(?:ary|al)(?: materials?| information)"
        r"|(?:\w+ )?(?:paper |reproducibility )?checklist"
    ),
    "acknowledgments": _ACKNOWLEDGING,
    "other": (
        r"conclusions?(?: and future work)?|discussion|related works?|background|methods?|experiments|results"
        r"|limitations|ethics statement|ethical considerations|reproducibility statement|impact statement"
        r"|broader impacts?(?: statement)?"
    ),
}
_SECTION = lazy(
    rf"(?:[■§▪] ?)?{_NUMBERING}(?:"
    + "|".join(f"(?P<{name}>{words})" for name, words in _SECTIONS.items())
    + r")\s*[.:]?",
    re.IGNORECASE,
)
_SPLIT_CAPITAL = lazy(r"\b([A-Z]) (?=[A-Z])")
_LETTER_SPACED = lazy(r"(?:[^\W\d] ){4,}[^\W\d]")
PARTICLES = frozenset(
    {"de", "van", "von", "der", "den", "da", "del", "di", "la", "le", "bin", "al", "dos", "ter", "ten", "du"}
)

AFFILIATION = lazy(any_of("affiliation_words"))
AUTHOR_NOTE = lazy(
    r"equal(?:ly)?\s+(?:\w+\s+)?(?:contribut|advis|supervis)|contributed\s+equally|correspond(?:ing\s+author|ence\s*(?:to|:))"
    r"|(?:work|research)\s+(?:\w+\s+){0,3}(?:done|performed|conducted|completed|carried\s+out)\s+(?:while|during|when|at|as)\b"
    r"|(?:joint|co-?|shared)\s*(?:first|senior|last)[ -]author|authors?['’]?s?['’]?\s+(?:present\s+)?(?:address|contact)"
    r"|(?:present|permanent|current|electronic)\s+(?:address|mail)\s*:|\bon\s+leave\s+from\b|(?-i:\bAlso\s+at\s+[A-Zt])"
    r"|\binternship\s+at\b|\bproject\s+lead|\be-?mails?(?:\s+address(?:es)?)?\s*:",
    re.IGNORECASE,
)
AUTHOR_LABEL = lazy(
    r"[*_]*(?:(?:Authors?|Affiliations?|Corresponding [Aa]uthors?|Correspondence|E-?mail)[*_]*\s*:"
    r"|Contact[*_]*:[*_]*\s+[A-Z]\w+ [A-Z]|(?:Copyright\s+)?©\s*\d{4})"
)
IS_WITH = lazy(r"\b(?:is|are|was|were)\s+(?:\w+\s+)?(?:with|at)\s+(?:the\s+)?[A-Z]|\b[Nn]ow\s+at\b")
ARXIV_STAMP = lazy(r"arXiv:\s?(?:\d{4}\.\d{4,5}|[a-z.-]+/\d{7})v\d+\s+(?:\[|\d)")
VENUE_LINE = lazy(
    r"(?:Under review|Published|Accepted|Submitted|To appear|Presented|Appearing)\s+(?:as|in|at|to|for|by)\s+"
    r"(?:an?\s+(?:\w+\s+)?paper|publication|submission|the\s+[A-Z\d]|[A-Z\d])"
    r"|Preprint\b(?:\.|$|\s+submitted)|Proceedings\s+of\s+(?:the\s+)?[A-Z\d]|(?<!\d)\d+(?:st|nd|rd|th)\s+(?:\w+\s+){0,2}Conference\s+on\b"
)
NOTICE = lazy(
    r"©|c⃝|\bCopyright\s+(?:\(?[cC]\)?\s*)?(?:\d{4}|held|is\s+held)|All\s+rights\s+reserved|Permission\s+to\s+(?:make|copy)"
    r"|Reference\s+[Ff]ormat\s*:|\bIS[BS]N\b|\bDOI\b\W{0,3}(?:10\.|http)|\b(?:Received|Revised|Accepted|Editor)\s*:|Manuscript\s+received"
    r"|^\(?Received\s+(?:\d|[A-Z]\w+\s+\d)|Reviewed\s+on\s+OpenReview|Creative\s+Commons\s+Attribution|^Citation\s*:"
    r"|^(?:Communicated|Edited|Reviewed|Recommended)\s+by\b|^(?i:arXiv\s+e-?print)"
)
YEAR = lazy(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_PROSE_LOWER_CASE_SHARE = 0.52
_NOT_ALPHANUMERIC = lazy(r"[\W_ˆˇ]+")
_ASCII_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_LETTERS_ONLY = bytes(ord(bytes([code]).lower() if bytes([code]).isalpha() else b" ") for code in range(256))


def without_emphasis(text: str) -> str:
    """Return a text on one line, without markdown's or HTML's emphasis and heading symbols."""
    return " ".join(_EMPHASIS.sub("", text).split())


@lru_cache(maxsize=4096)
def _section_name(text: str) -> str | None:
    plain = (
        without_emphasis(text) if "*" in text or "_" in text or "#" in text or "<" in text else " ".join(text.split())
    )
    if plain[1:2] == " " and _LETTER_SPACED.fullmatch(plain):
        plain = plain.replace(" ", "")
    # Small capitals often come out as "R EFERENCES".
    found = _SECTION.fullmatch(plain) or (plain.isupper() and _SECTION.fullmatch(_SPLIT_CAPITAL.sub(r"\1", plain)))
    return found.lastgroup if found else None


def section_name(text: str) -> str | None:
    """Return the kind of section that a heading names, such as "abstract" or "references", or None.

    The kinds are the keys of `_SECTIONS`.
    """
    return _section_name(text) if 1 < len(text) <= 120 else None


def fold(text: str) -> str:
    """Return only a text's letters and digits, in lower case and without accents."""
    if text.isascii():
        return text.encode().translate(None, _ASCII_NOT_ALPHANUMERIC).lower().decode()
    return _NOT_ALPHANUMERIC.sub("", decomposed(text).casefold())


def plain_words(text: str) -> list[bytes]:
    """Return a text's ASCII words in lower case. Looking them up in a set is far cheaper than a search for each."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def is_prose(text: str, least_words: int = 12) -> bool:
    """Return whether a text, in any language, runs on in sentences, unlike names, addresses, labels and tables."""
    words = text[:2000].split()
    if len(words) >= least_words:
        lower_case = [word for word in words if word[0].islower() and "@" not in word]
        if len(lower_case) > _PROSE_LOWER_CASE_SHARE * len(words):
            return True
    # Chinese, Japanese and Korean have no case, and are counted by the character.
    if text.isascii() or max(text[:400]) <= "\u2e7f":
        return False
    return sum(char > "\u2e7f" and char.isalpha() for char in text[:400]) > 4 * least_words


def ends_sentence(text: str) -> bool:
    return text.rstrip("\"'”’)]*_ \n").endswith((".", "!", "?", ":", "。"))


def may_be_a_name(text: str) -> bool:
    """Return whether a text is two or three capitalized words."""
    words = without_emphasis(text).split()
    return 2 <= len(words) <= 3 and all(word[0].isupper() for word in words)


def looks_like_names(text: str) -> bool:
    """Return whether a line is a list of people, as opposed to more of a title."""
    if "@" in text or re.search(r"\bAnonymous\b|Universit|\bDepartment of", text):
        return True
    parts = [part.split() for part in re.split(r",|\band\b|&|·|\t", re.sub(r"[\d*∗†‡§¶]", "", text))]
    parts = [words for words in parts if words]
    shaped = all(2 <= len(words) <= 3 and all(word[0].isupper() for word in words) for words in parts)
    return shaped and (len(parts) > 2 or (len(parts) == 2 and "," in text) or bool(re.search(r" [A-Z]\. ", text)))
