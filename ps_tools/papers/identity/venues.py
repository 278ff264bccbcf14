"""Recognize wording by which a paper says where it was accepted or submitted, and where or by whom it was done."""

import re

from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import plain_words
from ps_tools.papers.structure.words import LISTS, any_of

_ACRONYMS = any_of("venues")
_EDITION = r"(?:[ -]?20\d\d|\s?['’]\d\d)\b"
VENUE = (
    rf"(?:\b(?i:{_ACRONYMS})(?:{_EDITION}|[ -]?\d\d\b|\b)|\b[A-Z][a-z]{{0,12}}[A-Z][A-Za-z]{{0,12}}{_EDITION}"
    r"|\b(?i:conference|workshop|symposium|journal|proceedings)\b"
    r"|\b(?:Transactions|Letters|Nature|Neural Information Processing|Annual Meeting)\b)"
)
NAMED_VENUE = rf"\b(?i:{_ACRONYMS})(?:{_EDITION}|[ -]?\d\d\b|\b)"
_HONOUR = r"(?i:oral|spotlight|poster|camera[- ]ready|(?:best|outstanding)\s(?:\w{1,12}\s)?paper)\b"
_ADVERBS = r"(?:(?:\w{2,14}ly|also|now|just|already|first|since|been|being|be)\s){0,4}"
_STATUS = (
    r"(?:accepted|published|submitted|presented|rejected|selected|to\sappear|to\sbe\s(?:published|presented)"
    r"|(?:will\s)?appear(?:s|ed|ing)?|forthcoming|in\spress|(?:under|in)\s(?:[\w-]{4,12}\s)?(?:review|submission))"
)
_WHERE = (
    r"(?:\s?[:@(,]|\s(?i:as|at|in|to|for|by|with|papers?)\b|(?=\s[A-Z]))"
    rf"[^.!?]{{0,80}}?(?:{VENUE}|\b{_HONOUR}|\b(?i:publication|presentation)\b)"
)
_PAPER = r"(?:paper|work|manuscript|article|submission|study|research|preprint|version|draft)"
_THIS_PAPER = (
    rf"(?i:\b(?:this|our|my|the\spresent|the\scurrent)\s(?:\w{{1,12}}\s)?{_PAPER}"
    rf"|^\W{{0,3}}(?:(?:the\s)?{_PAPER}|it|this|these\sresults)"
    r"|\b(?:short(?:er)?|preliminary|earlier|previous|extended|full|final|conference)\sversion)"
)
_AUXILIARY = r"(?i:,?\s(?:(?:which|that)\s)?(?:(?:was|were|is|are|has|have|had|will|got)\s)?)"
_OPENING = r"[\W_]{0,4}(?i:(?:note|comments?|update|status|news|venue)\W{1,4})?"

