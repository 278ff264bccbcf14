"""Read a PDF's opening pages: label each line, and make the title, the abstract and the blocks around them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import mul

from ps_tools.papers.structure.blocks import page_blocks
from ps_tools.papers.structure.layout import FLOATS, Block, Label, Line, Page, Role, union
from ps_tools.papers.structure.line_features import line_features
from ps_tools.papers.structure.measures import Body
from ps_tools.papers.structure.phrases import ends_sentence, is_prose, section_name
from ps_tools.papers.structure.roles import assign_roles

OPENING_PAGES = 2
KEPT = (Label.TITLE, Label.ABSTRACT, Label.KEYWORDS, Label.BODY)
_PERSONAL = (Label.BYLINE, Label.AFFILIATION, Label.NOTE)
# A line goes at this probability that it is about the authors, even if it is likelier to be text.
_PERSONAL_CHANCE = 0.3
# With no line likelier than this, a paper has no title.
_LEAST_TITLE_CHANCE = 0.05
# A first page with more text to keep than this is no cover, whatever the second looks like.
_MOST_COVER_TEXT_CHARACTERS = 600

Chances = dict[Line, dict[Label, float]]


@dataclass
class Opening:
    """A paper's opening pages, as the line model reads them."""

    chances: Chances
    labels: dict[Line, Label]
    title_page: int


def label_opening(pages: list[Page], body: Body) -> Opening:
    """Label the lines of the first two pages. A page before the title's is a cover, and all furniture."""
    from ps_tools.papers.structure.line_model import label_chances  # numpy, which a text has no need of

    features = line_features(pages[:OPENING_PAGES], body)
    rows = label_chances(features).tolist() if features.lines else []
    chances = dict(_evened_out(features.lines, rows))
    first = {line: chance for line, chance in chances.items() if line.page == pages[0].number}
    text_characters = sum(len(line.text) for line, chance in first.items() if _likeliest(chance) in KEPT)
    title = _title_lines(first if text_characters > _MOST_COVER_TEXT_CHARACTERS else chances)
    labels = {line: Label.TITLE if line in title else _likeliest(chance) for line, chance in chances.items()}
    for line, label in labels.items():
        if title and label in KEPT and (line.page, line.box.y1) < (title[0].page, title[0].box.y0):
            labels[line] = Label.FURNITURE
    return Opening(chances, labels, title[0].page if title else pages[0].number)


def _evened_out(lines: list[Line], rows: list[list[float]]) -> Iterator[tuple[Line, dict[Label, float]]]:
    """Yield each line with its chances, which the pieces of one row and the lines of one sentence share."""
    start = 0
    for end in range(1, len(lines) + 1):
        if end == len(lines) or not _is_one_phrase(lines[end - 1], lines[end]):
            weights = [len(line.text) for line in lines[start:end]]
            means = (sum(map(mul, weights, column)) / sum(weights) for column in zip(*rows[start:end], strict=True))
            shared = dict(zip(Label, means, strict=True))
            yield from ((line, shared) for line in lines[start:end])
            start = end


def _is_one_phrase(before: Line, line: Line) -> bool:
    step = (line.baseline - before.baseline) / max(line.size, 1)
    is_same_size = abs(line.size - before.size) < 0.05 * line.size or (line.text + before.text).isupper()
    if not is_same_size or line.font != before.font or line.page != before.page:
        return False
    if abs(step) < 0.3:
        return 0 <= line.box.x0 - before.box.x1 < 2 * line.size
    # A title may read like a sentence too, and have its byline close under it.
    is_sentence = is_prose(before.text, 7) and not ends_sentence(before.text)
    is_unfinished = before.text.endswith("-") or (is_sentence and (line.text[0].islower() or is_prose(line.text, 4)))
    is_under = 0 < step < 1.8 and line.box.shared_width(before.box) > 0
    return is_under and is_unfinished and line.bold == before.bold and line.box.x1 < before.box.x1 + 6 * line.size


def _title_lines(chances: Chances) -> list[Line]:
    """Return the run of lines, down one page, that is likeliest to be the title."""
    lines = sorted(chances, key=lambda line: (line.page, line.baseline))
    best = max((chance[Label.TITLE] for chance in chances.values()), default=0)
    if best < _LEAST_TITLE_CHANCE:
        return []
    runs: list[list[Line]] = []
    for line in (line for line in lines if chances[line][Label.TITLE] >= min(0.5, 0.8 * best)):
        if runs and (last := runs[-1][-1]).page == line.page and line.box.y0 - last.box.y1 < 3 * last.size:
            runs[-1].append(line)
        else:
            runs.append([line])
    return max(runs, key=lambda run: sum(chances[line][Label.TITLE] ** 2 * len(line.text) for line in run))


def _likeliest(chance: dict[Label, float]) -> Label:
    """Decide whether a line that is not the title stays, and then return the likeliest label that says so."""
    kept = KEPT[1:]
    goes = sum(map(chance.__getitem__, _PERSONAL)) > _PERSONAL_CHANCE or sum(map(chance.__getitem__, kept)) < 0.5
    return max((*_PERSONAL, Label.FURNITURE) if goes else kept, key=chance.__getitem__)


def paper_blocks(pages: list[Page], body: Body, labels: dict[Line, Label]) -> list[Block]:
    """Return a paper's blocks: the title, the front matter, a figure above the abstract, the abstract, and the rest."""
    by_label: dict[Label, list[Block]] = {label: [] for label in Label}
    for page in pages:
        blocks = []
        in_order = sorted(page.lines, key=lambda line: labels.get(line, Label.BODY))
        for label, lines in groupby(in_order, lambda line: labels.get(line, Label.BODY)):
            for block in page_blocks(replace(page, lines=list(lines)), body):
                block.label = label
                blocks.append(block)
                by_label[label].append(block)
        assign_roles(blocks, page, body)
    title = _joined(sorted(by_label[Label.TITLE], key=lambda block: block.box.y0), Role.TITLE)
    abstract, text = by_label[Label.ABSTRACT], by_label[Label.BODY]
    heading = [block for block in abstract if section_name(block.text) == "abstract"][:1]
    abstract = _joined(heading, Role.HEADING) + _joined([block for block in abstract if block not in heading])
    top = (abstract[0].page, abstract[0].box.y0) if abstract else (0, 0)
    teaser = [block for block in text if block.role in FLOATS and (block.page, block.box.y1) < top]
    front = [block for label in Label if label not in KEPT for block in by_label[label]]
    front.sort(key=lambda block: (block.page, round(block.box.y0), block.box.x0))
    for block in front:
        block.role = Role.PARAGRAPH
    moved = set(teaser)
    rest = [block for block in text if block not in moved]
    return [*title, *front, *teaser, *abstract, *_joined(by_label[Label.KEYWORDS]), *rest]


def _joined(blocks: list[Block], role: Role = Role.PARAGRAPH) -> list[Block]:
    """Return the blocks as one block of this role, in a list that is empty if there are none."""
    if not blocks:
        return []
    first = blocks[0]
    for block in blocks[1:]:
        first.absorb(block)
    first.box = union(block.box for block in blocks if block.page == first.page)
    first.role, first.level = role, 1 if role == Role.TITLE else 2
    return [first]
