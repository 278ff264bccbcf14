"""Find what leads to the authors without their names: a workplace, a cluster, an ethics board, a path or a licence.

Each finder reads one sentence, and has a quick test of a text and its `plain_words` that spares most sentences.
"""

import re
from collections.abc import Iterator

from ps_tools.papers.identity.citations import CITATION, WE, YEAR
from ps_tools.papers.identity.institutions import institution_spans
from ps_tools.papers.identity.links import ANONYMOUS, BORROWED
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import LISTS, any_of, is_common

_Spans = Iterator[tuple[int, int]]
_PROPER_NAME = lazy(r"(?<=[\s(\"“])[A-ZÀ-Þ][\w&+-]*(?:(?: of| de)? [A-Z][\w&+-]*)*")
_PLACE = lazy(
    rf"\b(?:[A-Z][\w&.'’-]+ ){{1,4}}(?=[A-Z])(?:(?i:{any_of('place_words')})|Health(?:care)?|Technologies|Robotics|AG|Corp\.?|Research)\b(?!-)"
    rf"|\b{any_of('institution_prefixes')} [A-Z][\w-]+|\bUniversi\w+ [A-Z]\w+"
)
_WELL_KNOWN = any_of("organizations", "short_names")
_AT_WELL_KNOWN = lazy(
    rf"\b(?:[Aa]t|within|inside|across|joined|(?:students|staff|employees|colleagues|engineers|campus) (?:of|from)) (?:the )?{_WELL_KNOWN}\b(?! Gym| Cars| Dogs| Colab| Cloud)|\b[Oo]ur {_WELL_KNOWN} [a-z]|\b{_WELL_KNOWN}(?:['’]s)? (?:campus|students|undergrad|employees|staff|engineers|colleagues|production|internal)"
)
_WORKPLACE = any_of("workplaces")
_OUR_PLACE = lazy(
    rf"\b(?:[Oo]ur|[Mm]y|author['’]?s['’]?) (?:\w+ ){{0,2}}{_WORKPLACE}(?:,| at| in| within| \(| here at|, namely|['’]s \w+ at) ?(?:the )?(?!Section|Table|Figure|Appendix)[A-Z]\w"
    r"|\b(?:[Hh]ere at|[Ww]e at|intern(?:ship|ing)? (?:at|with)|[Aa]s (?:employees|members|interns|staff|researchers|engineers) (?:of|at)|(?:[Ww]e|[Aa]uthors?) (?:\w+ ){1,2}(?:employed|affiliated|based) (?:at|by|with)|[Oo]ur (?:employer|affiliation)|(?:[Ww]e|[Aa]uthors?) (?:are|is|were|was|work) (?:\w+ )?(?:at|for)) (?:the )?[A-Z]\w"
    rf"|(?:^At|\bat) (?:[A-Z][\w&-]+,? ){{1,4}}(?:where )?(?:we (?:work|serve|operate|run|deploy\w*)|our (?:own )?{_WORKPLACE})\b"
    rf"|\b[A-Z][\w&-]+(?:,| \() ?(?:our|the authors['’]) (?:\w+ )?{_WORKPLACE}"
    r"|\b(?i:undergraduates|students|employees|volunteers) (?:at|from) (?:the )?[A-Z][a-z]+[A-Z]\w*"
    r"|\b(?:in production|deployed|internal\w*|in-house|production \w+|live traffic)(?: \w+){0,3} (?:at|within|inside) (?:the )?[A-Z]\w"
    r"|\b[A-Z][a-z]\w+['’]s (?:internal(?! knowl| state| repr)|production|in-house)\b|\bour [A-Z]\w+ (?:[A-Z]\w+ )?(?:campus|offices?|colleagues|headquarters)"
)
_DONE_THERE = lazy(
    r"\b(?:recruit|conducted|carried out|performed|took place|collected|deployed|enrol|participants|students|annotators|volunteers|undergrad"
    r"|correspondence|department of|school of|affiliat|campus|employees|staff|admitted|treated|recorded|acquired|hosted|internal|in-house|courses?)",
    re.IGNORECASE,
)
_MACHINE = r"(?i:super-?computers?|supercomputing|HPC|high[- ]performance comput\w+|clusters?\b|comput(?:e|ing) (?:cent(?:er|re)|facilit\w+|grid|service|resources|infrastructure|platform|system)|testbed)"
_NAMED_MACHINE = lazy(
    rf"(?<!^)\b((?:[A-Z][\w'’+-]+ ){{1,4}})(?:\(\w+\) )?(?:(?:GPU|CPU|compute|computing|research|national|shared|high[- ]performance|[Tt]ier-\d) ){{0,3}}{_MACHINE}"
    rf"|{_MACHINE},? (?:called |named |at |of |\(|[\"“'])?(?:the )?((?:[A-Z][\w-]+ ?){{1,3}})"
    rf"|\b(?:on|using) ((?:[A-Z][\w-]+ ?){{1,3}}), (?:our|the|an?) [^,]{{0,60}}{_MACHINE}"
)
_COMPUTING = lazy(
    r"\b(?:GPU|CPU|HPC|nodes?\b|[Cc]omput|[Ss]uper-?comp|jobs?\b|[Ss]lurm|hours|[AHV]\d00|ran\b|runs?\b|train|[Ee]xperiment|allocation|[Ss]imulations|sweeps?\b)"
)
_KNOWN_MACHINE = lazy(
    rf"\b{any_of('clusters')}\b|Supercomput\w+ Cent\w+|\b(?:login|node|gpu|hpc|cluster)[\w-]*\.[\w.-]+\.(?:edu|ac\.\w\w|de|ch|fr|gov)\b"
    rf"|\bon (?:the )?({any_of('cluster_nicknames')})(?=[.,;]| with| at| using| \()"
    rf"|\b(?:r[au]n|out|performed|trained|executed|conducted) (?:\w+ ){{0,3}}on (?:the )?({_WELL_KNOWN}(?:['’]s)? (?!Cloud|Colab|TPU|Web|EC2|Azure|M\d|Cars|Dogs|Pets|Flowers|Sent|Reviews|Books|Speech|Street|Mech|Prize|Town|Grammar|Tesla|Titan|TITAN|GeForce|RTX|GPU|DGX|[A-Z]\d)[A-Z]\w+)(?=[.,;]| with| using)"
    r"|\b(?:partition|queue|allocation|[GC]PU[ -](?:hours|nodes?)) (?:of|on) (?:the )?(?!NVIDIA|Nvidia|Intel|Amazon|Google|Figure|Table|Section|Graph)([A-Z][a-z]{3,}(?: [A-Z][a-z]+)?)(?=[.,;]| with| at)"
)
_GENERIC_MACHINE_WORD = lazy(
    rf"(?i){any_of('hardware_words')}|table|figure|section|appendix|our|the|an?|all|each|we|in|on|for|this|[a-z]{{1,3}}\d{{2,}}[\w-]*|\w*means"
)
_ETHICS_BOARD = lazy(
    r"\b(?:(?:IRB|REB|IACUC|H?REC|ERB|CPP|METC)(?![A-Z]{2})|(?i:review (?:board|committee|panel)|ethic\w+ (?:\w+ ){0,2}(?:committee|board|approval|commission|panel|clearance|council|office|review|ID|protocol|application|reference|number|vote|authority)|(?:deemed|ruled|declared) exempt|exemption|(?:study|protocol|procedures?|experiments?) (?:\w+ ){1,3}approved|Ethik\w+|human subjects|animal care|comit[ée] d))"
)
_REFERENCE_NUMBER = r"(?=[\w./-]{0,40}\d[\w./-]{0,20}\d[\w./-]{0,20}\d)[A-Z\d][\w./-]{3,40}"
_NUMBERED = lazy(
    rf"(?:(?i:protocol|approval|reference|ref\.|number|no\.|study|application|ID|IRB|REB|REC|code|file|case)[ :.#(-]{{0,4}}|#|\()(?:[A-Z]{{1,6}} )?(?!{YEAR}[).,;]|\d+\.\d+\b(?![./-]\d))(?P<number>{_REFERENCE_NUMBER})"
)
_BOARD_OF = lazy(
    r"(?<!^)\b([A-Z][\w-]+)(?:['’]s)? (?:IRB|REB|IACUC|Institutional|Research Ethics|Ethic|Human|Regional|Cantonal)|(?:(?:Board|Committee|IRB|board|committee|Commission|Authority) (?:of|at|in)|(?:exempt|approved|reviewed) by|approval from) (?:the )?([A-Z][\w-]+)"
)
_PATH = lazy(
    r"(?:(?:(?<![\w:/])|(?<=file://))(?:/[\w.-]{1,30}){0,4}?/(?:home\d?|homes|[Uu]sers?|scratch\d?|u|work|people|students?|gpfs|nfs|lustre)|\b[A-Z]: ?[\\/]+(?:Users|Documents and Settings))"
    r"[/\\]+(?:\w/|(?:users?|home|scratch)/)?(?P<user>[A-Za-z][\w.-]{1,40})"
    r"|(?<![\w/])[~∼˜](?P<tilde>[a-z][\w.]{2,30})/|\b(?P<prompt>[a-z][\w.]{1,30})@[\w.-]{2,40}: ?[~∼˜/]"
    r"|(?:(?<![\w.:/])/(?:mnt|local\w*|tmp|opt|cluster|raid|ssd\d?|disk\d?|vol|workspace|nas|share\w*|fs\w*|data\d?|media|Volumes|storage|projects?|afs|net|srv|export|checkpoints?|content)(?:/[\w.-]{1,30}){0,2}?|\b(?:s3|gs):/|\b[D-Z]:)[/\\](?P<maybe>[A-Za-z][a-z._-]{4,30})[/\\]"
)
_GENERIC_USER = lazy(rf"(?i){any_of('generic_users')}\W*")
_LEGAL = lazy(
    r"©|c⃝|\([cC]\)(?=.{0,40}\d{4})|(?i:copyright|\b(?:licen[sc]|rights\b|CC[ -]BY|photo(?:graph)?\b|credits?:|permission (?:of|from)|property of))"
)
_THIS_WORK = lazy(r"\b[Tt]his (?:work|study|project|research)")
_PERSON = lazy(r"(?:[A-Z](?:[a-zà-ÿ]+(?:-[A-Z]?[a-z]+)?|\.) ){1,2}(?:(?:van|von|de|der) )?[A-Z][\w'’-]{2,}")
_NOT_A_PERSON = lazy(
    r"Commons|Apache|Licen|Public|International|Attribution|Inc\b|Google|Meta|Face|Foundation|Share|Commercial|Wiki|Getty"
)


