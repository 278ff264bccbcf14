"""A written review as a page shows it."""

from collections.abc import Sequence

from markupsafe import Markup

from ps_tools.errors import PsError
from ps_tools.papers.removal import clean_field
from ps_tools.papers.render import authors_of
from ps_tools.records.fields import Record, describe
from ps_tools.reviews.form import LISTS, SCALES, checked
from ps_tools.reviews.quotations import MARK
from ps_tools.reviews.wording import byline, caveat, grade_line


def shown_review(record: Record) -> Record:
    """Without sentences that name an author, as a reviewer's guess or a reference to their earlier work may."""
    authors, notes, grade = authors_of(record), record.get("review_notes"), record.get("review_grade")
    try:
        review = checked(record["review"])
        lines = {"by": notes and byline(notes), "grade": grade and grade_line(grade)}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PsError(f"{describe(record)}: its `review` is not as ps-review writes it ({error}).") from None

    def cleaned(points: Sequence[str]) -> list[str]:
        return list(filter(None, (clean_field(point, authors) for point in points)))

    return lines | {
        "caveat": caveat(record),
        "decision": review["decision"],
        "marks": {name: (review[name], most) for name, (_, most) in SCALES.items()},
        "summary": clean_field(review["summary"], authors),
        "lists": {label: cleaned(review[name]) for name, label in LISTS.items()},
    }


def marked(text: str) -> Markup:
    """The text escaped, with the marks on its false quotations standing out."""
    return Markup(" <mark>{}</mark>").format(MARK.strip(" []")).join(text.split(MARK))
