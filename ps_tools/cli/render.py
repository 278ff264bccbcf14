"""ps-render."""

from collections import Counter

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table, paper_name
from ps_tools.records.fields import Record, listed


def _rows(record: Record) -> list[list[str]]:
    words = len(str(record.get("text") or record.get("abstract") or "").split())
    kinds = Counter(str(region.get("kind")) for region in listed(record, "removed") if isinstance(region, dict))
    return [[paper_name(record), f"{words:,}", ", ".join(kind.replace("_", " ") for kind in kinds)]]


@command(
    "ps-render",
    examples=["ps-render paper.pdf | ps-score --calibrate", "ps-render submissions/ -o rendered.jsonl.gz"],
    papers=True,
)
@click.option(
    "--view",
    "views",
    type=click.Choice(["text"], case_sensitive=False),
    multiple=True,
    default=["text"],
    help="What to make. Repeatable.",
)
@options.jobs
@options.timeout
def main(run: Run, views: tuple[str, ...], jobs: int | None, timeout: float) -> None:
    """Turn papers into anonymized markdown.

    Takes PDF, markdown and text files, folders of them, or records with a `pdf` or a `text`. The authors,
    acknowledgments, links, page furniture and everything from the references on are removed.
    """
    from ps_tools.papers.render import render_records

    rendered = render_records(run.records(), jobs=jobs, timeout=timeout)
    run.write(run.progress(rendered, "Rendering"), Table(["Paper", "Words", "Removed"], _rows))


if __name__ == "__main__":
    main(prog_name=main.name)
