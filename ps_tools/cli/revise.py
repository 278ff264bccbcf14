"""The command ps-revise."""

from typing import Any

import click

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of
from ps_tools.cli.contract import Run, command


@command(
    "ps-revise",
    ps.revise,
    ps.Chat,
    examples=[
        "ps-revise paper/ --editor deepseek/deepseek-v4-pro -o edits.patch",
        "ps-revise paper/ --editor 'agent:codex exec -' --section Discussion --model iclr-text-3b -o edits.patch",
        "ps-revise corpus.jsonl --editor NAME --max-cost 20 --summary",
    ],
    papers=True,
    document_suffixes=[".patch", ".diff", ".txt"],
)
def main(run: Run, **options: Any) -> None:
    """Have a model edit a paper's presentation, a section at a time, and write a patch to read.

    Your files are never changed, and the editor never sees the authors' names. An edit that touches a number, a
    citation or a reference, or does not compile, is rejected. --model scores each edit, and -o FILE.patch gets each
    section's best. A higher score is not a better paper, above all with the built-in model.
    """
    from ps_tools.cli.tables.revisions import REVISIONS, SUMMARY

    if run.kind == "document" and options.get("summary"):
        raise click.UsageError("--summary gives records, and no patch. Name a .csv or .jsonl file.")
    options["editor"] = chat = chat_of(run, options, options["editor"])
    table = SUMMARY if options.get("summary") else REVISIONS
    run.write(ps.revise.stream(run.input, **options), ESTIMATE_TABLE if chat.dry_run else table)
