"""The command ps-anonymize."""

from collections.abc import Iterable, Iterator
from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables
from ps_tools.records.fields import Record


@command(
    "ps-anonymize",
    ps.anonymize,
    examples=[
        "ps-anonymize paper.pdf --out-dir redacted",
        "ps-anonymize --check paper/ --venue iclr2027",
        "ps-anonymize --submission paper/",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Write truly redacted PDFs and anonymized texts.

    The record's `pdf` becomes a new file, from which the removed text and images, the pages after the main text,
    and all metadata are deleted. The result is read back and checked. The input is never changed.
    The output is made to be handed on: it keeps ids, decisions, ratings and years, and none of your other fields.
    A LaTeX source is first scrubbed, and compiled in its venue's review mode.
    """

    def noting_violations(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            run.check_found |= bool(record.get("violations"))
            yield record

    records = ps.anonymize.stream(run.input, **options)
    if options.get("check") or options.get("submission"):
        run.write(noting_violations(records), tables.VIOLATIONS)
    else:
        run.write(records, tables.ANONYMIZED)