def _first_words(*lists: str) -> frozenset[bytes]:
    """Return the first plain word of each entry of these word lists, in lower case."""
    entries = (re.sub(r"\\w\+ ", "", entry).replace("[eé]", "e") for name in lists for entry in LISTS[name])
    return frozenset(re.split("[^a-z]", entry.lower())[0].encode() for entry in entries)


_WORKPLACE_HINTS = _first_words("organizations", "short_names", "institution_prefixes") - {
    b"",
    b"state",
    b"max",
    b"meta",
}
_WORKPLACE_HINTS |= frozenset(
    b"""university universit universite universidad institute institut college hospital hospitals clinic infirmary laboratory
    laboratories lab labs school polytechnic campus company employer employees employed affiliated affiliation colleagues
    internship intern interns internal internally production deployed headquarters office offices startup firm staff health
    healthcare medical nhs technologies inc ltd gmbh llc corp corporation planck undergraduates""".split()
)
_AT_A_NAME = lazy(r"[Aa]t (?:the )?[A-Z]|our (?:\w+ ){0,2}\w+(?:,| in| within| \() ?(?:the )?[A-Z][a-z]")
_CLUSTER_HINTS = (
    _first_words("clusters", "cluster_nicknames", "organizations", "short_names")
    - {b"", b"state", b"meta", b"research", b"digital", b"compute", b"grid", b"great"}
) | frozenset(
    b"""supercomputer supercomputers supercomputing supercloud super hpc cluster testbed computing canada alliance lakes partition queue
    allocation hours nodes login facility""".split()
)
_BOARD_HINTS = frozenset(
    b"irb reb iacuc rec hrec erb cpp metc board committee panel ethics ethical exempt exemption approved ethikkommission subjects comit".split()
)
_HOLDER_HINTS = frozenset(
    b"copyright copyrighted license licensed licence licenced licensor filecopyrighttext rights cc photo photograph photos credit permission property".split()
)


