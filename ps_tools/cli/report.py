"""The command ps-report."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.artifacts import SITE


@command(
    "ps-report",
    ps.write_report,
    examples=[
        "ps-explain paper.pdf | ps-report --out-dir site",
        "ps-report fused.jsonl orderings.jsonl --papers papers.jsonl --out-dir site",
    ],
)
def main(run: Run, **options: Any) -> None:
    """Write a static site: a leaderboard, papers' pages, validity charts, and ranking in the browser.

    It picks its pages from the records: ratings, orderings, scores and explanations. The site opens from disk,
    loads nothing from the network, and holds no author's name and no paper's body.
    """
    site = ps.write_report(run.input, seed=run.seed, **options)
    # The summary of a site with no paper must not replace a file.
    is_empty = not site or (not site["papers"] and run.output is not None and run.output.is_file())
    run.write([] if is_empty else [site], SITE, single=True)
