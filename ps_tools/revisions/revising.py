"""Edit each section in rounds, check and score each edit, and make a patch of the best, as ps-revise does."""

import re
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ps_tools.errors import PaperError, arg
from ps_tools.llm.agent import Agent
from ps_tools.llm.planning import Ask, ask_about
from ps_tools.llm.questions import fingerprint
from ps_tools.llm.session import Session
from ps_tools.models.calibration import calibrate_records
from ps_tools.models.chat_input import summary_of
from ps_tools.models.scorer import Paper, Scorer
from ps_tools.models.scoring import score_records
from ps_tools.papers.disguise import Disguise, without_names
from ps_tools.papers.people import people_of
from ps_tools.papers.render import render_records, source_of
from ps_tools.papers.structure.phrases import fold
from ps_tools.progress import counted
from ps_tools.records.fields import Record, failure_of, has_failed, listed, lookup, with_warnings
from ps_tools.records.people import names_of
from ps_tools.records.warning_codes import reason_for_doubt
from ps_tools.revisions.editors import Task, ask_editor
from ps_tools.revisions.guards import objection
from ps_tools.revisions.sources import APPENDIX, FILE_BREAK, Part, Source, open_source

USUAL_REPLY_TOKENS = 1500
_MAX_SECTION_CHARACTERS = 24_000
_FATAL_CODES = ("over_budget", "agent_failed")
_Tried = tuple[Record, str]
"""An edit's entry in `revision.edits`, and the section's text after it."""


@dataclass
class Revising:
    """The editor, the scorer and the settings of a run of ps-revise."""

    editor: Session | Agent
    scorer: Scorer
    rounds: int = 4
    sections: Sequence[str] = ()
    base_rate: float | None = None
    timeout: float | None = None
    # Planning scores the logged drafts, which sending meets again, and a model scores one paper at a time.
    _scores: dict[str, Record] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def scored(self, source: Source, edits: Mapping[Part, str], record: Record) -> Record:
        """Score the source with these edits, for the year of the unedited source.

        Raise `PaperError` if it does not compile, or if the edits cost the paper its chance.
        """
        year = self.scored(source, {}, record).get("year_used") if edits else None
        facts = {"authors": names_of(record), "year": year or record.get("year")}
        key = fingerprint(source_of(record), source.edited(edits), facts)
        with self._lock, tempfile.TemporaryDirectory() as scratch:
            if key not in self._scores:
                scores = score_records(
                    [facts | source.as_paper(edits, Path(scratch))], self.scorer, jobs=1, timeout=self.timeout
                )
                (scored,) = calibrate_records(scores, [card.calibration for card in self.scorer.cards], self.base_rate)
                kept = ("model", "p_accept", "p_calibrated", "base_rate", "year_used", "error", "warnings")
                self._scores[key] = {name: scored[name] for name in kept if name in scored}
                if not edits and not has_failed(scored):
                    self._scores[key] |= {"summary": summary_of(Paper.shown(scored)), "text": scored["text"]}
        if has_failed(found := self._scores[key]):
            raise failure_of(found)
        reason = reason_for_doubt(listed(found, "warnings"))
        if reason and edits and self.scored(source, {}, record)["p_calibrated"] is not None:
            raise PaperError("doubted", f"the model cannot tell its chance, since {reason}")
        return found


def revise_records(records: Iterable[Record], revising: Revising) -> Iterator[Record]:
    """Add a `revision` to each record. No file of the user's is changed."""
    return ask_about(revising.editor, partial(_with_revision, revising), records, "revise", ["revision"])


def _with_revision(revising: Revising, ask: Ask, record: Record) -> Record | None:
    if (view := revising.scorer.view) != "text" and not source_of(record):
        raise PaperError(
            "no_source", f"the model sees the {view}, which only a LaTeX source can be edited for", "give one"
        )
    is_pdf = not source_of(record) and (not record.get("text") or lookup(record, "derived.text") is not None)
    source = open_source(record, _rendered(record, revising) if is_pdf else "")
    wanted = [fold(name) for name in revising.sections]
    parts = [
        part
        for part in source.parts
        if not wanted or any(name in fold(part.name) or name == fold(part.family) for name in wanted)
    ]
    if not parts:
        names = ", ".join(part.name for part in source.parts)
        if names:
            raise PaperError("no_section", f"{arg('section')} matches none of {names}")
        raise PaperError("no_section", "no sections were found", "give a paper with headings")
    before, people = revising.scored(source, {}, record), people_of(record, places=True)
    tried: dict[Part, list[_Tried]] = {}
    for part in counted(parts, "Sections of this paper", len(parts)):
        if (rounds := _edit_section(ask, revising, source, part, record, people, before)) is not None:
            tried[part] = rounds
    if len(tried) < len(parts):
        return None
    edits = [edit for rounds in tried.values() for edit, _ in rounds]
    best: dict[Part, _Tried] = {}
    for part, rounds in tried.items():
        if gains := [attempt for attempt in rounds if _is_worth_keeping(attempt[0])]:
            best[part] = max(gains, key=lambda attempt: attempt[0]["p_accept_change"])
    chosen, after = _combine_edits(revising, source, record, best, before)
    for edit in edits:
        winner = next((best[part][0] for part in chosen if part.name == edit["section"]), None)
        edit["in_patch"] = bool(winner and "change" in edit and edit["round"] <= winner["round"])
    revision = {"editor": revising.editor.name, "model": before["model"], "base_rate": before["base_rate"]}
    revision |= {
        "before": before["p_calibrated"],
        "after": None if before["p_calibrated"] is None else after["p_calibrated"],
        "year_used": before.get("year_used"),
        "edits": edits,
        "patch": source.patch(chosen),
    }
    revision["track_record"] = next(
        card.track_record() for card in revising.scorer.cards if card.name == before["model"]
    )
    notes = ["a PDF has no source, so the patch is against the text that ps-render gives"] if is_pdf else []
    return with_warnings(record, [*listed(before, "warnings"), *notes]) | {"revision": revision}