# Without a subject, it can only be about the paper itself.
_STATUS_WITHOUT_SUBJECT = lazy(
    rf"{_OPENING}(?i:{_ADVERBS}{_STATUS})(?:{_WHERE}|(?<=ccepted)[\W_]{{0,4}}$|(?<=review)[\W_]{{0,4}}$)"
    rf"|{_OPENING}(?i:accepted|published|to\sappear|under\sreview|forthcoming)\s(?i:at|in|to|by)\s(?:the\s)?"
    r"(?!Tab|Fig|Sec|App|Alg)[A-Z][\w&'’-]{1,30}(?:,?\s(?:[A-Z\d][\w&'’-]{0,30}|of|on|and)){0,8}[\W_]{0,4}$"
    rf"|{_OPENING}(?i:(?:to\sappear|in\spress|accepted\s(?:manuscript|version|paper))[\W_]{{0,4}}$"
    r"|(?:this\sis\s)?(?:the\s|an?\s|our\s)?(?:final\s)?camera[- ]ready\b)"
)
_STATUS_WITH_SUBJECT = lazy(
    rf"{_THIS_PAPER}{_AUXILIARY}(?i:{_ADVERBS})(?:(?i:{_STATUS}){_WHERE}|(?i:accepted|under\s(?:review|submission))[\W_]{{0,4}}$"
    r"|(?:accepted|published|forthcoming|to\sappear)\s(?:at|in|by)\s(?:the\s)?[A-Z][a-z]{2,30}\s[A-Z][a-z]"
    rf"|(?i:won|received|awarded)\s[^.]{{0,40}}?\b{_HONOUR})"
    rf"|\b[Ww]e\s(?:will\s|have\s)?(?i:{_ADVERBS})(?:present(?:ed)?|published|submitted)\s(?:this|it)\b"
    rf"(?:\s{_PAPER})?\s(?:at|in|to|as)\s[^.]{{0,40}}?{VENUE}"
    rf"|\b(?:[Tt]his|[Oo]ur)\s(?:is\san?\s)?(?:accepted\s)?{NAMED_VENUE}\s(?:{_PAPER}|{_HONOUR})"
    rf"|(?i:\b(?:this\sis|version\sof)\s(?:an?|the|our)\s(?:[\w'’-]{{1,14}}\s){{0,2}}{_PAPER})"
    rf"{_AUXILIARY}(?i:{_ADVERBS}{_STATUS}){_WHERE}"
    rf"|\b(?i:(?:its|our|paper['’]s)\sacceptance|acceptance\sof\s(?:this|our)\s{_PAPER}){_WHERE}"
)
_VERDICT = r"(?:accept|reject)(?:ed)?\b"
_LABELLED_VERDICT = rf"(?i:(?:final\s)?(?:decision|status|outcome|recommendation)\s?[:=-]\s?(?:desk[ -])?{_VERDICT})"
_DECISION = lazy(rf"[\W_]{{0,4}}{_LABELLED_VERDICT}(?:\W{{1,3}}\w{{1,12}}){{0,2}}[\W_]{{0,4}}$")
DECISION_IN_A_TITLE = lazy(
    rf"{_LABELLED_VERDICT}[^)\]]{{0,20}}(?=[)\]]|$)|(?<=[(\[])(?i:{_VERDICT})(?=[)\]])"
    r"|(?<=[-–—|:]\s)(?i:accepted|rejected)$|^(?i:accepted|rejected)(?=\s?[:|]|\s[-–—]\s)"
    r"|(?<=[a-z]\s)(?:ACCEPT|REJECT)(?:ED)?$"
)
_CONTEST = lazy(r"\b(?:competition|challenge|shared task|leaderboard)\b", re.IGNORECASE)
_VENUE = lazy(VENUE)
_NAMED_VENUE = lazy(NAMED_VENUE)
_HONOURED = lazy(rf"\b{_HONOUR}")
_LABEL_WORDS = lazy(
    rf"{VENUE}|\b(?:{_HONOUR}|(?i:an?|the|at|in|of|as|for|and|main|track|long|short|full|papers?|presentation|talk|award"
    r"|winner|findings|version|submission|accept(?:ed)?|highlight|final|top|venue)\b)|[\W\d_]"
)
_CITED_PROCEEDINGS = lazy(r"\W{0,3}(?:In\s)?Proceedings\sof\s(?:the\s)?[A-Z\d]")
_UNDECIDED = lazy(r"\b(?:submi(?:tted|ssion)|review|reject(?:ed)?|not\saccepted)\b", re.IGNORECASE)
_DECIDED = lazy(
    r"(?<!not )(?<!not yet )(?<!not been )(?<!if )\b(?:accepted|published|to\sappear|appear(?:s|ed|ing)\s(?:in|at)"
    rf"|will\sappear|presented\s(?:at|as)|in\spress|forthcoming|proceedings|{_HONOUR})\b",
    re.IGNORECASE,
)

