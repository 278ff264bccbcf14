"""Give each paper a prior, a written review and a grade of that review, as ps-review does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ps_tools.errors import PaperError, arg
from ps_tools.llm.planning import Ask, Results, ask_about, finished
from ps_tools.llm.questions import Question
from ps_tools.llm.session import Session
from ps_tools.models.calibration import at_base_rate, calibrate_records, percent, standing
from ps_tools.models.card import all_builtin_cards, card_for
from ps_tools.models.chat_input import ask_about_paper, check_view, contradiction_warnings, show, summary_of
from ps_tools.models.scorer import Paper
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.models.years import PROJECT_YEARS, with_project_years
from ps_tools.papers.render import has_body, needs_rendering, with_view_and_score
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.whole import WHOLE, with_whole
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import (
    RANGE_FIELDS,
    REVIEWED_FIELDS,
    VERDICT_FIELDS,
    Record,
    fail,
    has_failed,
    is_scored,
    listed,
    parse_decision,
    parse_number,
    with_warnings,
    without,
)
from ps_tools.records.labels import is_doubted, withhold_if_doubted
from ps_tools.records.warning_codes import WarningCode, without_warnings
from ps_tools.reviews import form, grading
from ps_tools.reviews.for_authors import USUAL_POINTS, Draft, Written, follow_up, review_for_authors
from ps_tools.reviews.quotations import check_quotations
from ps_tools.reviews.todo import open_points, points_in

USUAL_REPLY_TOKENS = 1000
_USUAL_REVIEW = {"summary": "word " * USUAL_REPLY_TOKENS}
"""For an estimate, in the place of a review that is not written yet."""
_load_builtin = cache(load_scorer)


@dataclass(frozen=True)
class Reviewing:
    """The models and settings of a run of ps-review."""

    reviewer: Session | None
    """With None, the reviews that the records have are only graded."""
    grader: Session | None = None
    use_prior: bool = True
    base_rate: float | None = None
    view: str | None = None
    max_tokens: int | None = None
    protocol: str = "author"
    """`author`, or `paper` for the PaperScorer paper's protocol, which uses none of the fields below."""
    more_reviewers: Sequence[Session] = ()
    venue: str | None = None
    questions: Sequence[str] = ()
    previous: Sequence[Record] = ()


def review_records(
    records: Iterable[Record], reviewing: Reviewing, *, jobs: int | None = None, timeout: float | None = None
) -> Iterator[Record]:
    """Add `review`, `review_notes` and, with a grader, `review_grade` to each record, in order.

    The prior is the record's `p_calibrated`. A record that has no score gets none or, in the paper's protocol or with a
    base rate, the built-in model's. A doubted paper gets none.
    """
    review_and_grade = partial(_review_and_grade, reviewing)
    if not reviewing.reviewer:
        assert reviewing.grader
        return ask_about(reviewing.grader, review_and_grade, records, "review", ())
    for session in (reviewing.reviewer, *reviewing.more_reviewers):
        check_view(session, reviewing.view)
    view = reviewing.view or "text"
    if reviewing.protocol == "paper":
        work, is_slow = partial(with_view_and_score, view=view), partial(needs_rendering, view=view)
    else:
        work, is_slow = partial(with_whole, view=view, timeout=timeout), partial(has_body)
    records = map_records(work, records, "review", jobs=jobs, timeout=timeout, isolate=is_slow)
    if reviewing.use_prior:
        is_wanted = reviewing.protocol == "paper" or reviewing.base_rate
        records = (
            _with_prior(record, reviewing.base_rate) if is_wanted or is_scored(record) else record
            for record in with_project_years(records)
        )
    then = finished if reviewing.protocol == "paper" else partial(_follow_up_drafts, reviewing, reviewing.reviewer)
    reviewed = ask_about(reviewing.reviewer, review_and_grade, records, "review", REVIEWED_FIELDS, then)
    return (without(record, [WHOLE, PROJECT_YEARS]) for record in reviewed)


