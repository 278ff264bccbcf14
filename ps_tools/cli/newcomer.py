"""The command ps-newcomer."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import rating_table


@command(
    "ps-newcomer",
    ps.rate_newcomers,
    ps.Chat,
    examples=[
        "ps-newcomer draft.pdf --ratings fused.jsonl --papers incumbents.jsonl",
        "ps-newcomer --ratings fused.jsonl --orderings newcomer-orderings.jsonl",
    ],
    papers=True,
    input_option="orderings",
)
def main(run: Run, judge: tuple[str, ...] = (), **options: Any) -> None:
    """Rate new papers against frozen ratings, which do not move.

    Each newcomer meets five incumbents a batch, before the judges, the server and the prompt that made the ratings. Its result
    does not depend on the other newcomers, and a paper that is already in the log costs nothing.
    """
    chat = chat_of(run, options)
    table = ESTIMATE_TABLE if chat.dry_run and "papers" in options else rating_table(shows_problems=True)
    run.write(ps.rate_newcomers.stream(run.input, judge=[chat, *judge], seed=run.seed, **options), table)
