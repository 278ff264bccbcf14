"""Find links and e-mail addresses, and tell the authors' own links from those to others' work."""

import re
from collections.abc import Iterator, Sequence

from ps_tools.papers.identity.citations import CITATION, WE
from ps_tools.papers.identity.mentions import rare_surnames
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.words import any_of

# A link may be broken by a line end at any of its punctuation. Each branch starts with one, which keeps the search fast.
LINK = lazy(
    r":(?:(?<=http:)|(?<=https:)|(?<=ftp:)|(?<=HTTP:)|(?<=HTTPS:)|\s?/\s?/\s?\w|(?<=doi:)\s?10\.)"
    r"|\.(?:(?<=www\.)\s?\w"
    r"|(?<=\w\.)\n?(?:com|org|net|edu|gov|io|ai|co|dev|app|me|ly|cc|info|science|page|site|xyz|de|uk|cn|fr|ch|ca|jp)\n?/\s?[\w~∼˜]"
    r"|(?:(?<=[gG]it[hH]ub\.)|(?<=gitlab\.)|(?<=huggingface\.))\s?(?:com|io|co)\b"
    r"|(?<=\w\w\.)(?:html?\b|ru/\w|COM/)"
    r"|(?<=10\.)\d{4,5}/\w)"
)
EMAIL = lazy(
    r"@\s?(?:[A-Za-z\d][\w-]{1,60}(?:\.\n?[\w-]{1,60}){0,5}\.\n?(?:com|edu|org|net|gov|info|mil|tech|dev|[a-z]{2}(?<!\n..))\b"
    r"|[A-Za-z][\w-]{1,60}\.\n?(?:[\w-]{1,60}\.\n?){0,5}(?:example|[a-z]{3,8}(?=[\s,;)>]|\.?$)(?<=[a-z]{3}))(?<!\n...)"
    r"|[A-Z][A-Z\d-]{1,60}(?:\.[A-Z\d-]{1,60}){0,5}\.[A-Z]{2,3}\b)"
    r"|[\[({]at[\])}]\s?[\w-]{2,60}\s?(?:\.|[\[({]dot[\])}])\s?[a-z]{2}"
    r"| at [\w-]{2,60} dot [a-z]{2}"
)
PROJECT_HOST = lazy(any_of("project_hosts"), re.IGNORECASE)
ANONYMOUS = lazy(any_of("placeholders"), re.IGNORECASE)
# On its own, a domain is often a company's or a data set's name. It is a link when the reader is sent there.
_BARE_DOMAIN = lazy(r"\.(?:com|org|edu|ai|io)\b")
_POINTING = lazy(r"\b(?:at|[Vv]isit|[Ss]ee)\s[\w.-]+$")
_NAMED_LINK = lazy(r"(?<![\w\]])\[[A-Za-z][A-Za-z ]{2,60}\]\[[A-Za-z][\w-]{2,40}\]")
# A link ends at a space or at TeX's markup. One that a line's end broke goes on after it.
_HEAD = lazy(r"""(?:\{[^{}@]{1,200}\}|(?:[^\s{}\\$|(\[<"“']|\\[_%#&~])*+\n?)$""")
_TAIL = lazy(r"""(?:[^\s{}\\$|\]]|\\[_%#&~]|(?<=[/_:=-])\n(?=\S)|(?<=\.)\n(?=[a-z\d]\S*[/.]\S))*(?<![.,;:!?)\]>"”'])""")
_MAX_LINK_CHARACTERS = 500

