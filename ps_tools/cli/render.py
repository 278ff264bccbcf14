"""ps-render."""

from pathlib import Path
from typing import Any

import click

import ps_tools as ps
from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables

_EXAMPLE = Path(ps.__file__).with_name("example.pdf")


@command(
    "ps-render",
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-render submissions/ --view pages --view panel --out-dir images -o rendered.jsonl.gz",
        "ps-render paper.pdf --preview",
    ],
    papers=True,
    input_option="example",
)
@click.option("--example", is_flag=True, help="Take the example paper that comes with ps-tools.")
@click.option(
    "--view",
    type=click.Choice(["text", "pages", "panel"], case_sensitive=False),
    multiple=True,
    default=["text"],
    help="Markdown, one image a page, or ten pages on one sheet. Repeatable. The text is always made.",
)
@click.option("--preview", is_flag=True, help="Also draw the removed regions over the original pages, for people.")
@options.out_dir
@options.option("--engine", default="pymupdf", help="What reads the PDF.")
@options.option(
    "--tier",
    help="MinerU's tier; flash by default. The others download models, and read formulas and scans.",
)
@options.jobs
@options.timeout
@options.cluster
def main(run: Run, example: bool = False, **given: Any) -> None:
    """Turn papers into anonymized markdown and page images.

    Takes PDF, markdown and text files, LaTeX sources, folders of them, or records with a `pdf`, `text` or `source`.
    The authors, acknowledgments, links, hidden text, page furniture and everything from the references on are removed.
    """
    if example and set(run.operands) - {"-"}:
        raise click.UsageError("give --example or files, not both.")
    images = [view for view in given.get("view", ()) if view != "text"]
    if given.get("preview"):
        images.append("preview")
    run.write(ps.render.stream(_EXAMPLE if example else run.input, **given), tables.rendered(images))


if __name__ == "__main__":
    main(prog_name=main.name)
