"""The command ps-render."""

from pathlib import Path
from typing import Annotated, Any

import click

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import papers as tables
from ps_tools.options.declaring import Option

_EXAMPLE = Path(ps.__file__).with_name("example.pdf")


@command(
    "ps-render",
    ps.render,
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-render submissions/ --view pages --view panel --out-dir images -o rendered.jsonl.gz",
        "ps-render paper.pdf --preview",
    ],
    papers=True,
    input_option="example",
)
def main(
    run: Run,
    example: Annotated[bool, Option("Take the example paper that comes with ps-tools.")] = False,
    **options: Any,
) -> None:
    """Turn papers into anonymized markdown and page images.

    Takes PDF, markdown and text files, LaTeX sources, folders of them, or records with a `pdf`, `text` or `source`.
    The authors, acknowledgments, links, hidden text, page furniture and everything from the references on are removed.
    """
    if example and set(run.operands) - {"-"}:
        raise click.UsageError("give --example or files, not both.")
    images = [view for view in options.get("view", ()) if view != "text"]
    if options.get("preview"):
        images.append("preview")
    run.write(ps.render.stream(_EXAMPLE if example else run.input, **options), tables.rendered(images))
