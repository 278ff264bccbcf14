"""ps-report."""

from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped


def _rows(site: Record) -> list[list[str]]:
    rows = [
        ["open", Path(site["out_dir"], "index.html").as_uri()],
        ["papers", f"{site['papers']:,}"],
        ["pages", f"{len(site['pages']):,}"],
    ]
    return rows + [["missing", line] for line in site["missing"]]


@command(
    "ps-report",
    examples=[
        "ps-explain paper.pdf | ps-report --out-dir site",
        "ps-report fused.jsonl orderings.jsonl --papers papers.jsonl --out-dir site",
    ],
    papers=False,
)
@click.option(
    "--out-dir", type=options.FOLDER, help="The site's folder. An earlier report there is replaced. Required."
)
@click.option(
    "--papers",
    type=options.EXISTING_FILE,
    help="Take titles, years, decisions and submission counts from these, by id.",
)
@click.option("--title", help="The site's name.")
@click.option(
    "--model",
    "models",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    metavar="DIR",
    help="The folder of a model that scored, for its track record. Repeatable.",
)
@click.option(
    "--base-url", default="https://openrouter.ai/api/v1", metavar="URL", help="The server that the ranking page asks."
)
@options.jobs
def main(
    run: Run,
    out_dir: Path | None,
    papers: Path | None,
    title: str | None,
    models: tuple[Path, ...],
    base_url: str,
    jobs: int | None,
) -> None:
    """Write a static site: a leaderboard, papers' pages, validity charts, and ranking in the browser.

    It picks its pages from the records: ratings, orderings, scores and explanations. The site opens from disk,
    loads nothing from the network, and holds no author's name and no paper's text.
    """
    if out_dir is None:
        raise click.UsageError("Missing option '--out-dir'.")
    from ps_tools.models.card import Card
    from ps_tools.report.site import write_report

    skipped, cards = Skipped(), [Card.load(folder) for folder in models]
    site = write_report(
        run.labelled_records(papers, joined=False),
        out_dir,
        papers=run.side_records(papers) if papers else (),
        title=title,
        cards=cards,
        base_url=base_url,
        seed=run.seed,
        jobs=jobs,
        skipped=skipped,
        note=run.note,
    )
    run.note_skipped(skipped)
    run.write([site] if site else [], Table(["Report", ""], _rows), single=True)


if __name__ == "__main__":
    main(prog_name=main.name)
