"""The checks on single sentences, which need no author's name. Each returns the offset of a fault, or None."""

import re
from collections.abc import Callable, Iterable, Iterator

from ps_tools.papers.identity.citations import self_citation_in
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.preflight.findings import Finding, match_offset
from ps_tools.papers.preflight.unfinished import TODO, UNRESOLVED, note_in
from ps_tools.papers.structure.layout import Block, Role
from ps_tools.papers.structure.sentences import sentence_spans

_LONGEST_SENTENCE = 1200


def _first(clue: Clue) -> Callable[[str], int | None]:
    return lambda sentence: min((span.start for span in identity_spans(sentence, [clue])), default=None)


# The first rule that matches gives the finding its kind.
_RULES: list[tuple[str, str, Callable[[str], int | None]]] = [
    ("todo", "unfinished text", lambda sentence: match_offset(TODO, sentence)),
    ("note", "a note between the authors", note_in),
    ("self_citation", "the authors cite their own work in the first person", self_citation_in),
    ("ethics", "an ethics board that can be traced", _first(Clue.ETHICS)),
    ("grant", "a grant's number", _first(Clue.GRANT)),
    ("path", "a path with a user's name", _first(Clue.PATH)),
    ("link", "a link to what seems to be the authors' own account", _first(Clue.OWN_LINK)),
    ("licence", "a copyright or licence names a person", _first(Clue.LICENCE)),
    ("cluster", "a named computing cluster", _first(Clue.CLUSTER)),
    ("institution", "an institution that seems to be the authors' own", _first(Clue.WORKPLACE)),
    ("unresolved", "a reference or citation that is missing", lambda sentence: match_offset(UNRESOLVED, sentence)),
]
# Tables, figures and listings are full of question marks, initials and quoted talk.
_ANYWHERE = ("path", "licence", "grant", "ethics")


def prose_findings(blocks: Iterable[Block]) -> Iterator[Finding]:
    """Yield a finding for each sentence that identifies the authors or is unfinished."""
    for block in blocks:
        is_running_text = block.role in (Role.PARAGRAPH, Role.FOOTNOTE, Role.CAPTION, Role.HEADING, Role.TITLE)
        for start, end in sentence_spans(block):
            sentence = " ".join(
                re.sub(r"(?<=[a-z])-\n(?=[a-z])|(?<=/)\n", "", block.text[start:end][:_LONGEST_SENTENCE]).split()
            )
            pages = [line.page for offset, line in block.lines if offset <= start]
            for kind, message, rule in _RULES:
                applies_anywhere = (
                    kind in _ANYWHERE
                    or (kind == "todo" and "TODO" in sentence)
                    or (kind == "unresolved" and "??" in sentence)
                )
                if (is_running_text or applies_anywhere) and (at := rule(sentence)) is not None:
                    yield Finding(kind, message, sentence, pages[-1] if pages else block.page or None, at)
                    if kind == "unresolved" or not UNRESOLVED.search(sentence):
                        break


def identifying_sentences(block: Block) -> Iterator[tuple[int, int]]:
    """Yield the spans of a block's sentences that could identify the authors."""
    rules = [rule for kind, _, rule in _RULES if kind not in ("todo", "unresolved")]
    for start, end in sentence_spans(block):
        sentence = " ".join(block.text[start:end][:_LONGEST_SENTENCE].split())
        if any(rule(sentence) is not None for rule in rules):
            yield start, end
