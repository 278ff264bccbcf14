"""ps-review."""

from pathlib import Path
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of, chat_options
from ps_tools.cli.contract import Run, command


@command(
    "ps-review",
    examples=[
        "ps-review paper/ --reviewer deepseek/deepseek-v4-pro --venue 'ICLR 2027' -o review.md",
        "ps-review paper/ --reviewer NAME --reviewer OTHER --previous review.md -o review-2.md",
        "ps-review test.jsonl --reviewer NAME --protocol paper --no-prior --grader OTHER -o without.jsonl",
    ],
    papers=True,
    document=".md .markdown .txt",
)
@click.option(
    "--reviewer", multiple=True, metavar="NAME", help="The chat model that reviews, or a .gguf file. Repeatable."
)
@options.venue
@click.option("--ask", multiple=True, metavar="QUESTION", help="A question of your own for the reviewer. Repeatable.")
@click.option(
    "--previous",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="REVIEW",
    help="An earlier review, as .md or records. Each of its points is marked resolved or still open.",
)
@click.option(
    "--protocol",
    type=click.Choice(["author", "paper"], case_sensitive=False),
    default="author",
    help="paper is the PaperScorer paper's form, for comparing arms: the main text alone, and always a prior.",
)
@click.option(
    "--model",
    metavar="NAME",
    help="A local model whose chance the reviewer is told. By default, any score that the record has.",
)
@options.base_rate
@click.option("--no-prior", is_flag=True, help="Tell the reviewer no chance, whatever the record has.")
@click.option("--grade", is_flag=True, help="Grade each review against the record's `human_reviews`.")
@click.option(
    "--grader",
    metavar="NAME",
    help="The chat model that grades; implies --grade. By default, the reviewer. Alone, it grades existing reviews.",
)
@options.view
@options.max_tokens
@options.jobs
@options.timeout
@chat_options
def main(run: Run, **given: Any) -> None:
    """Have a language model review each paper, with points to act on.

    Sends the whole anonymized paper to the server. Each weakness has a checked quotation, its place, its weight and a
    fix. -o FILE.md writes them as a to-do list. Every reply is logged first, as in ps-judge.
    """
    from ps_tools.cli.tables.reviews import REVIEWS

    if "grader" not in given:
        options.require(given, "reviewer")
    reviewers = given.get("reviewer", ())
    chat = chat_of(run, given, reviewers[0] if reviewers else given["grader"])
    given |= {"reviewer": [chat, *reviewers[1:]]} if reviewers else {"grader": chat}
    run.write(ps.review.stream(run.input, **given), ESTIMATE_TABLE if chat.dry_run else REVIEWS)


if __name__ == "__main__":
    main(prog_name=main.name)
