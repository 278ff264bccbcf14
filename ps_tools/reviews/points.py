"""Ask for and parse a review for the authors, in which each weakness has a quotation, a place, a weight and a fix."""

import re
from collections.abc import Sequence
from functools import partial

from ps_tools.llm.questions import Schema, object_of, one_of, parse_object
from ps_tools.models.chat_input import fenced
from ps_tools.papers.places import Places
from ps_tools.papers.structure.phrases import fold
from ps_tools.records.fields import Record
from ps_tools.reviews import form
from ps_tools.reviews.quotations import is_quoted_from

WEIGHTS = ("critical", "major", "minor")
_TEXT: Schema = {"type": "string"}
_POINT = object_of(point=_TEXT, quotation=_TEXT, weight=one_of(*WEIGHTS), fix=_TEXT)
_WORK = object_of(title=_TEXT, first_author=_TEXT, year=_TEXT)
_SYSTEM = (
    "You read a draft for its anonymous authors before they submit it to {venue}, as its most careful referee would. "
    "You are fair, exact and specific, and you never guess who the authors are. Check each claim against the results. "
    "Names, links and thanks have been removed, and formulas and tables may be garbled, which is no fault of the paper."
)
_NO_APPENDIX = " So have the references and any appendix."
_FORM = """Review this draft. Reply with one JSON object and nothing else, with these fields:
- "summary": what the paper claims and does, in two or three sentences
- "strengths": a list of strings, each tied to a section, figure, table or theorem
- "weaknesses": a list of objects, the gravest first. Leave out any that could be said of most papers, or that the appendix answers
  - "point": the problem, in a sentence or two
  - "quotation": 5 to 30 words copied exactly from the place where it shows. For something absent, copy the claim that needs it
  - "weight": "critical" if it alone would sink the paper, "major" or "minor"
  - "fix": what the authors should do, concretely
- "questions": a list of strings, for the authors
- "missing_references": a list of objects with "title", "first_author" and "year", for work that is not cited and should be; empty unless you are sure
{answers}- "contribution", "presentation", "soundness": each a whole number from 1 (poor) to 4 (excellent)
- "confidence": in your own assessment, from 1 to 5
- "rating": from 0 (strong reject) to 10 (strong accept)
- "decision": "accept" or "reject"
Put quotation marks only around the paper's exact words. They will be checked."""
_ANSWERS = '- "answers": a list of {count} strings, one for each <question> below, in order\n'


def system(venue: str | None, is_whole: bool) -> str:
    prompt = _SYSTEM.format(venue=venue or "a leading machine-learning conference")
    return prompt if is_whole else prompt + _NO_APPENDIX


def request(prior: Record | None, questions: Sequence[str]) -> str:
    asked = _FORM.format(answers=_ANSWERS.format(count=len(questions)) if questions else "")
    return "\n\n".join([form.about_prior(prior) + asked, *map(partial(fenced, "question"), questions)])


def schema(questions: Sequence[str]) -> Schema:
    lists = {"weaknesses": _POINT, "missing_references": _WORK} | ({"answers": _TEXT} if questions else {})
    fields = form.SCHEMA["properties"] | {name: {"type": "array", "items": item} for name, item in lists.items()}
    # As in `form`, the scores come last.
    return object_of(**dict(sorted(fields.items(), key=lambda field: field[0] in (*form.SCALES, "decision"))))


def parse(reply: str, questions: Sequence[str]) -> Record:
    written = parse_object(reply, schema(questions))
    if not written["summary"].strip() or not all(
        weakness["point"].strip() and weakness["fix"].strip() for weakness in written["weaknesses"]
    ):
        raise ValueError("its summary, a point or a fix is empty")
    if len(written.get("answers", ())) != len(questions):
        raise ValueError(f"it has {len(written['answers'])} answers to {len(questions)} questions")
    return written


def located(quotation: str, text: str, places: Places) -> Record:
    """Return a quotation with whether it is in the text, and where."""
    quotation = " ".join(quotation.split()).strip('"“”')
    found = is_quoted_from(quotation, text)
    return {"quotation": quotation, "found": found, "place": places.of(quotation) if found else None}


def is_cited(work: Record, bibliography: str) -> bool:
    """Return whether the bibliography has a work's title, with or without a subtitle, or else its author and year."""
    titles = [title for title in map(fold, (work["title"], *work["title"].split(":")[:2])) if len(title) > 20]
    if len(work["title"].split()) > 1:
        return any(title in fold(bibliography) for title in titles or [fold(work["title"])])
    surname = re.sub(r",.*| et al.*", "", work["first_author"]).split()[-1:]
    entry = rf"\b{re.escape(''.join(surname))}\b.{{0,400}}?\b{re.escape(work['year'])}"
    return bool(surname and work["year"] and re.search(entry, bibliography, re.DOTALL))


def citation_of(work: Record) -> str:
    who = ", ".join(filter(None, (work["first_author"].strip(), work["year"].strip())))
    return f"{work['title']} ({who})".removesuffix(" ()").strip()
