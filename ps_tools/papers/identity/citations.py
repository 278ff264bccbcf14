"""Authors who cite their own work in the first person."""

from ps_tools.papers.structure.patterns import lazy

WE = lazy(r"\b(?:[Ww]e|[Oo]urs?|us|[Mm]y|[Tt]he authors?|(?:first|second|third|last|lead|senior) author)\b")

YEAR = r"(?:19|20)\d\d[a-z]?"
_CITED = (
    rf"(?:\[[1-9]\d{{0,2}}(?:[,;–-] ?\d{{1,3}}){{0,9}}\]|\[[A-Z][A-Za-z+]{{1,6}}\d\d\]|[(\[](?:see |e\.g\.,? )?[A-Z][^()\[\]]{{2,120}}?\b{YEAR}[);,\]]"
    rf"|[A-Z][\w-]+(?: et al\.?| (?:and|&) [A-Z][\w-]+)?,? ?[(\[](?:{YEAR}|\d{{1,3}}\])|[Rr]efs?\. ?\[?\d)"
)
CITATION = lazy(_CITED)
_EARLIER = (
    r"(?:own|earlier|previous(?:ly \w+)?|prior|past|recent(?:ly \w+)?|former|companion|concurrent|published|forthcoming|older|early"
    rf"|last year's|preceding|predecessor|{YEAR}|workshop|conference|journal|[A-Z]\w*[A-Z]\w* ?['’]?\d\d(?:\d\d)?)"
)
_PUBLICATION = (
    r"(?:works?|papers?|publications?|articles?|preprints?|reports?|manuscripts?|research|surveys?|book|monograph)"
)
_OWNER = r"\b(?:[Oo]ur|[Mm]y|[Tt]he (?:\w+ )?author(?:s['’]|['’]s))(?: (?:group|lab|team)['’]s)?"
_DID = r"(?:\w{3,}ed|shown?|found|built|wrote|gave|made|began|took|put|laid|set|ran|saw)"
# A citation in a later clause, or after others are named, is theirs.
_SAME_CLAUSE = (
    r"(?:(?!;|\b(?:while|whereas|but|although|though|unlike|others|(?:recent|prior|other|related) works?)\b).){0,160}?"
)
_OWN_PRODUCT = lazy(
    r"\b[Oo]ur own (?:open[- ]source )?[A-Z]\w*[A-Za-z] (?:toolkit|library|package|framework|platform|software|system|tool|dataset|corpus|simulator)\b"
)
_ALWAYS_OWN = lazy(
    rf"{_OWNER} (?!own (?:work|research))(?!knowledge)(?:[\w-]+,? )?{_EARLIER} (?:[\w-]+ ){{0,2}}{_PUBLICATION}\b"
    rf"|{_OWNER} (?:[\w.'’]+ ){{0,2}}(?:thesis|dissertation)\b(?! (?:is|that))|\b(?:previous|earlier|prior|recent) \w+ (?:of ours|by us)\b|\b[Oo]ur (?:\w+ )?(?:series|line|sequence) of (?:papers|work)"
    r"|\b(?:preliminary|earlier|short(?:er)?|conference|workshop) version of this \w+ (?:\w+ ){0,3}(?:appeared|published|presented)"
    r"|(?:^In|, in) (?:an? )?(?:earlier|previous|prior|recent|past|companion) (?:work|paper|publication|article)s?,? (?:we|I)\b"
)
_OWN_IF_CITED = lazy(
    rf"(?<!to ){_OWNER} (?:[\w-]+ )?(?:{_EARLIER}|preliminary|original|first|initial) (?:(?!on |with |using )[\w-]+,? ){{1,5}}?(?:in )?{_CITED}"
    rf"|(?<!to )(?<!with )(?<!from )(?<!than )(?<!like ){_OWNER} (?:[\w-]+ ){{0,2}}(?:{_PUBLICATION}|library|toolkit|package)(?: [A-Z][\w-]+)? (?:in )?{_CITED}"
    rf"|\b(?:[Ww]e|I) (?:have |had |also )?(?:previously|earlier|recently|already|originally|ourselves|once) {_DID}\b{_SAME_CLAUSE}{_CITED}"
    rf"|\b(?:[Ww]e|I) (?:\w+ ){{0,2}}{_DID} (?:\w+ ){{0,3}}(?:previously|earlier|elsewhere|before|last year),? (?:in )?{_CITED}"
    rf"|^(?:Previously|Earlier|Recently|Elsewhere|Last year|\w+ years ago),? (?:we|I)\b{_SAME_CLAUSE}{_CITED}"
    rf"|^In {_CITED}.{{0,6}}?(?:we|I|our (?:group|lab|team))\b|{_CITED},? (?:where|in which) (?:we|I) (?:\w+ )?{_DID}\b"
    rf"|\b[Oo]ur (?:own )?(?:research )?(?:group|lab\w*|team)\b.{{0,160}}?{_CITED}|\b[Oo]ur own (?:[\w-]+ ){{1,4}}{_CITED}"
    rf"|\b[Ww]e (?:\w+ )?{_DID}\b.{{0,120}}?\b(?:(?:an? |our )(?:earlier|previous|prior|separate|recent) \w+|years? ago|elsewhere|in the past|last year)\b.{{0,60}}?{_CITED}"
    rf"|\b[Ww]e (?:\w+ )?(?:extend|build|continue|revisit|follow|reuse|improve|generali[sz]e|correct)\w* (?:\w+ ){{0,2}}our (?:(?!(?:up)?on |with |using |from |of )[\w-]+ ){{1,5}}{_CITED}"
    rf"|\b[Oo]ur (?:[\w-]+ ){{1,3}}(?<!differs )(?<!different )(?<!departs )(?<!differ )(?<!that )(?<!those )(?<!as )(?<!here )(?:from|in) {_CITED}"
    rf"|\b(?:[Aa]s|that|which|what|where) (?:we|I) (?:\w+ )?{_DID} (?:\w+ )?(?:in |at \w+ (?:\d+ )?){_CITED}"
    r"|\b(?:[Ww]e|I) (?:\w+ )?(?:introduced|proposed|showed|shown|proved|developed|presented|published|released|established|reported|coined|observed|noted|found|described|studied|argued|conjectured|demonstrated|explored|investigated|derived|discovered|identified|analy[sz]ed|solved|posed|raised|designed|built)"
    rf" (?:(?!\b(?:as|by|than|like|following|to|of|used|reported|described|proposed|introduced)\b)[^,;()]){{0,80}}?\bin {_CITED}"
    r"|\b(?:which|that) (?:we|I) (?:\w+ )?(?:introduced|proposed|developed|published|released|built|designed|created|co-?authored|wrote)\b"
    rf" ?(?:\w+ ){{0,3}}{_CITED}"
)
_BY_US = lazy(
    r"\b(?:(?:[Oo]ne|[Ss]ome|[Tt]wo|[Tt]hree|[Ss]everal|subset) of (?:us|the (?:present|current) authors)|(?:present|current) authors?"
    r"|(?:first|second|third|last|senior) author|by us|(?:by|from|in) (?:our (?:own )?(?:research )?(?:group|lab\w*|team))|(?:paper|work|study) of ours|co-?authors and I"
    rf"|(?:we|I) (?:\w+ )?(?:introduced|proposed|developed|published|released)(?: \w+){{0,2}} (?:previously|earlier|in {YEAR}))\b"
)


def self_citation_in(sentence: str) -> int | None:
    """Return the offset where a sentence cites the authors' work in the first person, or None."""
    if (
        not WE.search(sentence)
        and "author" not in sentence
        and " I " not in f" {sentence}"
        and "version" not in sentence
    ):
        return None
    if CITATION.search(sentence) and (found := _OWN_IF_CITED.search(sentence) or _BY_US.search(sentence)):
        return found.start()
    return found.start() if (found := _ALWAYS_OWN.search(sentence) or _OWN_PRODUCT.search(sentence)) else None


def is_sure_self_citation(sentence: str) -> bool:
    """Return whether a sentence calls an earlier publication the authors' own, and cites it."""
    found = _ALWAYS_OWN.search(sentence)
    return bool(found and CITATION.search(sentence, max(0, found.start() - 60), found.end() + 60))
