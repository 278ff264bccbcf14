"""ps-judge."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from ps_tools.cli import options
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_options, sessions_for
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table, cell
from ps_tools.records.fields import Record


def _band(context: click.Context, option: click.Parameter, typed: str | None) -> list[float] | None:
    if typed is None:
        return None
    ends = [options.Number(0, 100).convert(part, option, context) for part in typed.split(":")]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise click.BadParameter(f"{typed!r} is not LOW:HIGH in percentiles, as in 20:60.")
    return ends


def _rows(ordering: Record) -> list[list[str]]:
    return [[ordering["batch"], " > ".join(cell(ordering["titles"][name] or name, 24) for name in ordering["ranking"])]]


@command(
    "ps-judge",
    examples=[
        "ps-judge papers.jsonl --judge deepseek/deepseek-v4-pro --dry-run",
        "ps-judge papers.jsonl --judge deepseek/deepseek-v4-pro --max-cost 5 | ps-pl-fit",
        "ps-judge papers.csv --judge qwen3 --base-url http://localhost:11434/v1 -o orderings.jsonl",
        "ps-judge papers.jsonl --judge models/qwen.gguf | ps-pl-fit",
    ],
    papers=True,
)
@click.option("--judge", metavar="NAME", help="The model that orders the papers, or a .gguf file. Required.")
@click.option(
    "--rounds", type=click.IntRange(1, 1000), default=4, metavar="N", help="A random round shows every paper once."
)
@click.option(
    "--schedule",
    default="random",
    metavar="NAME",
    help="random; swiss, where like meets like; or cut:30, for the papers nearest that percentile.",
)
@click.option(
    "--stop-at",
    type=options.Share(ends=True),
    metavar="RHO",
    help="Stop early once a round leaves the order's Spearman correlation at least this, such as 0.99.",
)
@click.option(
    "--band", callback=_band, metavar="LOW:HIGH", help="Judge only the papers at these percentiles of --ratings."
)
@click.option("--ratings", type=options.EXISTING_FILE, help="The ratings that --band refers to.")
@chat_options
def main(
    run: Run,
    judge: str | None,
    rounds: int,
    schedule: str,
    stop_at: float | None,
    band: list[float] | None,
    ratings: Path | None,
    **given: Any,
) -> None:
    """Have a language model order papers, six at a time.

    Sends each paper's anonymized title, abstract and TL;DR to the server, and writes one ordering a batch. Every
    reply is logged first, so the same command resumes, and more --rounds pay only for the new ones. The key is
    OPENROUTER_API_KEY for OpenRouter, and OPENAI_API_KEY, if set, for any other server. A .gguf file runs on this
    machine, with no server and no key.
    """
    if not judge:
        raise click.UsageError("Missing option '--judge'.")
    if bool(band) != bool(ratings):
        raise click.UsageError("--band and --ratings go together.")
    from ps_tools.llm.session import judge_name
    from ps_tools.ranking.schedules import Schedule
    from ps_tools.ranking.tournament import Tournament, in_band, read_entrants

    plan, table = Schedule.parse(schedule), Table(["Batch", "Best first"], _rows)
    records = run.records()
    if band and ratings:
        records = in_band(records, run.side_records(ratings), *band)
    papers, failed = read_entrants(records, "judge")
    if len(papers) < 2 and (failed or not papers):
        run.write(failed, table)
        return
    name = judge_name(judge, given["base_url"])
    tournament = Tournament(papers, name, rounds, plan, stop_at, run.seed)
    with sessions_for(run, [judge], f"judge-{tournament.account}", given, tournament.calls()) as sessions:
        if given["dry_run"]:
            run.write([*failed, tournament.estimate(sessions[name])], ESTIMATE_TABLE)
        else:
            run.write(chain(failed, tournament.run(sessions[name], run.note)), table)


if __name__ == "__main__":
    main(prog_name=main.name)
