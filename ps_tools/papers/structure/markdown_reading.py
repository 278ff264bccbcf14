"""Parse markdown or plain text into blocks, without the page furniture that an extractor left in it."""

import re
from collections import defaultdict
from itertools import pairwise, takewhile

from ps_tools.papers.structure.layout import Block, Kind, Region, Role
from ps_tools.papers.structure.mending import spell_out
from ps_tools.papers.structure.patterns import lazy
from ps_tools.papers.structure.phrases import (
    ABSTRACT,
    ACKNOWLEDGING_LEAD,
    AFFILIATION,
    ARXIV_STAMP,
    BULLET,
    CAPTION,
    NUMBERED,
    VENUE_LINE,
    ends_sentence,
    is_prose,
    looks_like_names,
    may_be_a_name,
    section_name,
    without_emphasis,
)

_HEADING = lazy(r"(#{1,6})\s+(\S.*)")
_UNDERLINE = lazy(r"={3,}|-{3,}")
_NUMBERS_ALONE = lazy(r"(?:\*\*)?\d{1,4}(?:\*\*)?(?: (?:\*\*)?\d{3,4}(?:\*\*)?)*")
_LEADING_NUMBER = lazy(r"(?:\*\*)?(\d{1,4})(?:\*\*)?(?:\s+|$)")
_BOLD_LINE_NUMBER = lazy(r"\*\*\d{3,4}(?: \d{3,4})*\*\* ?")
_BLOCK_QUOTE = lazy(r"^> ", re.MULTILINE)
_BURIED_HEADING = lazy(
    r"(?<=[\w*]) (ABSTRACT(?= [A-Z][a-z ])|[*\d ]{0,20}Anonymous authors[*\d ]{0,20}(?= Paper under))"
)
_HTML_HEADING = lazy(r"<h([1-6])(?: [^<>]{0,200})?>(.{1,300}?)</h\1>")
_HEADING_ATTRIBUTES = lazy(r" \{[-#.][^{}]{0,100}\}$")
_UNSEEN_MARKDOWN = lazy(
    r"^\[[^\]\n]{1,20}\]: ?(?:#|<>) .*|\$\\(?:(?:text)?color\{white\}|phantom\{\\text)[^$]{0,5000}\$", re.MULTILINE
)
_UNSEEN = lazy(
    r"<(span|div|p|font)\s[^<>]{0,200}?(?:\bhidden\b|display:\s*none|opacity:\s*0[;\"']|font-size:\s*0(?!\.[3-9])"
    r"|(?<!-)color[:=]\W{0,3}(?:white|transparent|fff))[^<>]{0,200}>(.{0,5000}?)</\1>",
    re.IGNORECASE | re.DOTALL,
)
_IMAGE = lazy(r"!\[[^\]\n]{0,500}\]\((?:[^)\n!]|!(?!\[))*+\)")
_FIGURE = lazy(r"^!\[(.{1,5000})\]\(([^()\n]{0,500})\)$", re.MULTILINE)
_DOUBLED_FENCE = lazy(r"^(?<![^\n]\n)\$\$\n?\$\$\n((?:[^$]|\$(?!\$)){1,10000}+)\$\$\n?\$\$$", re.MULTILINE)
_LIST_ITEM = lazy(r"\d{1,2}[.)]\s|\[\^?\w{1,20}\]:?\s")
_METADATA = lazy(r"\s*---\n((?:[\w-]+:.*\n)(?:.*\n){0,200}?)(?:---|\.\.\.)\n")
_FENCES = ("```", "~~~", "$$")


def read_markdown(text: str) -> tuple[list[Block], list[Region]]:
    """Return the blocks of a text, and the furniture that was taken out of it."""
    text, regions = _without_metadata(spell_out("\n".join(map(str.rstrip, text.splitlines()))) + "\n")
    if "![" in text:
        text = _IMAGE.sub("", _FIGURE.sub(_replace_with_caption, text))
    if "$$" in text:
        text = _DOUBLED_FENCE.sub(r"$$\n\1$$", text)
    text = _HTML_HEADING.sub(lambda found: f"\n\n{'#' * int(found[1])} {found[2]}\n\n", _without_hidden(text, regions))
    # Extractors turn indented text into quotations, and run the front matter into one line.
    text = _BLOCK_QUOTE.sub("", text)
    text = _BURIED_HEADING.sub(r"\n\n\1\n\n", text[:1500], count=2) + text[1500:]
    lines = _without_furniture([line.strip() for line in text.split("\n")], regions)
    blocks = _parse_blocks(lines)
    assign_title(blocks)
    return blocks, regions


