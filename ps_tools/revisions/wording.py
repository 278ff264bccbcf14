"""Write revisions as a patch with its reasons, or summarize them as in the PaperScorer paper's Figure L.1."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from ps_tools.models.answers import NO_CHANGE, change_in_words
from ps_tools.models.calibration import percent
from ps_tools.papers.structure.sections import FAMILIES
from ps_tools.progress import log
from ps_tools.records.fields import Record, has_failed, lookup

CAVEAT = (
    "A higher score is not a better paper. Read each edit: code checks its numbers and citations, and not its claims."
)
BUILTIN_CAVEAT = (
    "The built-in model only counts words and structure, so an edit that it rewards may well be for the worse."
)


def caveats(revision: Record) -> list[str]:
    if revision["model"].startswith("builtin"):
        return [CAVEAT, BUILTIN_CAVEAT, revision["track_record"]]
    return [CAVEAT, revision["track_record"]]


def outcome(revision: Record) -> str:
    if not revision["patch"]:
        return "No edit that passed the checks raised the score, so the patch is empty"
    model, before, after = revision["model"], revision["before"], revision["after"]
    if before is None:
        return f"{model} gives this paper no chance, so its choice among the edits means little"
    if change_in_words(before, after) == NO_CHANGE:
        return f"With the patch, {model} shows no change from {percent(before)}: meaningless edits move it as far"
    return f"With the patch, {model} gives {percent(after)} in the place of {percent(before)}"


def as_patch(records: Iterable[Record]) -> str:
    """Write the revisions as one patch, with reasons before each file's header, where git apply and patch skip them."""
    parts = ["# ps-revise\n"]
    for record in records:
        revision = {} if has_failed(record) else record["revision"]
        lines = [f"{record.get('id')}: {outcome(revision) if revision else lookup(record, 'error.message')}."]
        if revision:
            log.info(lines[0].removesuffix("."))
        if revision.get("patch"):
            lines += [*caveats(revision), "To apply it, in the paper's folder: patch -p1 < FILE", ""]
            lines += [
                f"{edit['section']}, {edit['class']}: {edit['reason']}"
                for edit in revision["edits"]
                if edit["in_patch"]
            ]
        parts += [*(f"# {' '.join(line.split())}".rstrip() + "\n" for line in lines), revision.get("patch", "")]
    return "".join(parts)


def summary_of_revisions(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the mean changes in `p_accept` by round and by class of edit, for each family of sections.

    A family's gain in a paper is that of its best section.
    """
    best: dict[tuple[str, int], list[float]] = defaultdict(list)
    steps: dict[tuple[str, str], list[float]] = defaultdict(list)
    for record in records:
        edits = [
            edit for edit in lookup(record, "revision.edits") or () if "change" in edit and edit["family"] in FAMILIES
        ]
        for edit in edits:
            steps[edit["family"], edit["class"]].append(edit["step"])
        for family in {edit["family"] for edit in edits}:
            for number in range(1, 5):
                changes = (
                    edit["p_accept_change"] for edit in edits if edit["family"] == family and edit["round"] <= number
                )
                best[family, number].append(max(changes, default=0.0))
    for (family, number), gains in sorted(best.items(), key=lambda item: (FAMILIES.index(item[0][0]), item[0][1])):
        yield {
            "table": "largest change by round",
            "family": family,
            "round": number,
            "n": len(gains),
            "mean_change": fmean(gains),
        }
    for (family, kind), class_steps in sorted(steps.items(), key=lambda item: (FAMILIES.index(item[0][0]), item[0][1])):
        figures = {
            "n": len(class_steps),
            "mean_change": fmean(class_steps),
            "raised": fmean(step > 0 for step in class_steps),
        }
        yield {"table": "change by class", "family": family, "class": kind} | figures
