"""The command ps-digest."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


@command(
    "ps-digest",
    ps.digest,
    ps.Chat,
    examples=["ps-digest --category cs.LG --judge deepseek/deepseek-v4-pro --interests interests.txt --out-dir digest"],
    operands="",
)
def main(run: Run, **options: Any) -> None:
    """Rate what arXiv has announced since the last run, and write the top as a page, Markdown and an Atom feed.

    The first run freezes a field of recent papers. A failed run is caught up by the next, and a cap applies to each
    run. --top is how many papers the digest shows: 10 by default.
    """
    chat = chat_of(run, options, options["judge"][0])
    options["judge"] = [chat, *options["judge"][1:]]
    table = ESTIMATE_TABLE if chat.dry_run else rating_table(shows_problems=True)
    run.write(ps.digest.stream(top=run.top or 10, seed=run.seed, **options), table)