def may_name_a_workplace(text: str, words: set[bytes]) -> bool:
    return not _WORKPLACE_HINTS.isdisjoint(words) or bool(_AT_A_NAME.search(text))


def may_name_a_cluster(_: str, words: set[bytes]) -> bool:
    return not _CLUSTER_HINTS.isdisjoint(words)


def may_name_a_board(_: str, words: set[bytes]) -> bool:
    return not _BOARD_HINTS.isdisjoint(words)


def may_hold_a_path(text: str, _: set[bytes]) -> bool:
    return (
        text.count("/") > 1
        or ":\\" in text
        or "Users" in text
        or "@" in text
        or ("/" in text and any(mark in text for mark in "~∼˜"))
    )


def may_name_a_holder(text: str, words: set[bytes]) -> bool:
    return not _HOLDER_HINTS.isdisjoint(words) or "©" in text or "c⃝" in text or "(c) " in text.lower()


def _named_places(sentence: str) -> _Spans:
    """Yield the spans of the institutions that a sentence names, by more lenient tests than a title's or an abstract's."""
    yield from institution_spans(sentence)
    for found in _PLACE.finditer(sentence):
        if found.start() or not all(map(is_common, found[0].split()[:-1])):
            yield found.span()
    for found in _AT_WELL_KNOWN.finditer(sentence):
        yield _name_in(found)