def _is_worth_keeping(edit: Record) -> bool:
    """Return whether an edit stood and raised the score. In the appendix, which is not scored, standing is enough."""
    return "change" in edit and (edit["p_accept_change"] > 0 or edit["family"] == APPENDIX)


def _rendered(record: Record, revising: Revising) -> str:
    (rendered,) = render_records([record], jobs=1, timeout=revising.timeout)
    if has_failed(rendered) or not rendered.get("text"):
        raise PaperError(
            "no_text", lookup(rendered, "error.message") or "it has no full text; give a `source`, a `text` or a `pdf`"
        )
    return str(rendered["text"])


def _edit_section(
    ask: Ask, revising: Revising, source: Source, part: Part, record: Record, people: Sequence[str], before: Record
) -> list[_Tried] | None:
    """Run a section's rounds, or return None while an answer is missing.

    A round goes on from the last edit that stood, and is told how the one before it fared.
    """
    original, is_latex = source.text_of(part), source.document is not None
    kept = [found.span() for found in re.finditer(FILE_BREAK, original)]
    disguise = Disguise(original, people, is_latex, kept + source.unprinted_in(original))
    about = {"section": part.name, "family": part.family}
    if len(disguise.text) > _MAX_SECTION_CHARACTERS:
        problem = f"the section is over {_MAX_SECTION_CHARACTERS:,} characters, too long to be written out again"
        return [(about | {"round": 1, "rejected": problem}, "")]
    tried: list[_Tried] = []
    current, feedback, last = disguise.text, "", before["p_accept"]
    summary, paper = (without_names(before[name], people) for name in ("summary", "text"))
    lead, trail = current[: len(current) - len(current.lstrip())], current[len(current.rstrip()) :]
    # With no score to go by, a second round has nothing to learn from.
    rounds = 1 if part.family == APPENDIX else revising.rounds
    for number in range(1, rounds + 1):
        task = Task(f"revise {number}", current, is_latex, summary, paper, feedback)
        if not (answer := ask_editor(ask, revising.editor, task)):
            # The later rounds depend on this answer, so the plan takes each to be as long as this one.
            for later in range(number + 1, rounds + 1):
                ask_editor(ask, revising.editor, task._replace(label=f"revise {later}"))
            return None
        if answer.error and answer.error.code not in _FATAL_CODES:
            return [*tried, (about | {"round": number, "rejected": f"the editor failed: {answer.error}"}, "")]
        edit = answer.result()
        edited = lead + edit.text.replace("\r\n", "\n").strip() + trail
        if edited.split() == current.split():
            break
        entry = about | {"round": number, "class": edit.kind, "reason": " ".join(edit.reason.split())}
        try:
            text = disguise.restored(edited)
            if fault := _fault(source, original, text):
                raise ValueError(fault)
            scored = revising.scored(source, {part: text}, record)
        except (ValueError, PaperError) as error:
            cause = error.cause if isinstance(error, PaperError) and error.code == "does_not_compile" else str(error)
            # The cause may quote what the disguise hides.
            told = "it does not compile" if isinstance(error, PaperError) else without_names(cause, people)
            feedback = f"\nYour last edit was thrown away: {told}.\n"
            tried.append((entry | {"rejected": cause}, ""))
            continue
        feedback = (
            f"\nYour last edit was kept. It moved a model's score by {100 * (scored['p_accept'] - last):+.1f} points.\n"
        )
        change = {
            "change": None if before["p_calibrated"] is None else scored["p_calibrated"] - before["p_calibrated"],
            "p_accept_change": scored["p_accept"] - before["p_accept"],
        }
        tried.append((entry | change | {"step": scored["p_accept"] - last}, text))
        current, last = edited, scored["p_accept"]
    return tried


def _fault(source: Source, old: str, new: str) -> str:
    """Return why an edited section must be rejected, or "" if it may stand."""
    # In JSON, a LaTeX command whose backslash is not doubled turns into one of these.
    if Counter(re.findall(r"[\x00-\x09\x0b-\x1f]", new)) - Counter(re.findall(r"[\x00-\x09\x0b-\x1f]", old)):
        return "it holds a control character, as when a backslash is not doubled in JSON"
    if old.strip().partition("\n")[0].partition("}")[0] != new.strip().partition("\n")[0].partition("}")[0]:
        return "it changes the heading"
    if len(new.split()) < len(old.split()) / 2:
        return "it drops more than half of the section"
    macros = source.document.macros if source.document else {}
    return objection(
        old,
        new,
        source.document is not None,
        [name for name, body in macros.items() if re.search(r"(?<![#\w])\d", body)],
    )


def _combine_edits(
    revising: Revising, source: Source, record: Record, best: Mapping[Part, _Tried], before: Record
) -> tuple[dict[Part, str], Record]:
    """Apply each section's best edit or, if they do not compile together, only the one that gained the most."""
    ranked = sorted(best, key=lambda part: -best[part][0]["p_accept_change"])
    for parts in (ranked, ranked[:1]):
        with suppress(PaperError):
            chosen = {part: best[part][1] for part in parts}
            return chosen, revising.scored(source, chosen, record)
    return {}, before