_SOMEONE = r"(?:the\s)?(?!Anonym)[A-ZÀ-Þ]"
_ORIGIN = lazy(
    r"(?i:\b(?:this|our|the\spresent)\s(?:work|research|study|project|paper)|^\W{0,3}(?:the\s)?(?:work|research))"
    rf"\s(?:(?:was|is|has)\s)?{_ADVERBS}(?:in\spart\s)?"
    r"(?:done|performed|conducted|carried\sout|completed|undertaken|written|authored|prepared|developed|led)\s"
    rf"(?:\w{{2,14}}ly\s|in\spart\s)?(?:by\s(?:us|the\sauthors?)\s)?"
    rf"(?:(?:at|by|in\scollaboration\swith)\s{_SOMEONE}(?![^.]{{0,60}}?(?:et\sal|\d{{4}}\)|\[\d))"
    rf"|(?:while|whilst|during|when|as)\b[^.]{{0,80}}?\b(?:intern(?:ship|ing|s)?\b|(?:at|with|visiting)\s{_SOMEONE}))"
    r"|\b(?:[Tt]he\s(?:\w{4,6}\s)?authors?|We|I)\s(?:is|are|am|was|were)\s(?:\w{2,14}ly\s|all\s|now\s)?"
    rf"(?:affiliated\swith|employed\s(?:at|by)|(?:researchers|a\s(?:team|group)|students)\s(?:at|from))\s{_SOMEONE}"
    rf"|^The\sauthors\sare\s(?:with|at|from)\s{_SOMEONE}"
    rf"|\bWe\s(?:did|conducted|performed|carried\sout)\sthis\s(?:work|research|study)\s(?:while\s)?at\s{_SOMEONE}"
)
_MAX_SENTENCE_CHARACTERS = 600
# Words that settle it, and words that are common enough to need their neighbours.
_RARE_WORDS = frozenset(venue.lower().encode() for venue in LISTS["venues"]) | frozenset(
    b"accepted acceptance published publication submitted submission forthcoming oral spotlight poster presentation"
    b" conference workshop symposium journal proceedings affiliated".split()
)
_COMMON_WORDS = frozenset(
    b"appear appears appeared appearing presented selected rejected review press camera best outstanding done performed"
    b" conducted carried completed undertaken written authored prepared developed led employed researchers team group students"
    b" authors did accept reject".split()
)
_IN_CONTEXT = re.compile(
    rb" (?:(?:appear\w{0,3}|presented|selected|rejected) (?:at|in|as|for|from|by)|to appear|(?:under|in) (?:\w+ ){0,2}review"
    rb"|in press|camera ready|(?:best|outstanding) (?:\w+ )?paper|employed (?:at|by)"
    rb"|(?:researchers|team|group|students) (?:at|from)"
    rb"|(?:decision|status|outcome|recommendation) (?:desk )?(?:accept|reject|rejected)"
    rb"|authors are|this (?:work|research|study) (?:while )?at"
    rb"|(?:work|research|study|project|paper) (?:(?:was|is|has|\w+ly|also|now|first|been|being|in|part) ){0,6}"
    rb"(?:done|performed|conducted|carried|completed|undertaken|written|authored|prepared|developed|led)) "
)


def has_hint(text: str, present: set[bytes] | None = None) -> bool:
    """Return whether a text may state its venue or origin, as few do. `present` is the set of its `plain_words`."""
    present = set(plain_words(text)) if present is None else present
    if not _RARE_WORDS.isdisjoint(present):
        return True
    common = _COMMON_WORDS & present
    words = plain_words(text) if common else []
    for word in common:
        index = -1
        for _ in range(words.count(word)):
            index = words.index(word, index + 1)
            if _IN_CONTEXT.search(b" %b " % b" ".join(words[max(0, index - 7) : index + 5])):
                return True
    return False


def states_venue(sentence: str) -> bool:
    """Return whether a sentence says that this paper was accepted, published or submitted."""
    text = " ".join(sentence[:_MAX_SENTENCE_CHARACTERS].split())
    if _STATUS_WITHOUT_SUBJECT.match(text) or _DECISION.match(text) or _STATUS_WITH_SUBJECT.search(text):
        return "ccepted" in text or not _CONTEST.search(text)
    return bool(_HONOURED.search(text)) and is_venue_label(text)


def is_venue_label(text: str) -> bool:
    """Return whether a text is only a venue and what the paper got there, as in "NeurIPS 2025 Oral"."""
    if len(text) > 150 or not (_VENUE.search(text) or _HONOURED.search(text)):
        return False
    if _CITED_PROCEEDINGS.match(text):
        return True
    is_specific = _NAMED_VENUE.search(text) or _HONOURED.search(text)
    return bool(is_specific) and not _LABEL_WORDS.sub("", text)


def states_origin(sentence: str) -> bool:
    """Return whether a sentence says where or by whom this work was done."""
    return bool(_ORIGIN.search(" ".join(sentence[:_MAX_SENTENCE_CHARACTERS].split())))


def says_accepted(note: str) -> bool:
    """Return whether a note about a paper, such as its arXiv comment, gives it as accepted.

    A venue's name alone does.
    """
    text = " ".join(note.split())
    if _DECIDED.search(text):
        return True
    is_template = re.search(r"template|format|style", text, re.IGNORECASE)
    return bool(_VENUE.search(text)) and not _UNDECIDED.search(text) and not is_template