def _name_in(found: re.Match[str]) -> tuple[int, int]:
    """Return the span of the first proper name that starts within a match, or else that of the match."""
    name = _PROPER_NAME.search(found.string, found.start())
    return name.span() if name and name.start() < found.end() else found.span()


def workplace_spans(sentence: str) -> _Spans:
    """Yield the spans of the institutions that seem to be the authors'."""
    if ANONYMOUS.search(sentence):
        return
    if found := _OUR_PLACE.search(sentence):
        yield _name_in(found)
    is_about_authors = _DONE_THERE.search(sentence) or WE.search(sentence) or _THIS_WORK.search(sentence)
    if found or (is_about_authors and not BORROWED.search(sentence) and not CITATION.search(sentence)):
        yield from _named_places(sentence)


def cluster_spans(sentence: str) -> _Spans:
    """Yield the spans of the names of computing clusters."""
    if ANONYMOUS.search(sentence) or CITATION.search(sentence):
        return
    for found in _NAMED_MACHINE.finditer(sentence) if _COMPUTING.search(sentence) else ():
        context = sentence[: found.start()]
        if re.search("GPU|HPC|omput", found[0]):
            context += found[0]
        is_data_cluster = "luster" in found[0] and not re.search(
            r"\b(?:[Oo]n|using|used|of|by|from|to|at) (?:the |our )?$|GPU|HPC|omput", context
        )
        if (
            is_data_cluster
            or re.match(r" (?:split|cent|assign|label|size)", sentence[found.end() :])
            or found[0].endswith("clusters")
        ):
            continue
        name = found[1] or found[2] or found[3]
        if not all(_GENERIC_MACHINE_WORD.fullmatch(word) or len(word) < 3 for word in name.split()):
            yield found.span(found.lastindex or 0)
    yield from (found.span(found.lastindex or 0) for found in _KNOWN_MACHINE.finditer(sentence))


def board_spans(sentence: str) -> _Spans:
    """Yield the spans of the owner's name and the protocol number by which an ethics board can be traced."""
    if not _ETHICS_BOARD.search(sentence) or ANONYMOUS.search(sentence) or "Guidelines" in sentence:
        return
    for found in _BOARD_OF.finditer(sentence):
        if not is_common(owner := found[1] or found[2]) and owner not in (*LISTS["venues"], "IRB"):
            yield found.span(found.lastindex or 0)
    yield from (found.span() for found in re.finditer(rf"\b{_WELL_KNOWN}\b", sentence))
    yield from (found.span("number") for found in _NUMBERED.finditer(sentence))
    yield from _named_places(sentence)


def user_spans(sentence: str) -> _Spans:
    """Yield the span of the user's name in each path that has one."""
    for found in _PATH.finditer(sentence):
        user = found[found.lastindex or 0]
        is_a_word = all(is_common(word) for word in re.findall(r"[A-Za-z]+", user))
        is_generic = _GENERIC_USER.fullmatch(user) or re.search(r"/(?:user|username|ubuntu)/", found[0])
        if not is_generic and not (found["maybe"] and is_a_word):
            yield found.span(found.lastindex or 0)


def holder_spans(sentence: str) -> _Spans:
    """Yield the spans of the people that a copyright or a licence names."""
    if not _LEGAL.search(sentence) or "et al" in sentence or ANONYMOUS.search(sentence):
        return
    for found in _PERSON.finditer(sentence.title() if sentence.isupper() else sentence):
        first, *_, last = found[0].split()
        if not _NOT_A_PERSON.search(found[0]) and (first[1] == "." or not is_common(first)) and not is_common(last):
            yield found.span()
