"""Apply all rules to a paper, giving the one list of what to remove. Every view is drawn from it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from ps_tools.errors import PaperError
from ps_tools.papers.identity.author_fields import Authors, read_authors, without_unspaced_names
from ps_tools.papers.identity.detector import MASKS, Clue, identity_spans
from ps_tools.papers.identity.people import MAX_NAMES, names_in, organizations_in
from ps_tools.papers.rules.abstracts import without_leaks
from ps_tools.papers.rules.acknowledgments import acknowledgment_cuts, closing_cuts, emptied_sections
from ps_tools.papers.rules.findings import paper_findings
from ps_tools.papers.rules.loss_checks import check_body
from ps_tools.papers.rules.references import find_end, has_another_paper
from ps_tools.papers.rules.sentences import name_cuts, note_cuts, sentence_cuts
from ps_tools.papers.rules.text_opening import find_body_start, text_front_cuts
from ps_tools.papers.rules.titles import title_cuts
from ps_tools.papers.structure.layout import Block, Box, Cut, Kind, Label, Page, Region, Role, union
from ps_tools.papers.structure.markdown_reading import read_markdown
from ps_tools.papers.structure.markdown_writing import RULE, remaining_text, write_markdown
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.mending import spell_out
from ps_tools.papers.structure.paragraphs import join_paragraphs
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import ABSTRACT
from ps_tools.records.warning_codes import WarningCode, without_warnings

MAX_TEXT_CHARACTERS = 5 * 2**20
# A quarter of ordinary PDFs hold a stray hidden word or two.
WORDS_IN_A_SENTENCE = 5
_MAX_PASSES = 5
_WORD = lazy(r"[^\W\d_]{2,}")
_JOINING = lazy(r"\b(?:the|this|all|you|is|not)\b", re.IGNORECASE)

ANOTHER_PAPER = "another paper seems to follow the references; only the first was read, so give one paper a file"


@dataclass
class Removal:
    """A paper's main text, and what was taken from it."""

    text: str
    regions: list[Region]
    found: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """The authors, for the checks. Never written to a record."""
    later: list[Block] = field(default_factory=list)
    """The blocks after the main text, from the references on."""
    pages: list[Page] = field(default_factory=list)
    """The pages that hold the main text."""
    last_page: int = 0
    """The last page on which something stays."""
    earlier: list[dict[str, Any]] | None = None
    """For a PDF that was redacted before, what was removed then."""
    figures: list[Region] = field(default_factory=list)
    """The labels that the text leaves out and the pages keep, as one region for each run of them."""
    blocks: list[Block] = field(default_factory=list)
    """The main text, before any cut."""
    places: list[str] = field(default_factory=list)
    """The authors' institutions. Never written to a record."""
    body: Body | None = None
    """The measures of a PDF's text."""
    regions_as_cut: list[Region] = field(default_factory=list)
    """A PDF's regions, with the areas of each cut together."""

    def fields(self) -> dict[str, Any]:
        """Return the fields that a record gains."""
        return {"text": self.text, "removed": self.listed(), "found": self.found, "warnings": self.warnings}

    def listed(self) -> list[dict[str, Any]]:
        """Return the regions as a record's `removed`, which never holds their text."""
        return (self.earlier or []) + [
            {"kind": str(region.kind), "page": region.page, "box": region.box and [round(x, 1) for x in region.box]}
            for region in self.regions + (self.figures if self.earlier is None else [])
        ]


def hidden_sentences(regions: Iterable[Region]) -> dict[int | None, str]:
    """Return the hidden text of each page on which it is more than stray labels."""
    pages: dict[int | None, list[str]] = {}
    for region in regions:
        if region.kind == Kind.HIDDEN:
            pages.setdefault(region.page, []).append(region.text)
    return {page: " ".join(parts) for page, parts in pages.items() if _hold_a_sentence(parts)}


def _hold_a_sentence(lines: list[str]) -> bool:
    """Return whether lines hold a sentence. Labels in a figure add up to many words too, but they do not run on."""
    words = [_WORD.findall(line) for line in lines]
    all_words = [word for line in words for word in line]
    if len(set(all_words)) >= WORDS_IN_A_SENTENCE and (
        max(map(len, words)) >= WORDS_IN_A_SENTENCE or _JOINING.search(" ".join(all_words))
    ):
        return True
    # Chinese, Japanese and Korean are counted by the character.
    return sum(char > "\u2e7f" and char < "\ud800" and char.isalpha() for line in lines for char in line) > 12


