"""How revisions look in a terminal."""

from collections.abc import Iterator

from ps_tools.cli.tables.drawing import Table, id_and_title
from ps_tools.models.answers import change_in_words
from ps_tools.records.fields import Record
from ps_tools.revisions.wording import CAVEAT, as_patch, caveats, outcome


def _rows(record: Record) -> Iterator[list[str]]:
    yield ["Paper", id_and_title(record)]
    before = record["revision"]["before"]
    for edit in record["revision"]["edits"]:
        where = f"{edit['section']}, round {edit['round']}"
        if "rejected" in edit:
            yield ["Rejected", f"{where}: {edit['rejected']}"]
        else:
            change = "cannot tell" if before is None else change_in_words(before, before + edit["change"])
            change = "not scored" if edit["family"] == "Appendix" else change
            yield [
                "In the patch" if edit["in_patch"] else "No gain",
                f"{where} ({edit['class']}, {change}): {edit['reason']}",
            ]
    yield ["Result", outcome(record["revision"])]


def _notes(record: Record) -> list[str]:
    saving = "Add -o edits.patch to save the patch. The replies are logged, so that costs nothing."
    return caveats(record["revision"]) + ([saving] if record["revision"]["patch"] else [])


def _summary_rows(row: Record) -> list[list[str]]:
    what = f"best by round {row['round']}" if "round" in row else row["class"]
    raised = f"{row['raised']:.0%}" if "raised" in row else ""
    return [[row["family"], what, str(row["n"]), f"{100 * row['mean_change']:+.2f}", raised]]


REVISIONS = Table((), _rows, _notes, document=as_patch)
SUMMARY = Table(["Family", "Edits", "n", "Points of p_accept", "Raised it"], _summary_rows, lambda _: [CAVEAT])
