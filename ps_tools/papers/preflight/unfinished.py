"""What is left over in a draft: missing references, placeholders, and notes between authors."""

import re

from ps_tools.papers.preflight.findings import match_offset
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.words import is_common

UNRESOLVED = lazy(
    r"(?:^|(?<=[\s(\[~,–-]))(?<![\"“'] )\?{2,}|[\[(](?:[^\[\]()?]{0,80}(?:\d|\?)[,;] ?)?\?(?: ?[,;] ?(?:[?\d]|[A-Z][a-z]{2})[^\[\]()]{0,80})?[\])]|(?:\b(?:by|of|in|see|from|[Ff]ollowing|and|to|[Aa]s|[Uu]nlike)|^) ?(?<![\w)])\?(?=[ ,.;])"
    r"|\(author\?\)|[\[(<](?i:(?:add |insert |missing |need |find )?(?:a )?(?:citations?|cite|refs?|references?|source)(?: needed| here| me| missing| required|\?+|:[^\])]{0,60})|cite|citation|ref)[\])>]"
    r"|\((?i:cite\b|(?:add|need|insert|find)s? (?:a )?(?:citation|ref|source))[^)]{0,60}\)|^(?!.*(?:\b[Yy]our?\b|\w\.\w+ ?\(|=|\b(?:answer|output|empty|list|return)s?\b)).*(?<=[a-z] )(?:\[ ?\]|\(\))(?=[.,;])|[\[(][a-z]{3,}:?_?(?:19|20)\d\d[a-z]{2,}[\])]|\b(?:fig|tab|sec|eq):[a-z][\w-]+|\[(?:CITE|REFS?|add|insert|cite)\b(?!,)[^\]]{0,60}\]|\\(?:cite[pt]?|ref|[cC]ref|eqref)\{|Reference source not found|Bookmark not defined|\bCITE\b|\b(?:Figure|Table|Section|Appendix|Fig\.|Eq\.) (?:XX+|\?|REF)|et al\.,? \(?(?:\?{2,}|20XX|YEAR|XXXX)"
)
TODO = lazy(
    r"\b(?:TO ?-?DO|FIX ?ME|TB[DAC]|(?<= )TK(?:TK)?(?=[ .,])|PLACEHOLDER|WIP)\b(?!-)|\b(?i:to-?do|fixme) ?[:(]|(?i:lorem ipsum)|(?<![\w/.-])(?:X{2,3}(?:\.X+)?|X\.X+|xx\.x+|NN)(?: ?%| (?:points|percent|GPU|hours)|(?<=XX)(?=[ :.,])|(?<=\.X)(?=[ .,])|(?<=\.XX)(?=[ .,]))|(?<=[a-z] )[XYZ]%|(?i:\bblah\b|\basdf|\bfill (?:this |me )?in later|(?:^|: )(?:add|insert|write|fill in) (?:a |the )?(?:caption|description|title|text|results|conclusion|numbers|figure|table)(?: here| later)?\W*$|[(\[][^()\[\]]{0,40}\b(?:(?:add|do|finish|update|fix) later|to come|to follow|forthcoming results|goes here|to add|needs work|incomplete|unfinished)[)\]])|(?<=[a-z] )\[(?:NUMBER|XX+|VALUE|DATE|NAME|DATASET|METHOD|RESULTS?|FIGURE|LINK|URL)\](?= [a-z]|\.)"
    r"|[\[<](?i:insert|add|fill|write|rewrite|update|describe|expand|finish|check|placeholder|to be|need|missing|results? (?:go|here|pending)|pending)\b(?!,)[^\]>]{0,120}[\]>]"
    r"|\b(?:INSERT|REWRITE|FILL IN|UPDATE THIS|REMOVE BEFORE|ADD [A-Z]{4,} HERE)\b|(?i:\b(?:to be (?:written|completed|filled in)|placeholder (?:text|figure|caption|numbers?)|(?:text|caption|figure|results|paragraph|abstract|table|numbers?) (?:will )?go(?:es)? here|(?:are|is) (?:a |just )?placeholders?(?= and| for now|[.,;])|before (?:the )?(?:submission|deadline|camera[- ]ready)|still (?:running|needs? to be (?:written|run|added))|(?:finish|write|rewrite|expand|fill in) this (?:section|paragraph|part|later)|coming soon|results pending)\b)"
)
_NOTE = lazy(
    r"(?:[\[({<*]\** ?|^(?=(?i:note|comment) ))(?:(?i:note|comment) (?:from |to |for |by )?)?@?(?P<who>[A-Z][a-z]{1,15}|[A-Z]{2,3})(?: (?:to|->|says|for) ?[A-Z]?\w*)?(?::| -+) (?P<said>[^\])}]{6,})"
    r"|(?<![\w.])@(?P<at>[A-Z][a-z]+)[,:]? (?P<told>.{6,})|^(?P<name>[A-Z][a-z]{1,15}|[A-Z]{2,3})(?: (?:to|->) [A-Z]\w+)?[:,] (?P<asked>.{6,})"
)
_CHAT = lazy(
    r"\b(?:I|you|your|me|please|pls|[Cc]an we|[Ss]hould we|[Dd]o we|let['’]s|not sure|double-?check|rewrite|reword|agreed?|OK|ok|too (?:long|strong)|fix|cut)\b|\?"
)
_ASIDE = lazy(
    r"\bI (?:would|think|changed|rewrote|moved|added|removed|cut|still|just|don['’]t|can['’]t|didn['’]t)\b|\bI['’](?:d|ll|m|ve)\b"
    r"|(?i:\b(?:let me know|not sure|guys|hey|do we (?:really |still |even )?(?:need|want|have)|(?<!how )should we|shouldn['’]t we|can we (?:cut|drop|move|say|add|remove)|(?<!: )(?:can|could|did) you|your call|btw|imo|fyi|we should(?: not|n['’]t)? (?:(?<!should )mention|cut|drop|probably|really)|let['’]s (?:add|cut|drop|move|remove|discuss|keep)|pls|please (?:fix|verify|update|rewrite|add|confirm))\b)"
    r"|^\[[A-Z]{2}\] [A-Z]|^[A-Z]\w+ (?:says|asks|thinks|wants)[: ]|\bfeel free to (?:revert|cut|change|edit)"
)
_DRAFT = lazy(
    r"(?i)\b(?:this (?:part|sentence|claim|is too|bit|number)|section|paragraph|intro|abstract|related work|caption|figure|fig|plot|table|notation|lemma|theorem|proof"
    r"|baselines?|ablations?|reviewers?|draft|rewr[io]te|reword|re-?run|cite|citation|appendix|mention|seeds|page limit|camera|tone|wording|numbers|experiments?|results)\b"
)
_DEADLINE = lazy(
    r"(?i)^\w+['’]s (?:comment|note|suggestion|edit)s?:|^(?:>>>|\*\*\*|!!+|%%) ?\w+:|(?-i:^(?:Ask|Check with|Ping|Remind|Waiting (?:for|on)) [A-Z][a-z]+ (?:whether|if|about|to|for)\b)|[.?!] ?/(?-i:[A-Z])\w+\)?$"
    r"|^\W?(?-i:[A-Z])\w{1,15}: (?:shorten|cut|move|drop|fix|rephrase|reword|tighten|expand|merge|clarify|remove|delete|update|redo|cite) (?:this|to|it|these|the (?:para|sec|fig|cap))"
    r"|\[[a-z]{2,3}: \w+ \w+ \w+|^\W?(?:agreed|done|good point|fair enough|hmm+|nope|yep|yeah)[,.!] .{0,60}\b(?:keep|cut|fixed|changed|moved|rewrote|added)\b|"
    r"\bnote to (?:self|co-?authors|all)\b|\b(?:before|until) (?:we submit|the deadline|Friday|Monday|tomorrow)\b|\breviewer (?:2|two) will|\b(?<!: )(?:can|could) (?:you|someone|somebody) (?:please )?(?:double-?check|check|re-?run|verify|fix|redo|update) th"
    r"|(?-i:\b(?:NOTE|COMMENT) ?(?:\(\w+\)|(?:from|to|for|FROM|TO|FOR) ?[A-Z]\w+))|(?:^--|[?.] (?:-{1,2}|[–—])) ?(?-i:[A-Z]\w{1,12})(?:[\])]|$)"
)
# Prompts and transcripts that a paper prints.
_SPEAKER = lazy(
    r"(?i)user|assistant|human|system|agent|ai|llm|gpt|q|a|bot|question|answer|prompt|input|output|response|claude|llama|alice|bob"
)


def note_in(sentence: str) -> int | None:
    """Return the offset of a note from one author to another, or None."""
    for found in _NOTE.finditer(sentence):
        author = found["who"] or found["at"] or found["name"]
        remark = found["said"] or found["told"] or found["asked"]
        is_signed = re.match(r"(?i)\W*(?:note|comment) (?:from|by) ", found[0]) or (
            author.isupper() and len(author) == 2
        )
        is_person = not _SPEAKER.fullmatch(author) and (not is_common(author) or is_signed)
        is_bracketed = found["who"] and found[0][0] == "[" and remark.count(" ") > 2
        is_addressed = re.match(r"(?i)\W*(?:note|comment) ", found[0]) or found["at"]
        if is_person and (
            is_bracketed or is_addressed or (_CHAT.search(remark) and (found["who"] or _DRAFT.search(remark)))
        ):
            return found.start()
    if (aside := _ASIDE.search(sentence)) and _DRAFT.search(sentence) and not re.search(r'["“”]', sentence):
        return aside.start()
    return match_offset(_DEADLINE, sentence)
