"""Write ps-review's default review: of the whole paper, by one reviewer or several, with points to act on."""

from collections.abc import Sequence
from functools import partial

from ps_tools.errors import PaperError
from ps_tools.llm.planning import Ask
from ps_tools.llm.questions import Question
from ps_tools.llm.session import Session
from ps_tools.models.chat_input import ask_about_paper, contradiction
from ps_tools.papers.whole import WHOLE
from ps_tools.records.fields import Record
from ps_tools.reviews import points
from ps_tools.reviews.comparing import merge_points
from ps_tools.reviews.draft import Draft
from ps_tools.reviews.quotations import check_quotations

Written = tuple[Record, Record, list[str]]
"""A review, its notes and its warnings."""
USUAL_POINTS = [{"point": "word " * 40, "quotation": "word " * 20, "reviewers": []}] * 6
"""For an estimate, in the place of points that are not written yet."""


def review_for_authors(
    ask: Ask,
    sessions: Sequence[Session],
    draft: Draft,
    prior: Record | None,
    venue: str | None,
    questions: Sequence[str],
) -> Written | None:
    """Return the first reviewer's review with the notes of all, or None while an answer is missing."""
    is_whole = bool(draft.later) and draft.view in (None, "text")
    messages = draft.shown.messages(points.system(venue, is_whole), points.request(prior, questions))
    question = Question("review", messages, points.schema(questions), partial(points.parse, questions=questions))
    answers = {session: answer for session in sessions if (answer := ask_about_paper(ask, session, question))}
    if len(answers) < len(sessions):
        if len(sessions) > 1:
            merge_points(ask, sessions[0], USUAL_POINTS * len(sessions))
        return None
    replies, failures = {}, {session.name: answer.error for session, answer in answers.items() if answer.error}
    warnings = [*draft.shown.warnings, *filter(None, [draft.shown.truncated])]
    for session, answer in answers.items():
        if not answer.error:
            replies[session] = _check_review(answer.value, draft, session.name, questions)
            warnings += filter(None, [answer.cut])
            warnings += contradiction(answer.value["rating"], answer.value["decision"] == "accept")
    # A reviewer that the cap kept from trying has not failed, so the paper waits for it.
    if stopped := next((error for error in failures.values() if not replies or error.code == "over_budget"), None):
        raise stopped
    warnings += [f"{name} gave no review: {error}" for name, error in failures.items()]
    first, (review, first_notes) = next(iter(replies.items()))
    notes = {name: [each for _, noted in replies.values() for each in noted[name]] for name in first_notes}
    if len(replies) > 1 and notes["points"]:
        try:
            if (merged := merge_points(ask, first, notes["points"])) is None:
                return None
            notes["points"] = merged
        except PaperError as error:
            if error.code == "over_budget":
                raise
            warnings.append(f"the reviewers' points could not be compared: {error}")
    notes["points"].sort(key=lambda point: (points.WEIGHTS.index(point["weight"]), -len(point["reviewers"])))
    if not is_whole and draft.view is None and draft.paper.text:
        warnings.append(
            "it has no bibliography or appendix here; give the original PDF or source for a review of the whole"
        )
    return review, notes | {"whole": is_whole, "venue": venue}, warnings


def _check_review(
    written: Record, draft: Draft, reviewer: str, questions: Sequence[str]
) -> tuple[Record, dict[str, list[Record]]]:
    bibliography = draft.record.get(WHOLE, {}).get("bibliography", "")
    missing = [work for work in written["missing_references"] if not points.is_cited(work, bibliography)]
    weaknesses = [
        {name: " ".join(each[name].split()) for name in ("point", "weight", "fix")}
        | points.located(each["quotation"], draft.text, draft.places)
        | {"reviewers": [reviewer]}
        for each in written["weaknesses"]
    ]
    flat = written | {
        "weaknesses": [each["point"] for each in weaknesses],
        "missing_references": list(map(points.citation_of, missing)),
    }
    review, quotations = check_quotations(flat, draft.text)
    weaknesses = [each | {"point": point} for each, point in zip(weaknesses, review["weaknesses"], strict=True)]
    answers = zip(questions, review.pop("answers", ()), strict=True)
    return review, {
        "reviews": [{"reviewer": reviewer} | review],
        "points": weaknesses,
        "answers": [{"question": question, "answer": answer, "reviewer": reviewer} for question, answer in answers],
        "quotations": quotations
        + [{"text": each["quotation"], "found": each["found"]} for each in weaknesses if each["quotation"]],
    }