def _follow_up_drafts(reviewing: Reviewing, session: Session, ask: Ask, results: Results) -> Iterator[Record]:
    """Check each review against the open points of the draft before it, or of `previous`."""
    latest: dict[str, list[Record]] = {}
    for number, (original, reviewed) in enumerate(results):
        record, project = reviewed or original, str(original.get("draft_of") or "")
        if has_failed(record):
            yield record
            continue
        earlier = latest[project] if project in latest else _previous_points(record, reviewing.previous, number == 0)
        try:
            if earlier is not None:
                draft = Draft(record, reviewing.view, reviewing.max_tokens)
                judged = follow_up(ask, session, draft, earlier, points_in(record) if reviewed else USUAL_POINTS)
                if reviewed and judged is not None:
                    record = record | {"review_notes": record["review_notes"] | {"earlier_points": judged}}
            elif reviewing.previous:
                record = _warned(record, f"{arg('previous')} has no review with its id or title")
        except PaperError as error:
            warned = _warned(record, f"the earlier points were not followed up: {error}")
            record = fail(record, "review", error, ()) if error.code == "over_budget" else warned
        if project:
            latest[project] = open_points(record) if reviewed else USUAL_POINTS
        yield record


def _previous_points(record: Record, previous: Sequence[Record], is_first: bool) -> list[Record] | None:
    """Find a paper's open points by id or title. A lone review goes with the first paper, which may be renamed."""
    for name in ("id", "title"):
        wanted = fold(str(record.get(name) or ""))
        if same := [review for review in previous if wanted and fold(str(review.get(name) or "")) == wanted]:
            return open_points(same[-1])
    return open_points(previous[0]) if is_first and len(previous) == 1 else None


def _with_prior(record: Record, base_rate: float | None) -> Record:
    """Return the record with a calibrated chance. One that has no score is scored by the built-in model."""
    if has_failed(record):
        return record
    if is_scored(record) and is_doubted(record):
        return withhold_if_doubted(record)
    if record.get("p_calibrated") is not None:
        try:
            return _at_base_rate(record, base_rate) if base_rate else record
        except PaperError as error:
            return fail(record, "review", error, ())
    cards = all_builtin_cards()
    if not any(record.get(name) is not None for name in ("log_odds", "p_accept", *VERDICT_FIELDS)):
        (record,) = score_records([record], _load_builtin())
    elif not card_for(record, cards):
        remedy = f"pass it through ps-score --calibrate or ps-calibrate first, with any {arg('base_rate')}, or give {arg('model')}"
        return fail(record, "review", PaperError("no_prior", "its score is not calibrated for this", remedy), ())
    (record,) = calibrate_records([record], [card.calibration for card in cards], base_rate)
    return record


def _at_base_rate(record: Record, base_rate: float) -> Record:
    """Move a calibrated chance to another base rate. Every calibration adds that rate's logit, so none need be known."""
    prior = _prior_of(record)
    chance = at_base_rate(prior["p_calibrated"], prior["base_rate"], base_rate)
    called = parse_decision(record.get("prediction"))
    confidence = {} if called is None else {"confidence": chance if called else 1 - chance}
    ends = {
        name: at_base_rate(end, prior["base_rate"], base_rate)
        for name in RANGE_FIELDS
        if (end := parse_number(record.get(name))) is not None
    }
    return record | {"p_calibrated": chance, "base_rate": base_rate} | ends | confidence


