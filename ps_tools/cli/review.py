"""The command ps-review."""

from typing import Any

import click

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of
from ps_tools.cli.contract import Run, command


@command(
    "ps-review",
    ps.review,
    ps.Chat,
    examples=[
        "ps-review paper/ --reviewer deepseek/deepseek-v4-pro --venue 'ICLR 2027' -o review.md",
        "ps-review paper/ --reviewer NAME --reviewer OTHER --previous review.md -o review-2.md",
        "ps-review test.jsonl --reviewer NAME --protocol paper --no-prior --grader OTHER -o without.jsonl",
    ],
    papers=True,
    document_suffixes=[".md", ".markdown", ".txt"],
)
def main(run: Run, **options: Any) -> None:
    """Have a language model review each paper, with points to act on.

    Sends the whole anonymized paper to the server. Each weakness has a checked quotation, its place, its weight and a
    fix. -o FILE.md writes them as a to-do list. Every reply is logged first, as in ps-judge.
    """
    from ps_tools.cli.tables.reviews import REVIEWS

    if "grader" not in options and "reviewer" not in options:
        raise click.UsageError("Missing option '--reviewer'.")
    reviewers = options.get("reviewer", ())
    chat = chat_of(run, options, reviewers[0] if reviewers else options["grader"])
    options |= {"reviewer": [chat, *reviewers[1:]]} if reviewers else {"grader": chat}
    run.write(ps.review.stream(run.input, **options), ESTIMATE_TABLE if chat.dry_run else REVIEWS)