def _replace_with_caption(figure: re.Match[str]) -> str:
    """Return a matched image's description if it is a caption, and otherwise the match unchanged.

    Extractors put a figure's caption in its description. Any other description is not on the page.
    """
    text = figure[1]
    is_caption = CAPTION.match(text) or (figure[2].startswith("images/") and is_prose(text, 6))
    is_repeated = text[:60] in figure.string[figure.end() : figure.end() + 100]
    return f"\n{text}\n" if is_caption and not is_repeated and "![" not in text else figure[0]


def _without_hidden(text: str, regions: list[Region]) -> str:
    """Remove comments, and elements styled so that a rendered page hides them. Add them to `regions`."""
    regions += [Region(Kind.HIDDEN, text=found[0]) for found in _UNSEEN_MARKDOWN.finditer(text)]
    text = _UNSEEN_MARKDOWN.sub("", text)
    if "<" not in text:
        return text
    first, *rest = text.split("<!--")
    parts = [part.partition("-->") if "-->" in part else ("", "", part) for part in rest]
    text = first + "".join(after for _, _, after in parts)
    hidden = [comment for comment, _, _ in parts if comment] + [found[2] for found in _UNSEEN.finditer(text)]
    regions += [Region(Kind.HIDDEN, text=part) for part in hidden]
    return _UNSEEN.sub("", text)


def _without_metadata(text: str) -> tuple[str, list[Region]]:
    """Replace a YAML block at the top with its title and abstract.

    Return the text, and the other fields as a region.
    """
    found = _METADATA.match(text)
    if not found:
        return text, []
    values = dict(re.findall(r"^(title|abstract):[ |>-]*(.*(?:\n+ +.*)*)", found[1], re.MULTILINE))
    kept = {name: " ".join(value.split()).strip("\"'") for name, value in values.items()}
    head = f"# {kept['title']}\n\n" if kept.get("title") else ""
    head += f"## Abstract\n\n{kept['abstract']}\n\n" if kept.get("abstract") else ""
    others = re.sub(r"^(title|abstract):.*(?:\n+ +.*)*", "", found[1], flags=re.MULTILINE)
    return head + text[found.end() :], [Region(Kind.AUTHORS, text=others)]


def _without_furniture(lines: list[str], regions: list[Region]) -> list[str]:
    """Remove line numbers, page numbers, stamps and running headers. Add all but page numbers to `regions`."""
    running = _running_lines(lines)
    if _has_line_numbers(lines):
        regions.append(Region(Kind.LINE_NUMBERS))
        lines = _without_line_numbers(lines)
    kept = []
    for index, line in enumerate(lines):
        alone = not (index and lines[index - 1]) and not (index + 1 < len(lines) and lines[index + 1])
        if len(line) > 200 or not line:
            kept.append(line)
        elif ARXIV_STAMP.match(plain := line.strip("#*_ ")):
            regions.append(Region(Kind.STAMP, text=line))
        elif line in running or (VENUE_LINE.match(plain) and _is_header(plain, alone, index)):
            regions.append(Region(Kind.HEADER, text=line))
        elif not (alone and _NUMBERS_ALONE.fullmatch(line)):
            kept.append(line)
    return kept


def _is_header(line: str, alone: bool, index: int) -> bool:
    return not line.startswith("Proceedings") and (alone or index < 3 or " paper at " in line)


def _running_lines(lines: list[str]) -> set[str]:
    """Return the running headers: short lines that come back again and again, about a page apart."""
    offsets: dict[str, list[int]] = defaultdict(list)
    position = 0
    for line in lines:
        if 15 < len(line) < 130:
            offsets[line.strip("0123456789 ")].append(position)
        position += len(line) + 1
    running = {
        wording
        for wording, found in offsets.items()
        if len(found) >= 3
        and wording[:1].isupper()
        and wording.count(" ") >= 2
        and not re.search(r"[|$=<\\(]|[:,]$|\d\.\d", wording)
        and all(after - before > 1200 for before, after in pairwise(found))
        and found[0] < 12_000
    }
    # The first line may be the title, which running headers repeat.
    first = next((line for line in lines if line), "")
    return {line for line in lines if line.strip("0123456789 ") in running and line != first} if running else set()


