"""The command ps-audit."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of, refuse_chat_options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables import audits
from ps_tools.progress import log


@command(
    "ps-audit",
    ps.audit_papers,
    ps.Chat,
    examples=[
        "ps-audit corpus.jsonl.gz",
        "ps-audit submissions/ --labels decisions.csv --allow acknowledgments",
        "ps-audit test.jsonl --memory deepseek/deepseek-v4-pro --max-cost 1",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Check a labelled corpus for shortcuts that give the decision away. Exits 3 on a leak.

    Compares accepts with rejects on named authors, acknowledgments, camera-ready headers and the like. Redaction
    does not cure a camera-ready corpus, so anonymized papers are judged by what their originals held.

    --memory NAME sends the titles, abstracts and opening sentences of a sample to a chat server, as ps-judge does,
    and exits 3 if the model remembers their outcomes.
    """
    if "memory" in options:
        options["memory"] = chat = chat_of(run, options, options["memory"])
        table = ESTIMATE_TABLE if chat.dry_run else audits.MEMORY
    else:
        refuse_chat_options(options, "--memory")
        table = audits.SIGNALS
    results = list(ps.audit_papers.stream(run.input, seed=run.seed, **options))
    run.write(results, table)
    leaks = list(dict.fromkeys(result["signal"] for result in results if result.get("leak") and not result["allowed"]))
    run.check_found = bool(leaks)
    if leaks and "memory" in options:
        log.info(
            f"{chat.name} remembers outcomes, by {', '.join(leaks)}. Measure it on papers decided after its training."
        )
    elif leaks:
        log.info(
            f"the corpus leaks through {', '.join(f'`{name}`' for name in leaks)}. Use the same version, from before "
            "the decision, of every paper, or let a signal pass with --allow."
        )