def on_pages(pages: Iterable[int | None]) -> str:
    """Return a phrase such as " on pages 1-3, 7" for a message, or an empty string if there are no pages."""
    numbers = sorted({page for page in pages if page})
    runs = [[page for _, page in run] for _, run in groupby(enumerate(numbers), lambda entry: entry[1] - entry[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f" on page{'s' if len(numbers) > 1 else ''} {spans}" if numbers else ""


def apply_rules(
    blocks: list[Block],
    start: Block | None,
    end: int | None,
    front: list[Cut],
    furniture: list[Region],
    authors: Sequence[str],
    regions_of: Callable[[Cut], Iterable[Region]],
    links: Sequence[tuple[int, Box]] = (),
) -> Removal:
    """Apply the rules that hold for any extractor's blocks, once the front matter and the end are known.

    `start` is the body's first block, and `end` the index of the first after the main text. `front` holds the front
    matter's cuts. `regions_of` gives the areas that a cut covers, and `links` the page and box of each clickable link.
    """
    blocks, later = blocks[:end], blocks[end:] if end is not None else []
    removed = {cut.block for cut in front}
    after_abstract = _after_abstract([block for block in blocks if block not in removed], start)
    blocks = join_paragraphs(blocks, removed | {block for block in blocks if block.label != Label.BODY}, after_abstract)
    cuts = front + list(acknowledgment_cuts([block for block in blocks if block not in removed]))
    removed = {cut.block for cut in cuts}
    remaining = [block for block in blocks if block not in removed]
    cuts += [
        cut
        for block in remaining
        if block.role != Role.TITLE
        for cut in sentence_cuts(block, _link_offsets(block, links))
    ]
    cuts = _merge_cuts(cuts, closing_cuts(blocks, cuts))

    author_block = [_without_superscripts(cut.block) for cut in front if cut.kind == Kind.AUTHORS]
    author_block += [region.text for region in furniture if region.kind == Kind.AUTHORS]
    # Each block alone, and all in a row, since a name and its institution may or may not share a block.
    guessed_names = [name for text in [*author_block, "\n".join(author_block)] for name in names_in(text)]
    notes = [cut.text for cut in front if cut.kind == Kind.FOOTNOTE]
    guessed = Authors(guessed_names, [place for text in author_block + notes for place in organizations_in(text)])
    known = _known_authors(read_authors(authors), guessed, remaining)
    body = [block for block in remaining if block.role != Role.TITLE]
    cuts = _merge_cuts([*name_cuts(body, known), *note_cuts(body, known.names + guessed_names)], cuts)
    cuts += _cited_authors(body, start, after_abstract, known)
    cuts = _merge_cuts(cuts, emptied_sections(blocks, cuts))
    cuts += [cut for block in remaining if block.role == Role.TITLE for cut in title_cuts(block, known)]

    regions = furniture + [region for cut in cuts for region in regions_of(cut)]
    warnings = [] if author_block else [WarningCode.NO_AUTHOR_BLOCK.sentence()]
    if end is None:
        warnings.append(WarningCode.NO_END.sentence())
    if has_another_paper(later):
        warnings.append(ANOTHER_PAPER)
    if hidden := hidden_sentences(regions):
        warnings.append(f"hidden text was removed{on_pages(hidden)}; ps-anonymize --check shows it")
    text = write_markdown(blocks, cuts, start, after_abstract)
    found = paper_findings(blocks, later, start, cuts, furniture, bool(guessed_names)) | {"words": len(text.split())}
    wholly_cut = {cut.block for cut in cuts if cut.end - cut.start == len(cut.block.text)}
    last_page = max(
        (block.lines[-1][1].page if block.lines else block.page for block in blocks if block not in wholly_cut),
        default=0,
    )
    figures = list(_figure_regions([block for block in blocks if block not in wholly_cut]))
    if text:
        check_body(text, regions + figures)
    names = list(dict.fromkeys(known.names + guessed_names))
    removal = Removal(
        text,
        regions,
        found,
        warnings,
        names,
        later,
        last_page=last_page,
        figures=figures,
    )
    return replace(removal, blocks=blocks, places=list(dict.fromkeys(known.places + guessed.places)))


def _known_authors(given: Authors, guessed: Authors, blocks: list[Block]) -> Authors:
    """Add the names and places guessed from the author block to the record's, unless they are the paper's plain words."""
    words = set(" ".join([block.text for block in blocks]).split()) if any(guessed) else set()
    names, places = ([name for name in found if not words.issuperset(name.lower().split())] for found in guessed)
    return Authors(*(list(dict.fromkeys(found))[:MAX_NAMES] for found in (given.names + names, given.places + places)))


def _cited_authors(blocks: list[Block], start: Block | None, end: Block | None, known: Authors) -> Iterator[Cut]:
    """Yield masks for the authors' names in the abstract's citations. The body's stay, among those of other people."""
    if start not in blocks or not (start.label == Label.ABSTRACT or ABSTRACT.match(start.text)):
        return
    for block in blocks[blocks.index(start) :][:3]:
        if block is end or (block.role == Role.HEADING and block is not start):
            break
        for first, last, clue in identity_spans(block.text, [Clue.CITED_NAME], known):
            yield Cut(Kind.TRACE, block, first, last, MASKS[clue])


def _after_abstract(blocks: list[Block], start: Block | None) -> Block | None:
    """Return the first block after the abstract: by the line model's labels, or in a text the rule that marks its end."""
    if start not in blocks:
        return None
    following = blocks[blocks.index(start) : blocks.index(start) + 40]
    if start.label == Label.ABSTRACT:
        return next((block for block in following if block.label != start.label and block.role != Role.FIGURE), None)
    return next((block for block in following if block.text == RULE), None)


def _merge_cuts(cuts: list[Cut], wider: list[Cut]) -> list[Cut]:
    """Return both lists of cuts, without those of the first that lie within one of the second."""
    wider_by_block: dict[Block, list[Cut]] = {}
    for cut in wider:
        wider_by_block.setdefault(cut.block, []).append(cut)
    uncovered = [
        cut
        for cut in cuts
        if not any(
            other.start <= cut.start and cut.end <= other.end for other in wider_by_block.get(cut.block, ())[:50]
        )
    ]
    return uncovered + wider


def _without_superscripts(block: Block) -> str:
    """Return a block's text with commas for its superscripts.

    A raised letter after a name points to an institution, and would pass for the name's last letter.
    """
    text = block.text
    for offset, line in block.lines:
        for start, end in line.raised:
            start, end = offset + max(start, 0), offset + min(end, len(line.text))
            text = text[:start] + "," * (end - start) + text[end:]
    return text


def _figure_regions(blocks: list[Block]) -> Iterator[Region]:
    """Yield one region for each run of figure labels on a page."""
    for (is_label, page), run in groupby(blocks, lambda block: (block.role == Role.FIGURE, block.page)):
        if is_label and page:
            labels = list(run)
            yield Region(
                Kind.FIGURE, page, union(block.box for block in labels), "\n".join(block.text for block in labels)
            )


def _link_offsets(block: Block, links: Sequence[tuple[int, Box]]) -> list[int]:
    """Estimate the offsets in a block's text at which the PDF has a clickable link."""
    return [
        start + int(len(line.text) * min(0.99, max(0, box.middle[0] - line.box.x0) / max(1, line.box.width)))
        for page, box in links
        if block.page == page and block.level > 1
        for start, line in block.lines
        if line.page == page and line.box.holds(box.middle)
    ]


def remove_from_blocks(
    blocks: list[Block], furniture: list[Region], authors: Sequence[str] = (), *, or_appendix: bool = True
) -> Removal:
    """Anonymize blocks that have no lines: markdown's, or another extractor's. A cut takes its block's whole box."""

    def regions_of(cut: Cut) -> list[Region]:
        return [
            Region(
                cut.kind, cut.block.page or None, cut.block.box if cut.block.page else None, cut.sentence or cut.text
            )
        ]

    end = find_end(blocks, or_appendix=or_appendix, headed=not or_appendix)
    start = find_body_start(blocks[:end])
    front = list(text_front_cuts(blocks[:end], start))
    removal = apply_rules(blocks, start, end, front, furniture, authors, regions_of)
    if end is not None and not blocks[end].page:
        removal.regions.append(Region(Kind.REFERENCES))
    return removal


def remove_from_text(text: str, authors: Sequence[str] = (), *, again: bool = False) -> Removal:
    """Anonymize markdown or plain text. `authors` are names to look for beyond those in its author block.

    `again` is for a text that was anonymized before. Only a references heading then ends it, it is not warned about
    for lacking what was removed then, and it comes back unchanged if it holds nothing to remove.
    """
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PaperError("too_large", f"the text is over {MAX_TEXT_CHARACTERS:,} characters", "give the paper alone")
    removal = remove_from_blocks(*read_markdown(text), authors, or_appendix=not again)
    if again:
        removal.warnings = without_warnings(removal.warnings, WarningCode.NO_AUTHOR_BLOCK, WarningCode.NO_END)
        # Reading drops images and unseen characters without a region.
        if not removal.regions and spell_out(text) == text and _WORD.findall(text) == _WORD.findall(removal.text):
            removal.text = text
    return removal


def clean_field(text: str, authors: Sequence[str] = ()) -> str:
    """Return an abstract or TL;DR on one line, without sentences that give its authors, its venue, a link or thanks.

    A self-citation's surname becomes `[name]`, and an institution `[institution]`. `authors` are the record's author
    fields, as typed.
    """
    return _fixed_point(without_leaks, without_unspaced_names(text, authors, "[name]"), read_authors(authors))


def clean_title(text: str, authors: Sequence[str] = ()) -> str:
    """Return a title on one line, without names, institutions, links, its venue, and the words that attach them.

    `authors` are the record's author fields, as typed.
    """
    text = without_unspaced_names(text, authors, " ")
    return _fixed_point(_title_without_leaks, " ".join(text.split()), read_authors(authors))


def _title_without_leaks(text: str, authors: Authors) -> str:
    block = Block(text, Role.TITLE)
    return " ".join(remaining_text(block, title_cuts(block, authors)).split())


def _fixed_point(clean: Callable[[str, Authors], str], text: str, authors: Authors) -> str:
    """Clean a text until it stops changing, since a cut can bring two halves of a leak together."""
    for _ in range(_MAX_PASSES):
        cleaned = clean(text, authors)
        if cleaned.split() == text.split():
            return cleaned
        text = cleaned
    return text