def _leading_numbers(lines: list[str]) -> list[tuple[int, int]]:
    """Return the index and the number of each line that starts with a number."""
    found = ((index, _LEADING_NUMBER.match(line)) for index, line in enumerate(lines))
    return [(index, int(number[1])) for index, number in found if number]


def _has_line_numbers(lines: list[str]) -> bool:
    numbers = _leading_numbers(lines)
    counting = sum(after == before + 1 for (_, before), (_, after) in pairwise(numbers))
    if counting >= 20 and counting > 0.04 * sum(map(bool, lines)):
        return True
    return len({found for line in lines if "**0" in line for found in _BOLD_LINE_NUMBER.findall(line)}) >= 8


def _without_line_numbers(lines: list[str]) -> list[str]:
    numbers = _leading_numbers(lines)
    counted: set[int] = set()
    for (first, before), (second, after) in pairwise(numbers):
        if after == before + 1:
            counted.update((first, second))
    kept = []
    for index, line in enumerate(lines):
        rest = _LEADING_NUMBER.sub("", line, count=1) if index in counted else line
        rest = _BOLD_LINE_NUMBER.sub("", rest).strip() if "**" in rest else rest
        if rest or not line:
            kept.append(rest)
    return kept


def _parse_blocks(lines: list[str]) -> list[Block]:
    found: list[tuple[Role, int, list[str]]] = []
    is_open = False
    in_front = True
    index = 0
    while index < len(lines):
        line = lines[index]
        index += 1
        rows = found[-1][2] if is_open else []
        if not line:
            is_open = False
        elif end := _fence_end(lines, index - 1):
            found.append((Role.VERBATIM, 0, lines[index - 1 : end]))
            index, is_open = end, False
        elif _UNDERLINE.fullmatch(line):
            if len(rows) == 1 and len(rows[0]) < 200:
                found[-1] = (Role.HEADING, 1 if line[0] == "=" else 2, rows)
            is_open = False
        elif heading := _parse_heading(line, rows, lines[index : index + 1]):
            found.append((Role.HEADING, heading[0], [heading[1]]))
            in_front = in_front and not section_name(heading[1])
            is_open = False
        else:
            role = Role.VERBATIM if line.startswith(("|", "<table")) else Role.PARAGRAPH
            starts_body = in_front and bool(ABSTRACT.match(line) or (is_prose(line, 9) and len(found) > 0))
            # Before the body, a line break may be all that parts the title from the authors.
            in_front = in_front and len(found) < 60 and not (rows and is_prose(" ".join(rows[-3:]), 20))
            if rows and role == found[-1][0] and not in_front and not _starts_block(line, rows[-1]):
                rows.append(line)
            else:
                found.append((Role.CAPTION if CAPTION.match(line) and not rows else role, 0, [line]))
            in_front = in_front and not starts_body
            is_open = True
            if rows and found[-1][0] == Role.PARAGRAPH and len(found) > 1 and _continues_caption(found, rows, line):
                rows.append(found.pop()[2][0])
    return [Block("\n".join(rows), role, level) for role, level, rows in found]


def _continues_caption(found: list[tuple[Role, int, list[str]]], rows: list[str], line: str) -> bool:
    return found[-2][0] == Role.CAPTION and found[-2][2] is rows and not _starts_block(line, rows[-1])


def _fence_end(lines: list[str], start: int) -> int | None:
    """Return the index after a fenced formula or listing, or None. A fence that is not closed soon is ordinary text."""
    fence = next((fence for fence in _FENCES if lines[start].startswith(fence)), None)
    if fence is None or fence in lines[start][len(fence) :]:
        return None
    for index in range(start + 1, min(len(lines), start + 150)):
        if lines[index].endswith(fence):
            return index + 1
        if section_name(lines[index]) in ("references", "acknowledgments"):
            break
    return None


