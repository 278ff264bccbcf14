"""Word the lines about a review that the terminal and the report share."""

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
    """Say who wrote a review, from which view, and with what prior."""
    prior = notes.get("prior")
    told = f"told that its chance is {percent(prior['p_calibrated'])}" if prior else "with no prior"
    names = ", ".join(review["reviewer"] for review in notes.get("reviews", ())) or notes["reviewer"]
    return f"{names}, from the {'whole paper' if notes.get('whole') else notes['view']}, {told}"


def verdict_line(review: Record) -> str:
    return f"{review['decision'].capitalize()}, {review['rating']} of 10"


def agreement(notes: Record) -> str:
    """Describe the reviewers' verdicts and how many points they share. Return "" for one reviewer."""
    if len(reviews := notes.get("reviews", ())) < 2:
        return ""
    verdicts = "; ".join(f"{review['reviewer']}: {verdict_line(review).lower()}" for review in reviews)
    shared = sum(len(point["reviewers"]) > 1 for point in notes["points"])
    return f"{verdicts}. More than one of them raised {shared} of the {len(notes['points'])} points"


def heading_of(point: Record) -> str:
    raised = f"{len(point['reviewers'])} reviewers" if len(point.get("reviewers", ())) > 1 else ""
    return ", ".join(filter(None, (point["weight"].capitalize(), point.get("place"), raised))) + "."


def grade_line(grade: Record) -> str:
    scores = ", ".join(f"{label} {grade[name]}" for name, label in GRADE_LABELS.items())
    return f"{scores}: out of 5, against the human reviews, by {grade['grader']}"
