"""Prepare a written review for its page."""

from markupsafe import Markup

from ps_tools.errors import PsError
from ps_tools.papers.identity.detector import masked
from ps_tools.papers.people import people_of
from ps_tools.records.fields import Record, describe
from ps_tools.reviews.form import LISTS, SCALES, checked
from ps_tools.reviews.quotations import NOT_FOUND_NOTE
from ps_tools.reviews.wording import agreement, byline, caveat, grade_line, heading_of


def shown_review(record: Record) -> Record:
    """Return a review's fields for a page. Authors' names are masked, since a reviewer may guess or cite them."""
    authors, notes, grade = people_of(record), record.get("review_notes"), record.get("review_grade")
    try:
        review = checked(record["review"])
        lines = {"by": notes and byline(notes), "grade": grade and grade_line(grade)}
        lines |= _points(notes, authors) if notes and "points" in notes else {"closed": None}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PsError(f"{describe(record)}: its `review` is not as ps-review writes it ({error}).") from None

    return lines | {
        "caveat": caveat(record),
        "decision": review["decision"],
        "scores": {name: (review[name], most) for name, (_, most) in SCALES.items()},
        "summary": masked(review["summary"], authors),
        "lists": {label: [masked(point, authors) for point in review[name]] for name, label in LISTS.items()}
        | ({LISTS["weaknesses"]: lines["points"]} if "points" in lines else {}),
    }


def _points(notes: Record, authors: list[str]) -> Record:
    def in_words(point: Record) -> str:
        note = "" if point["found"] else NOT_FOUND_NOTE
        quotation = f" “{point['quotation']}”{note}" if point["quotation"] else ""
        return masked(f"{heading_of(point)} {point['point']}{quotation} Fix: {point['fix']}", authors)

    earlier = notes.get("earlier_points")
    repeated = {point["same_as"] for point in earlier or ()}
    closed, still_open = (
        [masked(f"{point['point']} {point['reason']}", authors) for point in earlier or () if point["status"] == status]
        for status in ("resolved", "open")
    )
    return {
        "points": list(map(in_words, notes["points"])),
        "agreement": agreement(notes),
        "answers": [[masked(answer[part], authors) for part in ("question", "answer")] for answer in notes["answers"]],
        "closed": None if earlier is None else closed,
        "still_open": still_open,
        "opened": [
            masked(point["point"], authors) for at, point in enumerate(notes["points"], 1) if at not in repeated
        ],
    }


def highlight_false_quotations(text: str) -> Markup:
    """Escape the text as HTML, and highlight the notes on quotations that are not in the paper."""
    return Markup(" <mark>{}</mark>").format(NOT_FOUND_NOTE.strip(" []")).join(text.split(NOT_FOUND_NOTE))
