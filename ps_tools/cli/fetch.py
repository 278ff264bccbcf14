"""The command ps-fetch."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import click

import ps_tools as ps
from ps_tools import __version__
from ps_tools.cli.contract import Run, command
from ps_tools.cli.flags import Group
from ps_tools.cli.tables import papers as tables
from ps_tools.errors import arg
from ps_tools.options.declaring import Option, refuse
from ps_tools.records.text import decode

_NoPdf = Annotated[bool, Option("Fetch the metadata alone, which is enough for ranking.")]


@command(
    "ps-fetch openreview",
    ps.fetch_openreview,
    examples=["ps-fetch openreview --year 2025 --out-dir downloads -o papers.jsonl"],
    operands="",
)
def openreview(run: Run, no_pdf: _NoPdf = False, **options: Any) -> None:
    """Fetch a year of ICLR, with each paper's latest PDF from before its decision.

    Needs OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or OPENREVIEW_TOKEN. A paper with no such PDF gets an `error`,
    and never the camera-ready. Hourly limits are waited out, and the same command resumes.
    """
    run.write(ps.fetch_openreview.stream(pdfs=not no_pdf, **options), tables.FETCHED)


@command(
    "ps-fetch arxiv",
    ps.fetch_category,
    examples=[
        "ps-fetch arxiv 1706.03762 arxiv.org/abs/1810.04805 | ps-score --calibrate",
        "ps-fetch arxiv --category cs.LG --no-pdf",
    ],
    operands="[ID]...",
)
def arxiv(
    run: Run,
    categories: Annotated[
        Sequence[str],
        Option(
            "List the new papers in this category, such as cs.LG.", metavar="C", repeatable=True, flags=["--category"]
        ),
    ] = (),
    source: Annotated[bool, Option("Fetch the LaTeX source in the place of the PDF.")] = False,
    no_pdf: _NoPdf = False,
    **options: Any,
) -> None:
    """Fetch papers by their ids or addresses, given here or on stdin, or those that a category has announced."""
    is_listing = bool(categories)
    has_both = is_listing and bool(run.operands)
    has_neither = not is_listing and not run.operands and sys.stdin.isatty()
    if has_both or has_neither:
        raise click.UsageError("Give ids, or --category.")
    if not is_listing:
        refuse(arg("category"), since=options.get("since"), bookmark=options.get("bookmark"))
    if source:
        options["kind"] = "source"
    else:
        options["kind"] = None if no_pdf else "pdf"
    if is_listing:
        run.write(ps.fetch_category.stream(categories, **options), tables.FETCHED)
        return
    is_piped = list(run.operands) in ([], ["-"])
    ids = decode(sys.stdin.buffer.read(), "stdin") if is_piped else " ".join(run.operands)
    run.write(ps.fetch_arxiv.stream(ids, **options), tables.FETCHED)


@command(
    "ps-fetch arxiv-bulk",
    ps.fetch_arxiv_bulk,
    examples=["ps-fetch arxiv-bulk --months 2024-01..2024-03 --out-dir downloads --yes -o sources.jsonl"],
    operands="",
)
def arxiv_bulk(run: Run, **options: Any) -> None:
    """Fetch whole months of sources from arXiv's S3 bucket, billed to your AWS account."""
    run.write(ps.fetch_arxiv_bulk.stream(**options), tables.FETCHED)


@command(
    "ps-fetch paperlist",
    ps.fetch_paperlist,
    examples=["ps-fetch paperlist --venue neurips -o neurips.jsonl"],
    operands="",
)
def paperlist(run: Run, **options: Any) -> None:
    """Fetch a venue's papers and decisions, from Paper Copilot. --base-url may be the folder of a clone."""
    run.write(ps.fetch_paperlist.stream(**options), tables.FETCHED)


@command("ps-fetch corpus", ps.fetch_corpus, examples=["ps-fetch corpus iclr-text -o corpus.jsonl.gz"], operands="NAME")
def corpus(run: Run, **options: Any) -> None:
    """Fetch a published PaperScorer corpus with its splits: iclr-text, iclr-vision, arxiv-text or arxiv-vision."""
    run.write(ps.fetch_corpus.stream(run.operands[0], **options), tables.FETCHED)


main = Group(
    "ps-fetch",
    ["ps-fetch openreview --year 2025 --no-pdf", "ps-fetch arxiv 1706.03762 | ps-score --calibrate"],
    commands={str(source.name).split()[1]: source for source in (openreview, arxiv, arxiv_bulk, paperlist, corpus)},
    help="Fetch papers and their decisions as records. Every source caches what it gets, and resumes.",
)
click.version_option(__version__, prog_name="ps-tools")(main)
