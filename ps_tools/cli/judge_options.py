"""The options of every command that pays a model, and how ratings look in a terminal."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run
from ps_tools.cli.terminal import Table, cell, paper_name
from ps_tools.errors import PsError
from ps_tools.records.fields import Record

if TYPE_CHECKING:
    from ps_tools.llm.session import Session


def _price(context: click.Context, option: click.Parameter, typed: str | None) -> list[float] | None:
    if typed is not None and typed.count(",") != 1:
        raise click.BadParameter(f"{typed!r} is not IN,OUT in dollars a million tokens, as in 0.435,0.87.")
    return (typed and [options.Number(0).convert(part, option, context) for part in typed.split(",")]) or None


_OPTIONS = [
    click.option(
        "--base-url", default="https://openrouter.ai/api/v1", metavar="URL", help="Any OpenAI-compatible server."
    ),
    click.option(
        "--log",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="The log of replies. By default, in the user's state folder.",
    ),
    click.option(
        "--max-cost",
        type=options.Number(0),
        metavar="USD",
        help="A cap over all runs. Whole rounds are planned to fit.",
    ),
    click.option(
        "--price", callback=_price, metavar="IN,OUT", help="Dollars a million tokens. By default, the server's list."
    ),
    click.option("--dry-run", is_flag=True, help="Estimate the calls and dollars, and send no paper."),
    click.option(
        "--reasoning",
        type=click.Choice(["off", "none", "low", "medium", "high"], case_sensitive=False),
        help="How long the judge thinks; none is off. By default, the model's own setting.",
    ),
    click.option(
        "--max-tokens",
        type=click.IntRange(16),
        default=8192,
        metavar="N",
        help="The longest reply, with its reasoning.",
    ),
    click.option("--concurrency", type=click.IntRange(1, 256), default=8, metavar="N", help="Requests at a time."),
    click.option(
        "--rate", "per_minute", type=options.Number(0.1), metavar="N", help="At most this many requests a minute."
    ),
    click.option(
        "--timeout",
        type=options.Number(0, 86_400, min_open=True),
        default=600.0,
        metavar="SECONDS",
        help="For one reply.",
    ),
    click.option("--retry-failed", is_flag=True, help="Pay again for batches whose logged replies were all invalid."),
]


def judge_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@contextmanager
def sessions_for(
    run: Run, judges: list[str], log_name: str, given: Mapping[str, Any], calls: int | None
) -> Iterator[dict[str, "Session"]]:
    """Open the judges with the options `given`, show progress, and end by saying what was spent."""
    from ps_tools.llm.client import Price
    from ps_tools.llm.journal import default_log
    from ps_tools.llm.session import Settings, open_sessions

    values = dict(given)
    log = values.pop("log") or default_log(log_name)
    if run.output and run.output.resolve() == log.resolve():
        raise PsError("-o would overwrite the log. Name another file.")
    values["price"] = values["price"] and Price(*values["price"])
    values["reasoning"] = "off" if values["reasoning"] == "none" else values["reasoning"]
    with open_sessions(judges, log, Settings(**values)) as sessions, run.steps("Judging") as step_done:
        done = count(1)
        for session in sessions.values():
            session.on_answer = lambda: step_done(next(done), calls)
        yield sessions
    if not values["dry_run"]:
        sent, spent = sum(session.sent for session in sessions.values()), session.budget.spent
        run.note(
            f"{sent:,} requests sent" + (f"; ${spent:.4g} spent over all runs" if spent else "") + f". The log is {log}"
        )


ESTIMATE_TABLE = Table(
    ["Dry run", ""],
    lambda record: [
        [name.replace("_", " "), cell(value) if value is not None else "unknown: give --price"]
        for name, value in record.items()
    ],
)


def _rating_rows(rating: Record) -> list[list[str]]:
    low, high = rating["percentile_ci"]
    judges = ", ".join(rating["judges"]) if "judges" in rating else cell(rating.get("judge"))
    delta = f" {rating['percentile_delta']:+.1f}" if rating.get("percentile_delta") else ""
    strength = f"{rating['theta']:+.2f} ± {rating['sigma']:.2f}"
    return [[paper_name(rating), strength, f"{rating['percentile']:.0f}{delta} ({low:.0f}-{high:.0f})", judges]]


def rating_table(*, shows_problems: bool) -> Table:
    caveat = "σ and the 95% intervals measure how consistent the judging was, not whether it was right."
    return Table(["Paper", "θ ± σ", "Percentile", "Judge"], _rating_rows, lambda _: [caveat], shows_problems)
