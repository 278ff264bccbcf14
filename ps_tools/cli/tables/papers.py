"""How papers look in a terminal as they are fetched, rendered, checked, labelled and split."""

from collections.abc import Iterator
from pathlib import Path

from ps_tools.cli.tables.drawing import Table, cell, paper_name
from ps_tools.records.fields import Record, listed


def _removed_kinds(record: Record) -> str:
    kinds = (str(region.get("kind")) for region in listed(record, "removed") if isinstance(region, dict))
    return ", ".join(kind.replace("_", " ") for kind in dict.fromkeys(kinds))


def rendered(file_fields: list[str]) -> Table:
    """Return the table of rendered papers. With `file_fields`, it shows the folder of their images."""

    def rows(record: Record) -> list[list[str]]:
        words = len(str(record.get("text") or record.get("abstract") or "").split())
        folder = [str(Path(listed(record, name)[0]).parent) for name in file_fields[-1:]]
        return [[paper_name(record), f"{words:,}", _removed_kinds(record), *folder]]

    return Table(["Paper", "Words", "Removed", "Images in"] if file_fields else ["Paper", "Words", "Removed"], rows)


def _anonymized_rows(record: Record) -> list[list[str]]:
    return [[paper_name(record), _removed_kinds(record), str(record.get("pdf") or "")]]


def _violation_rows(record: Record) -> Iterator[list[str]]:
    yield ["Paper", cell(record.get("id"))]
    for kind, path in record.get("submission", {}).items():
        yield [f"Its {'PDF' if kind == 'pdf' else kind}", str(path)]
    if "checked_against" in record:
        yield ["Rules", record["checked_against"]]
    for number, finding in enumerate(record["violations"], 1):
        where = ", ".join(filter(None, [finding["place"], finding["page"] and f"page {finding['page']}"]))
        yield ["", ""]
        yield [
            f"{number}. {finding['severity'].title()}",
            f"{where}: {finding['message']}" if where else finding["message"],
        ]
        if finding["text"]:
            yield ["", f"“{finding['text']}”"]
        yield ["", f"Remedy: {finding['remedy']}. To waive: --waive {finding['id']}"]
    count, waived = len(record["violations"]), len(record.get("waived", ()))
    if count:
        yield ["", ""]
    findings = "1 finding" if count == 1 else f"{count or 'no'} findings"
    if "marked_pdf" in record:
        yield ["Marked in", record["marked_pdf"]]
    yield ["Verdict", f"{record['verdict']}: {findings}" + (f", and {waived} waived" if waived else "")]


def _label_rows(record: Record) -> list[list[str]]:
    from ps_tools.sources.labelling import kind_of_label

    return [[paper_name(record), cell(record.get("venue")), kind_of_label(record)]]


def _split_rows(record: Record) -> list[list[str]]:
    surplus = " (surplus)" if record.get("surplus") is True else ""
    return [[paper_name(record), cell(record.get("decision")), cell(record.get("split")) + surplus]]


FETCHED = Table(
    ["Paper", "Id", "Year", "Decision"],
    lambda record: [[paper_name(record), *(cell(record.get(name)) for name in ("id", "year", "decision"))]],
)
ANONYMIZED = Table(["Paper", "Removed", "Redacted PDF"], _anonymized_rows)
VIOLATIONS = Table(
    (),
    _violation_rows,
    lambda _: ["These rules miss some wordings. They read no logo or bitmap, and measure no space around headings."],
)
LABELLED = Table(["Paper", "Template", "Decision"], _label_rows)
SPLIT = Table(["Paper", "Decision", "Split"], _split_rows)
DRAFTS = Table(["Draft", "Message"], lambda record: [[record["draft"], cell(record["draft_message"])]])
