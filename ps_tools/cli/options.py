"""Options that mean the same in several commands."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from ps_tools.arguments import CHOICES, RANGES
from ps_tools.parallel.workers import DEFAULT_TIMEOUT

RECORDS = click.Path(exists=True, dir_okay=False, path_type=Path)
PAPERS = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Number(click.FloatRange):
    """A range of floats that also refuses nan and inf."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class Share(Number):
    """A share typed as 0.25 or as 25%."""

    name = "share"

    def __init__(self, *, min_open: bool = False, max_open: bool = False) -> None:
        super().__init__(0, 1, min_open=min_open, max_open=max_open)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and value.endswith("%"):
            value = Number().convert(value[:-1], param, ctx) / 100
        return super().convert(value, param, ctx)


def type_of(name: str) -> click.ParamType[Any]:
    """The values that the library's argument of this name takes."""
    if name in CHOICES:
        return click.Choice(CHOICES[name], case_sensitive=False)
    allowed = RANGES[name]
    low, high = (end if math.isfinite(end) else None for end in (allowed.low, allowed.high))
    if allowed.whole:
        return click.IntRange(int(allowed.low), None if high is None else int(high))
    if high == 1:
        return Share(min_open=allowed.low_open, max_open=allowed.high_open)
    return Number(low, high, min_open=allowed.low_open)


def option(*flags: str, **settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option whose type follows from its name."""
    return click.option(*flags, type=type_of(flags[-1].removeprefix("--").replace("-", "_")), **settings)


def _columns(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapped: dict[str, str] = {}
    for pair in pairs:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column:
            raise click.BadParameter(f"{pair!r} is not FIELD=COLUMN, as in 'id=Paper ID'.")
        if mapped.setdefault(field, column) != column:
            raise click.BadParameter(f"{field} is given two columns. Give one.")
    return mapped


def columns(flag: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, multiple=True, callback=_columns, metavar="FIELD=COLUMN", help=text)


def _names(_context: click.Context, _option: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in typed for name in names.split(",") if name.strip()]


class Command(click.Command):
    """Refuses an option that is given twice, where click would keep the last in silence."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            is_switch = isinstance(option, click.Option) and option.is_flag and not option.secondary_opts
            if count > 1 and not option.multiple and not is_switch:
                raise click.UsageError(f"{option.opts[-1]} is given {count} times, and takes one value.", ctx)
        return super().parse_args(ctx, args)


def require(given: Mapping[str, object], *names: str) -> None:
    """Not click's `required`, which would come before the help that a bare command prints."""
    for own in click.get_current_context().command.params:
        if own.name in names and own.name not in given:
            raise click.UsageError(f"Missing option '{own.opts[0]}'.")


def shared(operands: str | None = None) -> list[click.Parameter]:
    """The parameters of every command. One with `operands` takes those in the place of files."""
    names = "[FILE]..." if operands is None else operands
    return [
        *(
            [click.Argument(["inputs"], nargs=-1 if names.endswith("...") else len(names.split()), metavar=names)]
            if names
            else []
        ),
        click.Option(
            ["-o", "--output"],
            type=click.Path(path_type=Path),
            metavar="FILE",
            help="Write the records to this .jsonl, .jsonl.gz, .json, .csv, .tsv or .xlsx file.",
        ),
        click.Option(
            ["--format", "output_format"],
            type=click.Choice(["jsonl", "table", "csv"], case_sensitive=False),
            help="By default a terminal gets a table, -o follows its suffix, and a pipe gets JSONL.",
        ),
        click.Option(["--fields"], multiple=True, callback=_names, metavar="A,B.C", help="Write only these fields."),
        click.Option(
            ["--sort"],
            multiple=True,
            callback=_names,
            metavar="FIELD",
            help="Order the records by this field; -FIELD descends. Repeatable.",
        ),
        click.Option(["--top"], type=click.IntRange(1, 10**9), metavar="N", help="Write only the first N records."),
        click.Option(
            ["--map", "columns"],
            multiple=True,
            callback=_columns,
            metavar="FIELD=COLUMN",
            help="Read a field from a column of another name. Repeatable.",
        ),
        click.Option(
            ["--root"],
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            default=".",
            help="The folder that paths on stdin are relative to.",
            hidden=operands is not None,
        ),
        click.Option(
            ["--max-errors"],
            type=Share(),
            default=0.0,
            metavar="FRACTION",
            help="Exit 0 if at most this share of the records has failed.",
        ),
        click.Option(["--seed"], type=click.IntRange(0), default=42, metavar="N", help="Decides all randomness."),
        click.Option(["-q", "--quiet"], is_flag=True, help="No progress or messages on stderr."),
    ]


jobs = option("-j", "--jobs", metavar="N", help="Papers at a time. By default, one a core.")
timeout = option(
    "--timeout",
    metavar="SECONDS",
    help=f"Fail a paper that takes longer than this to read. By default {DEFAULT_TIMEOUT:g}, or 1800 with MinerU.",
)
out_dir = click.option("--out-dir", type=FOLDER, help="The folder for the files made. By default, the user's cache.")
base_rate = option(
    "--base-rate",
    help="The venue's acceptance rate, as 0.25 or 25%. By default the calibration's own: 0.31 when built in.",
)
labels = click.option(
    "--labels",
    type=RECORDS,
    multiple=True,
    help="Take decision, rating, year and venue from these records, by id. Repeatable.",
)
calibration = click.option("--calibration", type=RECORDS, help="Apply this calibration, made by ps-calibrate --fit.")
retriever = click.option(
    "--retriever", default="bm25", metavar="NAME", help="bm25, or the hub name or folder of a sentence-embedding model."
)
cluster = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Hand the papers to this Dask scheduler, or the one that a .json scheduler file names.",
)
max_tokens = option(
    "--max-tokens",
    metavar="N",
    help="The most tokens that a language model reads; a longer paper loses its end. By default a local model's own.",
)
max_reply_tokens = option(
    "--max-reply-tokens",
    metavar="N",
    help="The longest reply, with its reasoning. By default 8,192 from a server; in GRPO 4,096, or 2,046 with images.",
)
view = option("--view", help="What a language model is shown. By default what it was trained on, or else the text.")
transform = option("--transform", multiple=True, help="Change what a language model is shown. Repeatable.")
device = option(
    "--device",
    default="auto",
    help="Where a language model runs.",
)
venue = click.option("--venue", metavar="NAME", help="The venue, such as iclr2026, or a .toml file of its rules.")
compiled = click.option(
    "--compile/--no-compile",
    "compiled",
    default=None,
    help="Compile the layers, which takes a minute. By default on CUDA, for work long enough to gain by it.",
)
model = click.option(
    "--model",
    default="builtin",
    metavar="NAME",
    help="A name from ps-score --list-models, a hub name, a model's folder, or a .gguf file.",
)
rating_method = click.option(
    "--method",
    type=click.Choice(["sample", "laplace"], case_sensitive=False),
    default="sample",
    help="sample gives intervals that hold at any spread. laplace is the protocol's own approximation.",
)
