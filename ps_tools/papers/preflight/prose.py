"""The checks on single sentences, which need no author's name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ps_tools.papers.identity.citations import is_sure_self_citation, self_citation_in
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.preflight.findings import Finding, boxes_of, match_offset
from ps_tools.papers.preflight.unfinished import TODO, UNRESOLVED, note_in
from ps_tools.papers.structure.layout import Block, Role
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.sentences import sentence_spans

_LONGEST_SENTENCE = 1200
# Of several clues in one sentence, the first here gives the finding its kind.
_CLUES = {
    Clue.ETHICS: ("ethics", "an ethics board that can be traced"),
    Clue.GRANT: ("grant", "a grant's number"),
    Clue.PATH: ("path", "a path with a user's name"),
    Clue.OWN_LINK: ("link", "a link that seems to be the authors' own"),
    Clue.LICENCE: ("licence", "a copyright or licence names a person"),
    Clue.CLUSTER: ("cluster", "a named computing cluster"),
    Clue.WORKPLACE: ("institution", "an institution that seems to be the authors' own"),
}
# Tables, figures and listings are full of question marks, initials and quoted talk.
_ANYWHERE = (Clue.ETHICS, Clue.GRANT, Clue.PATH, Clue.LICENCE)
_RUNNING_TEXT = (Role.PARAGRAPH, Role.FOOTNOTE, Role.CAPTION, Role.HEADING, Role.TITLE)
_USED_AS_A_NAME = lazy(r"\b(TODO|TBD|TBA|TBC|WIP)(?:[’']s|\))? (?=[a-z])|\((TODO|TBD|TBA|TBC|WIP)\)(?=[,.] [a-z])")
_LEAST_USES_OF_A_NAME = 5
_SPEAKER = lazy(r"(?:^|(?<=[.?!\n\t] )|(?<=[\n\t]))([A-Z]\w{0,15}): ")


def prose_findings(blocks: Sequence[Block]) -> Iterator[Finding]:
    """Yield a finding for each sentence that identifies the authors or is unfinished."""
    whole = "\n".join(block.text for block in blocks)
    uses = Counter(one or other for one, other in _USED_AS_A_NAME.findall(whole))
    titles = " ".join(block.text for block in blocks if block.role == Role.TITLE)
    # A method may be called TODO.
    names = [name for name, count in uses.items() if count >= _LEAST_USES_OF_A_NAME or (count > 1 and name in titles)]
    speakers = Counter((block.page, name) for block in blocks for name in _SPEAKER.findall(block.text))
    talkers = Counter(page for (page, _), count in speakers.items() if count > 1)
    for block in blocks:
        is_code = 2 * sum(line.typewriter for _, line in block.lines) > len(block.lines)
        is_text = block.role in _RUNNING_TEXT and not is_code
        is_dialogue = talkers[block.page] > 1 and bool(_SPEAKER.search(block.text))
        for start, end in sentence_spans(block):
            written = re.sub(r"(?<=[a-z])-\n(?=[a-z])|(?<=/)\n", "", block.text[start:end][:_LONGEST_SENTENCE])
            for finding in _sentence_findings(" ".join(written.split()), names, is_text, is_dialogue):
                boxes = boxes_of(block, start, end)
                yield finding._replace(page=boxes[0][0] if boxes else block.page or None, boxes=boxes)


def _sentence_findings(sentence: str, names: Sequence[str], is_text: bool, is_dialogue: bool) -> Iterator[Finding]:
    """Yield a sentence's first fault, and any missing reference in it. `names` only look like placeholders."""
    placeholders = TODO.finditer(sentence) if is_text or "TODO" in sentence else ()
    if (at := next((found.start() for found in placeholders if found[0].strip(" :(") not in names), None)) is not None:
        yield Finding("todo", "unfinished text", sentence, at=at)
    elif is_text and not is_dialogue and (at := note_in(sentence)) is not None:
        yield Finding("note", "a note between the authors", sentence, at=at)
    elif is_text and (at := self_citation_in(sentence)) is not None:
        severity = "" if is_sure_self_citation(sentence) and not is_dialogue else "warning"
        yield Finding(
            "self_citation",
            "the authors speak of their own work in the first person",
            sentence,
            at=at,
            severity=severity,
        )
    elif spans := list(identity_spans(sentence, tuple(_CLUES) if is_text else _ANYWHERE)):
        start, end, clue = min(spans, key=lambda span: list(_CLUES).index(span.clue))
        yield Finding(*_CLUES[clue], sentence, at=start, subject=sentence[start:end])
    if (is_text or "??" in sentence) and (at := match_offset(UNRESOLVED, sentence)) is not None:
        yield Finding("unresolved", "a reference or citation that is missing", sentence, at=at)


def identifying_sentences(block: Block) -> Iterator[tuple[int, int]]:
    """Yield the spans of a block's sentences that could identify the authors."""
    for start, end in sentence_spans(block):
        sentence = " ".join(block.text[start:end][:_LONGEST_SENTENCE].split())
        if (
            note_in(sentence) is not None
            or self_citation_in(sentence) is not None
            or any(identity_spans(sentence, tuple(_CLUES)))
        ):
            yield start, end
