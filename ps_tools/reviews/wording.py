"""What the terminal and the report both say about a review."""

from ps_tools.models.calibration import percent
from ps_tools.records.fields import Record

GRADE_LABELS = {
    "contribution_identification": "contribution",
    "top_weakness_identification": "top weakness",
    "novel_concerns": "new concerns",
    "overall_review_quality": "quality",
}


def caveat(record: Record) -> str:
    if not record.get("review_notes"):
        return "Nothing in this review is known to have been checked against the paper."
    return "A language model wrote this review. Its quotations were checked against the paper, and its claims were not."


def byline(notes: Record) -> str:
    prior = notes.get("prior")
    told = f"told that its chance is {percent(prior['p_calibrated'])}" if prior else "with no prior"
    return f"{notes['reviewer']}, from the {notes['view']}, {told}"


def grade_line(grade: Record) -> str:
    marks = ", ".join(f"{label} {grade[name]}" for name, label in GRADE_LABELS.items())
    return f"{marks}: out of 5, against the human reviews, by {grade['grader']}"