# Whose a link is cannot be known, but the sentence around it usually says.
_OURS = lazy(
    r"\b(?:our\s+(?:\w+\s+)?(?:code|implementation|data(?:set)?|models?|repo\w*|website|demo|benchmark)s?\b(?![^.]{0,500}\b(?:based|built|uses?)\b)"
    r"|we\s+(?:\w+\s+)?(?:release|provide|publish|share|make|open))\b|project\s+(?:page|website)"
    r"|^\W*+\d*+\s*+(?:the\s+|all\s+)?(?:source\s+)?code\b|\bcode\b[^.]{0,60}\b(?:available|found|released|accessed)\b",
    re.IGNORECASE,
)
_PERSONAL = lazy(
    any_of("personal_pages") + r"|\b(?:[Oo]ur|[Mm]y|author['’]s) (?:personal )?(?:\w+ )?"
    r"(?:home ?page|web ?(?:site|page)|blog|profile|account|channel|handle)\b.{0,60}(?:\w\.\w\w|@\w)"
)
_OFFERED = lazy(
    r"\b(?:[Oo]ur|[Mm]y|[Ww]e (?:\w+ ){0,2}(?:release|provide|publish|share|host|upload|made|make|put|maintain)\w*|available|can be|hosted|released|uploaded|posted|lives?|this (?:paper|work|project)|[Aa]dditional|[Mm]ore|provided|announced|[Uu]pdates|[Cc]heckpoints|[Ll]ogs|[Ss]cripts|[Cc]ode|[Ff]ollow us|[Cc]ontact|reproduc\w+|replicat\w+|this study|repository|[Vv]ideos?|[Dd]emos?|[Ss]upplement\w+)\b"
)
_USED = lazy(
    r"\b(?:[Ww]e (?:\w+ )?(?:use|initiali[sz]e|start|load|adopt|employ|follow|take|took|obtain|download|adapt)\w*|using|baselines?|implementation (?:of(?! our)|from|by))\b"
)
BORROWED = lazy(
    r"\b(?:public(?:ly)?|open[- ]source\w*|official|their|original|third[- ]party|(?:released|provided|published|maintained|developed|made available) by"
    r"|(?:adapted|taken|obtained|downloaded|borrowed) from|based on|builds? (?:up)?on|courtesy)\b",
    re.IGNORECASE,
)


def link_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each link."""
    yield from (_widened(found) for found in LINK.finditer(text))
    if "][" in text:
        yield from (found.span() for found in _NAMED_LINK.finditer(text))
    for found in _BARE_DOMAIN.finditer(text):
        if _POINTING.search(text, max(0, found.start() - 80), found.start()):
            yield _widened(found)


def address_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each e-mail address."""
    if "@" in text or "at]" in text or "at)" in text or "at}" in text or " dot " in text:
        yield from map(_widened, EMAIL.finditer(text))


def _widened(found: re.Match[str]) -> tuple[int, int]:
    """Extend the part that gives a link or an address away to the whole of it."""
    text, (start, end) = found.string, found.span()
    reach = max(0, start - _MAX_LINK_CHARACTERS)
    # The name before "[at]" is a word of its own.
    start -= text[start] in "[({" and text[start - 1 : start] == " "
    word_start = max(reach, text.rfind(" ", reach, start))
    head = _HEAD.search(text, reach if text[start - 1 : start] == "}" else word_start, start)
    tail = _TAIL.match(text, end, end + _MAX_LINK_CHARACTERS)
    return head.start() if head else start, tail.end() if tail else end


def own_links(sentence: str, names: Sequence[str]) -> list[tuple[int, int]]:
    """Return the spans of a sentence's links that seem to lead to the authors, by their names or by its wording."""
    links = sorted({*link_spans(sentence), *(_widened(found) for found in PROJECT_HOST.finditer(sentence))})
    links = links or [_widened(found) for found in _PERSONAL.finditer(sentence)]
    if not links or ANONYMOUS.search(sentence):
        return []
    words = " ".join(word for word in sentence.split() if "/" not in word)
    if _OURS.search(words) or _is_offered(sentence, words, sentence[: links[0][0]]):
        return links
    return [span for span in links if any(name in fold(sentence[slice(*span)]) for name in rare_surnames(names))]


def _is_offered(sentence: str, words: str, lead: str) -> bool:
    """Return whether a sentence offers its link as the authors' own, and does not say whose work it uses.

    `words` are the sentence without its links, and `lead` is the part before them.
    """
    unstated = re.sub(r"(?i)public\w*|open[- ]source\w*|(?<=be )\w+ed from", "", words)
    if BORROWED.search(unstated) or CITATION.search(words):
        return False
    if _PERSONAL.search(sentence) and " " in sentence.strip():
        return True
    # A note that opens with a link says what is found there, whoever's it is.
    return any(map(str.isalpha, lead)) and bool(_OFFERED.search(words) or WE.search(words)) and not _USED.search(words)
