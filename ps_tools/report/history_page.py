"""List a project's drafts, newest first, each with what changed since the one before."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ps_tools.models.answers import change_in_words
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.sections import sections_of
from ps_tools.papers.structure.sentences import split_sentences
from ps_tools.records.fields import Record

_CONTEXT_WORDS, _MAX_WORDS, _MAX_CHANGES = 6, 120, 12
# A passage that is longer, or less like its earlier form, is shown as replaced whole.
_MAX_DIFFED_WORDS, _MIN_SIMILARITY = 2000, 0.5
_MUST_MATCH = {"model": "model", "model_fingerprint": "model", "rate": "base rate", "year_used": "year"}
"""The fields in which two scores must agree to be subtracted, with their names on the page."""


def _sections(text: str) -> dict[str, tuple[str, str]]:
    """Return each section's heading and text, keyed by its name without the number, which may change between drafts."""
    sections = sections_of(text)
    opening = text[: sections[0].start] if sections else text
    found = {"": ("Opening" if "\n" in opening.strip() else "Title", opening.replace("#", ""))}
    for section in sections:
        key = fold(re.sub(r"^[\dIVX.]+\s", "", section.name))
        if key in found:
            key += "'"
        found[key] = (
            section.name,
            text[section.start : section.end].partition("\n")[2].replace("#", ""),
        )
    return found


def _shortened(words: Sequence[str]) -> str:
    return " ".join(words[:_MAX_WORDS]) + (" …" if len(words) > _MAX_WORDS else "")


def _passages(old: str, new: str) -> Iterator[list[tuple[str, str]]]:
    """Yield each changed passage as runs of same, removed and added words. Sentences are matched first, for speed."""
    before, after = ([*map(str.strip, split_sentences(" ".join(text.split())))] for text in (old, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        old_words, new_words = " ".join(before[start:end]).split(), " ".join(after[new_start:new_end]).split()
        # A line's end may fall elsewhere, and with it a hyphen.
        if kind == "equal" or re.sub(r"[\s-]", "", "".join(old_words)) == re.sub(r"[\s-]", "", "".join(new_words)):
            continue
        matcher = (
            SequenceMatcher(None, old_words, new_words)
            if max(len(old_words), len(new_words)) < _MAX_DIFFED_WORDS
            else None
        )
        steps = (
            matcher.get_opcodes()
            if matcher and matcher.ratio() > _MIN_SIMILARITY
            else [("replace", 0, len(old_words), 0, len(new_words))]
        )
        runs = []
        for how, first, last, new_first, new_last in steps:
            same = old_words[first:last]
            if how == "equal":
                runs.append(
                    (
                        "same",
                        " ".join(
                            [*same[:_CONTEXT_WORDS], "…", *same[-_CONTEXT_WORDS:]]
                            if len(same) > 3 * _CONTEXT_WORDS
                            else same
                        ),
                    )
                )
            else:
                runs += [("removed", _shortened(same)), ("added", _shortened(new_words[new_first:new_last]))]
        yield [run for run in runs if run[1]]


def changes_between(old: str, new: str) -> list[Record]:
    """List the sections that differ between two drafts, with their changed passages."""
    before, after = _sections(old), _sections(new)
    changes = []
    for key, (name, _) in (after | {key: section for key, section in before.items() if key not in after}).items():
        was, now = (sections.get(key, ("", ""))[1] for sections in (before, after))
        if passages := list(_passages(was, now)):
            state = ""
            if key not in before:
                state = "new"
            elif key not in after:
                state = "removed"
            shown = {"passages": passages[:_MAX_CHANGES], "more": max(0, len(passages) - _MAX_CHANGES)}
            changes.append({"name": name, "state": state, "words": len(now.split()) - len(was.split())} | shown)
    return changes


def _difference(before: Record | None, after: Record | None) -> str:
    """Say how the chance changed between two drafts' scores, or why they are not compared. Return "" if one has none."""
    if not before or not after or before["chance"] is None or after["chance"] is None:
        return ""
    for field, name in _MUST_MATCH.items():
        if before.get(field) != after.get(field):
            return f"not compared: another {name}"
    return change_in_words(before["chance"], after["chance"]).replace("-", "−")


def timeline(drafts: Sequence[Record], scores: Sequence[Record], reviews: Sequence[Record]) -> list[Record]:
    """List the drafts, newest first, with their scores, reviews and changes.

    A draft that failed is listed, and the next is compared with the last that did not.
    """
    scored, reviewed = ({record["id"]: record for record in records} for records in (scores, reviews))
    entries: list[Record] = []
    last: Record | None = None
    for draft in sorted({draft["id"]: draft for draft in drafts}.values(), key=lambda draft: draft["number"]):
        entry: Record = draft | {
            "score": scored.get(draft["id"]),
            "review": reviewed.get(draft["id"]),
            "is_first": last is None,
        }
        if last and not draft["error"]:
            entry["changes"] = changes_between(last["text"], draft["text"]) if last["text"] and draft["text"] else None
            entry["difference"] = _difference(last["score"], entry["score"])
        entries.append(entry)
        last = last if draft["error"] else entry
    return entries[::-1]
