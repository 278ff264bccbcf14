"""The command ps-judge."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.strengths import ORDERINGS


@command(
    "ps-judge",
    ps.judge,
    ps.Chat,
    examples=[
        "ps-judge papers.jsonl --judge deepseek/deepseek-v4-pro --dry-run",
        "ps-judge papers.jsonl --judge deepseek/deepseek-v4-pro --judge xiaomi/mimo-v2.5-pro --max-cost 20 | ps-pl-fit",
        "ps-judge papers.csv --judge qwen3 --base-url http://localhost:11434/v1 -o orderings.jsonl",
        "ps-judge papers.jsonl --judge models/qwen.gguf | ps-pl-fit",
    ],
    papers=True,
)
def main(run: Run, **options: Any) -> None:
    """Have a language model order papers, six at a time.

    Sends each paper's anonymized title, abstract and TL;DR to the server, and writes one ordering a batch. Every
    reply is logged first, so the same command resumes, and more papers or --rounds pay only for what is new. A run
    states its estimate first, and stops at $5 unless --max-cost says otherwise. OpenRouter needs OPENROUTER_API_KEY.
    A .gguf file runs on this machine, with no server and no key.
    """
    first, *others = options.pop("judge")
    chat = chat_of(run, options, first)
    run.write(
        ps.judge.stream(run.input, [chat, *others], seed=run.seed, **options),
        ESTIMATE_TABLE if chat.dry_run else ORDERINGS,
    )