def _review_and_grade(reviewing: Reviewing, ask: Ask, record: Record) -> Record | None:
    if record.get("review") and not isinstance(record["review"], dict):
        cause, remedy = (
            "`review` holds a text of your own, which would be lost",
            f"give {arg('map', {'human_reviews': 'review'})}",
        )
        return fail(record, "review", PaperError("bad_field", cause, remedy), ())
    reviewed: Record | None = record
    if reviewing.reviewer:
        reviewed = _with_review(ask, reviewing.reviewer, record, reviewing)
    else:
        try:
            form.checked(record.get("review"))
        except ValueError:
            raise PaperError(
                "no_review", "there is no `review` from ps-review to grade", f"give {arg('reviewer')}"
            ) from None
    if not reviewing.grader:
        return reviewed
    try:
        if not (people := grading.human_reviews(record)):
            return reviewed and _warned(reviewed, "it is not graded, since the record has no `human_reviews`")
        grade = grading.grade(ask, reviewing.grader, reviewed["review"] if reviewed else _USUAL_REVIEW, people)
        return reviewed | {"review_grade": grade} if reviewed and grade else None
    except PaperError as error:
        problem = f"the grader failed: {error}. The review is kept, and a run without grading gives it with no error"
        return fail(reviewed or record, "grade", PaperError(error.code, problem), ["review_grade"])


def _with_review(ask: Ask, session: Session, record: Record, reviewing: Reviewing) -> Record | None:
    has_score = reviewing.use_prior and is_scored(record)
    prior = _prior_of(record) if has_score and not is_doubted(record) else None
    told = prior and {
        "chance": percent(prior["p_calibrated"]),
        "rate": percent(prior["base_rate"]),
        "standing": standing(prior["p_calibrated"], prior["base_rate"], (), near="near"),
    }
    if reviewing.protocol == "paper":
        written = _review_by_paper_protocol(ask, session, Paper.shown(record), reviewing, told)
    else:
        draft, sessions = Draft(record, reviewing.view, reviewing.max_tokens), [session, *reviewing.more_reviewers]
        written = review_for_authors(ask, sessions, draft, told, reviewing.venue, reviewing.questions)
    if not written:
        return None
    review, notes, warnings = written
    if missing := sum(not quotation["found"] for quotation in notes["quotations"]):
        warnings.append(f"{missing} of {len(notes['quotations'])} quotations not found in the paper's text")
    view = reviewing.view or ("text" if record.get("text") else "abstract")
    first = notes["reviews"][0]["reviewer"] if "reviews" in notes else session.client.model
    withheld = {"prior_withheld": True} if has_score and not prior else {}
    notes = {"reviewer": first, "view": view, "prior": prior} | withheld | notes
    record = without(record, REVIEWED_FIELDS) | {"review": review, "review_notes": notes}
    if "warnings" in record:
        record["warnings"] = without_warnings(listed(record, "warnings"), WarningCode.ABOUT_REVIEW)
    return _warned(record, *warnings)


def _warned(record: Record, *warnings: str) -> Record:
    return with_warnings(record, map(WarningCode.ABOUT_REVIEW.sentence, warnings))


def _review_by_paper_protocol(
    ask: Ask, session: Session, paper: Paper, reviewing: Reviewing, prior: Record | None
) -> Written | None:
    shown = show(paper, reviewing.view, reviewing.max_tokens, form.INSTRUCTIONS)
    messages = shown.messages(form.SYSTEM, form.request(prior))
    if not (answer := ask_about_paper(ask, session, Question("review", messages, form.SCHEMA, form.parse_review))):
        return None
    review, quotations = check_quotations(answer.result(), paper.text or summary_of(paper))
    warnings = list(filter(None, [answer.cut, *shown.warnings, shown.truncated]))
    warnings += contradiction_warnings(review["rating"], review["decision"] == "accept")
    return review, {"quotations": quotations}, warnings


def _prior_of(record: Record) -> Record:
    chance, rate = parse_number(record.get("p_calibrated")), parse_number(record.get("base_rate"))
    if chance is None or rate is None or not (0 <= chance <= 1 and 0 < rate < 1):
        raise PaperError("no_prior", "`p_calibrated` and `base_rate` must be probabilities", "run ps-score --calibrate")
    return {"model": record.get("model"), "p_calibrated": chance, "base_rate": rate}
