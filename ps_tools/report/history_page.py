"""List a project's drafts, newest first, each with what changed since the one before."""

from collections.abc import Sequence

from ps_tools.models.answers import change_in_words
from ps_tools.papers.drafts.comparing import changes_between
from ps_tools.papers.drafts.outline import text_outline, with_outline
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import Record

_MUST_MATCH = {"model": "model", "model_fingerprint": "model", "rate": "base rate", "year_used": "year"}
"""The fields in which two scores must agree to be subtracted, with their names on the page."""


def _changes(before: Record, after: Record) -> list[Record] | None:
    """Compare two drafts' files, appendix included, or else their texts. Return None if the site has neither."""
    if "outline" in before and "outline" in after:
        return changes_between(before["outline"], after["outline"], cites_others=before["cited"] != after["cited"])
    old, new = (draft["paper"].get("text") for draft in (before, after))
    return changes_between(text_outline(old), text_outline(new)) if old and new else None


def _difference(before: Record | None, after: Record | None) -> str:
    """Say how the chance changed between two drafts' scores, or why they are not compared. Return "" if one has none."""
    if not before or not after or before["chance"] is None or after["chance"] is None:
        return ""
    for field, name in _MUST_MATCH.items():
        if before.get(field) != after.get(field):
            return f"not compared: another {name}"
    return change_in_words(before["chance"], after["chance"]).replace("-", "−")


def timeline(
    drafts: Sequence[Record], scores: Sequence[Record], reviews: Sequence[Record], jobs: int | None = None
) -> list[Record]:
    """List the drafts, newest first, with their scores, reviews and changes.

    A draft that failed is listed, and the next is compared with the last that did not.
    """
    scored, reviewed = ({record["id"]: record for record in records} for records in (scores, reviews))
    entries: list[Record] = []
    last: Record | None = None
    drafts = sorted({draft["id"]: draft for draft in drafts}.values(), key=lambda draft: draft["number"])
    papers = (draft["paper"] for draft in drafts)
    read = map_records(with_outline, papers, "report", jobs=jobs, isolate=lambda paper: "derived" in paper)
    for draft, outlined in zip(drafts, read, strict=True):
        entry: Record = (
            draft
            | {name: outlined[name] for name in ("outline", "cited") if name in outlined}
            | {
                "score": scored.get(draft["id"]),
                "review": reviewed.get(draft["id"]),
                "is_first": last is None,
            }
        )
        if last and not draft["error"]:
            entry["changes"] = _changes(last, entry)
            entry["has_appendix"] = "outline" in last and "outline" in entry
            entry["difference"] = _difference(last["score"], entry["score"])
        entries.append(entry)
        last = last if draft["error"] else entry
    return entries[::-1]