def _parse_heading(line: str, rows: list[str], following: list[str]) -> tuple[int, str] | None:
    """Return a line's level and text if it is a heading: written with `#`, or shaped like one in plain text."""
    if explicit := _HEADING.match(line):
        return len(explicit[1]), _HEADING_ATTRIBUTES.sub("", explicit[2]).rstrip("# ") or explicit[2]
    if len(line) > 100 or line[0].islower() or line[0] in "|<-" or _UNDERLINE.fullmatch("".join(following)):
        return None
    plain = without_emphasis(line)
    after_break = not rows or ends_sentence(rows[-1]) or len(rows[-1]) < 50
    name = section_name(plain)
    if name and (after_break or name != "other") and not (plain.endswith(".") and rows) and name != "appendix":
        return 2, plain
    if not after_break or plain.endswith((".", ",", ";", ":")) or re.search(r"[=|@]|\d\.\d+ +\d", plain):
        return None
    if name == "appendix" and not rows and not is_prose(plain, 5):
        return 2, plain
    numbered = NUMBERED.match(plain)
    stands_out = plain.isupper() or line.endswith("**") or (not rows and following in ([], [""]))
    if numbered and stands_out and re.search(r"[^\W\d]{4}", plain) and len(plain.split()) <= 12:
        return 2 + numbered[1].rstrip(".").count("."), plain
    return None


def _starts_block(line: str, previous: str) -> bool:
    if BULLET.match(line) or (_LIST_ITEM.match(line) and ends_sentence(previous)) or line.startswith("[^"):
        return True
    return line[0] in "AF*_D" and ends_sentence(previous) and bool(ACKNOWLEDGING_LEAD.match(line))


def assign_title(blocks: list[Block]) -> None:
    """Find the title among the first blocks, give it the title's role, and join its continuation lines to it."""
    if not blocks:
        return
    top_headings = (block for block in blocks[:8] if block.role == Role.HEADING and block.level == 1)
    title = next(top_headings, blocks[0])
    if may_be_a_name(title.text) and (title.role != Role.HEADING or blocks[0].role == Role.HEADING):
        front = takewhile(lambda block: not _ends_front(block), blocks[:6])
        longer = (block for block in front if len(block.text.split()) > 3 and not _is_about_people(block.text))
        other = next(longer, title)
        title = other if title.role != Role.HEADING or other is blocks[0] else title
    index = blocks.index(title)
    follows_body = any(is_prose(block.text, 20) or section_name(block.text) for block in blocks[:index])
    is_section = section_name(title.text) or (ABSTRACT.match(title.text) and title.role != Role.HEADING)
    if (
        follows_body
        or is_section
        or title.text.strip("*").startswith("Anonymous ")
        or title.role not in (Role.HEADING, Role.PARAGRAPH)
    ):
        return
    if title.role == Role.PARAGRAPH and (len(title.text) > 250 or title.text.endswith(".") or len(blocks) == 1):
        return
    title.role, title.level = Role.TITLE, 1
    title.text = without_emphasis(title.text) if title.text.startswith("**") else title.text
    for block in blocks[index + 1 : index + 3]:
        # Two or three capitalized words are the author, unless an author follows them.
        following = blocks[index + 2 : index + 3]
        is_author = may_be_a_name(block.text) and not any(
            looks_like_names(after.text) and not AFFILIATION.search(after.text) and "@" not in after.text
            for after in following
        )
        if is_author or not _continues_title(title.text, block):
            break
        title.absorb(block)
        blocks.remove(block)


def _ends_front(block: Block) -> bool:
    return bool(section_name(block.text) or ABSTRACT.match(block.text) or is_prose(block.text))


def _is_about_people(text: str) -> bool:
    return looks_like_names(text) or bool(AFFILIATION.search(text)) or "double-blind" in text


def _continues_title(title: str, block: Block) -> bool:
    text = block.text
    if title.count("\n") > 1 or len(text) > 120 or section_name(text) or looks_like_names(text) or ABSTRACT.match(text):
        return False
    dangling = re.search(r"(?:[:-]|\b(?:of|for|and|with|via|in|on|to|the|a|from|by|under))$", title, re.IGNORECASE)
    in_capitals = title.isupper() and text.isupper() and block.role == Role.HEADING and not NUMBERED.match(text)
    return bool(dangling) or in_capitals
