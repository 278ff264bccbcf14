"""Write a review as a to-do list in Markdown, and read an earlier review's points from a list or a record."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import Record, has_failed, listed, lookup
from ps_tools.records.text import decode
from ps_tools.reviews.form import LISTS
from ps_tools.reviews.points import WEIGHTS
from ps_tools.reviews.quotations import NOT_FOUND_NOTE
from ps_tools.reviews.wording import agreement, byline, caveat, heading_of, verdict_line

FIRST_LINE = "<!-- ps-review -->"
_ITEM = re.compile(
    rf"^\s*[-*] \[[ xX]\] (?:\*\*(?P<weight>{'|'.join(WEIGHTS)})\b.*?\*\* )?(?P<point>.+)(?P<rest>(?:\n[ \t]+\S.*)*)",
    re.I | re.M,
)
_RESOLVED = "## Resolved since the last review"


def _escaped(text: object) -> str:
    """Escape text for Markdown, so that a model's words can make no link, image, tag or new item."""
    return re.sub(r"([`*\[\]]|\\(?![A-Za-z])|<(?![ =])|(?<! )>)", r"\\\1", " ".join(str(text).split()))


def _quoted(place: Record) -> list[str]:
    note = "" if place["found"] else NOT_FOUND_NOTE
    return [f"  > {_escaped(place['quotation'] + note)}"] if place["quotation"] else []


def _item(point: Record, box: str, *notes: str) -> Iterator[str]:
    yield f"- [{box}] **{_escaped(heading_of(point))}** {_escaped(point['point'])}"
    yield from _quoted(point)
    yield from (f"  - {note}" for note in notes if note)


def _review(record: Record) -> Iterator[str]:
    yield f"\n# {_escaped(record.get('title') or record.get('id'))}\n"
    if has_failed(record):
        yield f"The review failed: {_escaped(lookup(record, 'error.message'))}."
        return
    review, notes = record["review"], record.get("review_notes") or {}
    yield f"{_escaped(review['summary'])}\n"
    by = f"By {_escaped(byline(notes))}. " if notes else ""
    yield f"{_escaped(agreement(notes) or verdict_line(review))}. {by}{caveat(record)}\n"
    yield "## To do\n"
    earlier = notes.get("earlier_points", [])
    repeated = {point["same_as"] for point in earlier}
    for number, point in enumerate(points_in(record), 1):
        yield from _item(
            point,
            " ",
            point["fix"] and f"Fix: {_escaped(point['fix'])}",
            "Still open from the last review." if number in repeated else "",
        )
    for point in earlier:
        if point["status"] == "open" and not point["same_as"]:
            shown = point | (point["evidence"] if point["evidence"]["found"] else {})
            yield from _item(
                shown,
                " ",
                point["fix"] and f"Fix: {_escaped(point['fix'])}",
                f"Still open from the last review. {_escaped(point['reason'])}",
            )
    reviews = notes.get("reviews") or [review]

    def signed(words: str, by: Record) -> str:
        return f"- {_escaped(words)}" + (f" ({_escaped(by['reviewer'])})" if reviews[1:] else "")

    answers = notes.get("answers", ())
    parts = {
        question: [signed(answer["answer"], answer) for answer in answers if answer["question"] == question]
        for question in (answer["question"] for answer in answers)
    }
    parts["Summaries"] = [signed(written["summary"], written) for written in reviews if reviews[1:]]
    parts |= {
        label: [signed(text, written) for written in reviews for text in written[name]]
        for name, label in LISTS.items()
        if name != "weaknesses"
    }
    for heading, lines in parts.items():
        if lines:
            yield f"\n## {_escaped(heading)}\n"
            yield from lines
    if resolved := [point for point in earlier if point["status"] == "resolved"]:
        yield f"\n{_RESOLVED}\n"
        for point in resolved:
            yield from _item(point | point["evidence"], "x", _escaped(point["reason"]))
    yield from (f"\nWarning: {_escaped(warning)}." for warning in listed(record, "warnings"))


def as_todo_list(records: Iterable[Record]) -> str:
    return "\n".join([FIRST_LINE, *(line for record in records for line in _review(record))]) + "\n"


def points_in(record: Record) -> list[Record]:
    """Return a review's points. The bare weaknesses of the PaperScorer paper's form become major points."""
    if (points := lookup(record, "review_notes.points")) is not None:
        return list(points)
    bare = {"quotation": "", "found": False, "place": None, "weight": "major", "fix": ""}
    return [bare | {"point": str(point)} for point in lookup(record, "review.weaknesses") or ()]


def open_points(record: Record) -> list[Record]:
    """Return a review's points, and the earlier ones that are still open and that it does not repeat."""
    earlier = lookup(record, "review_notes.earlier_points") or ()
    return points_in(record) + [point for point in earlier if point["status"] == "open" and not point["same_as"]]


def read_todo_list(path: Path) -> list[Record]:
    """Read a to-do list as reviewed records. A ticked box is only the author's claim, so its point is kept too."""
    text = decode(path.read_bytes(), path.name).replace("\r\n", "\n")
    parts = re.split(r"(?m)^# (.*)$", text)
    papers = zip(parts[1::2], parts[2::2], strict=True) if len(parts) > 1 else [("", text)]
    records = [
        {
            "title": _unescaped(title),
            "review_notes": {"points": list(map(_point, _ITEM.finditer(body.partition(_RESOLVED)[0])))},
        }
        for title, body in papers
    ]
    if (FIRST_LINE not in text or "The review failed" in text) and not any(map(points_in, records)):
        raise PsError(f"{path} has no points such as `- [ ] ...`. Give {arg('previous')} what ps-review wrote.")
    return records


def _unescaped(text: str) -> str:
    return re.sub(r"\\(\W)", r"\1", text.strip())


def _point(item: re.Match[str]) -> Record:
    quotation, fix = (
        _unescaped("".join(re.findall(rf"(?m)^\s+{lead} (.*)", item["rest"])[:1])) for lead in (">", "[-*] Fix:")
    )
    point = {"point": _unescaped(item["point"]), "weight": (item["weight"] or "major").lower(), "fix": fix}
    return point | {
        "quotation": quotation.removesuffix(NOT_FOUND_NOTE),
        "found": bool(quotation) and not quotation.endswith(NOT_FOUND_NOTE),
    }
