"""The checks on single sentences, which need no author's name. Each returns the offset of a fault, or None."""

import re
from collections.abc import Callable, Iterable, Iterator

from ps_tools.papers.preflight.citations import self_citation_in
from ps_tools.papers.preflight.findings import Finding, match_offset
from ps_tools.papers.preflight.traces import (
    account_in,
    cluster_in,
    ethics_in,
    grant_in,
    institution_in,
    licence_in,
    path_in,
)
from ps_tools.papers.preflight.unfinished import TODO, UNRESOLVED, note_in
from ps_tools.papers.rules.sentences import sentence_spans
from ps_tools.papers.structure.layout import Block, Role

_LONGEST_SENTENCE = 1200


# The first rule that matches gives the finding its kind.
_RULES: list[tuple[str, str, Callable[[str], int | None]]] = [
    ("todo", "unfinished text", lambda sentence: match_offset(TODO, sentence)),
    ("note", "a note between the authors", note_in),
    ("self_citation", "the authors cite their own work in the first person", self_citation_in),
    ("ethics", "an ethics board that can be traced", ethics_in),
    ("grant", "a grant's number", grant_in),
    ("path", "a path with a user's name", path_in),
    ("link", "a link to what seems to be the authors' own account", account_in),
    ("licence", "a copyright or licence names a person", licence_in),
    ("cluster", "a named computing cluster", cluster_in),
    ("institution", "an institution that seems to be the authors' own", institution_in),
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
