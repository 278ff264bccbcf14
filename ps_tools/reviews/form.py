"""The eleven fields of a review, and what a reviewer is asked."""

from ps_tools.llm.questions import Schema, conforming, object_of, one_of, parse_object, whole_number
from ps_tools.records.fields import Record

SCALES = {"rating": (0, 10), "confidence": (1, 5), "soundness": (1, 4), "presentation": (1, 4), "contribution": (1, 4)}
LISTS = {
    "strengths": "Strengths",
    "weaknesses": "Weaknesses",
    "questions": "Questions",
    "missing_references": "Missing references",
}
_POINTS: Schema = {"type": "array", "items": {"type": "string"}}
# The words come first, so that a model which writes from left to right has them before it gives its scores.
SCHEMA = object_of(
    summary={"type": "string"},
    **dict.fromkeys(LISTS, _POINTS),
    **{name: whole_number(*ends) for name, ends in reversed(SCALES.items())},
    decision=one_of("accept", "reject"),
)

SYSTEM = (
    "You referee anonymous submissions for a leading machine-learning conference. You are fair, exact and specific, and "
    "you never guess who the authors are. The references and appendices have been removed, which is no fault of the paper."
)
_FORM = """Review this submission. Reply with one JSON object and nothing else, with these fields:
- "summary": what the paper claims and does, in two or three sentences
- "strengths": a list of strings, each tied to a section, figure, table or theorem
- "weaknesses": a list of strings, the gravest first. Leave out any that could be said of most papers
- "questions": a list of strings, for the authors
- "missing_references": a list of earlier work that the paper should discuss and does not; empty unless you are sure
- "contribution", "presentation", "soundness": each a whole number from 1 (poor) to 4 (excellent)
- "confidence": in your own assessment, from 1 to 5
- "rating": from 0 (strong reject) to 10 (strong accept)
- "decision": "accept" or "reject"
Put quotation marks only around the paper's exact words. They will be checked."""
_PRIOR = (
    "A statistical model, calibrated on past decisions, gives this paper a {chance} chance of acceptance at a venue that "
    "accepts {rate}: {standing}. Start from that chance, and move away from it as far as what you read justifies. It is "
    "not evidence about the paper's content, so do not mention it in the review.\n\n"
)
INSTRUCTIONS = SYSTEM + _PRIOR + _FORM
"""The text to leave room for, with or without a prior, so that a long paper is cut at the same place."""


def request(prior: Record | None) -> str:
    """Return the request for a review. With and without a prior, it differs only in the prior's paragraph."""
    return about_prior(prior) + _FORM


def about_prior(prior: Record | None) -> str:
    return _PRIOR.format_map(prior) if prior else ""


def parse_review(reply: str) -> Record:
    return checked(parse_object(reply, SCHEMA))


def checked(candidate: object) -> Record:
    """Return a review coerced to the schema. Raise `ValueError` for anything but a whole review."""
    review = conforming(candidate, SCHEMA)
    if not review["summary"].strip():
        raise ValueError("its summary is empty")
    return review
