"""Click's options and help, made from the options that functions declare."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from ps_tools.options.declaring import REQUIRED, Declared, options_of
from ps_tools.options.shared import CHAT_SERVER, INPUT_OUTPUT, RUNNING
from ps_tools.options.values import Choice, Pairs, Paths, Values

_PATH_TYPES = {
    Paths.RECORDS: click.Path(exists=True, dir_okay=False, path_type=Path),
    Paths.PAPERS: click.Path(exists=True, path_type=Path),
    Paths.FILE: click.Path(exists=True, dir_okay=False, path_type=Path),
    Paths.FOLDER: click.Path(exists=True, file_okay=False, path_type=Path),
    Paths.NEW_FILE: click.Path(path_type=Path),
    Paths.NEW_FOLDER: click.Path(file_okay=False, path_type=Path),
}
_LAST_GROUPS = (CHAT_SERVER, RUNNING, INPUT_OUTPUT)
_WIDEST_FLAG = 26


class _Parsed(click.ParamType[object]):
    """A click parameter type for a declared kind of value."""

    def __init__(self, values: Values) -> None:
        self.name = values.metavar
        self._values = values

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            if self._values.holds(parsed := self._values.parse(value)):
                return parsed
        except ValueError:
            pass
        self.fail(f"{value!r} is not {self._values}.", param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        names = self._values.names if isinstance(self._values, Choice) else ()
        return [CompletionItem(name) for name in names if name.startswith(incomplete)]


class Flag(click.Option):
    """A declared option on the command line. It has no default of its own, so the function's applies."""

    def __init__(self, name: str, declared: Declared) -> None:
        option, default, is_switch = self.declared = declared
        flags = list(option.flags or [f"--{name.replace('_', '-')}"])
        if is_switch and default is not False:
            flags[-1] += f"/--no-{flags[-1].removeprefix('--')}"
        settings: dict[str, Any] = {"is_flag": True} if is_switch else {"metavar": option.metavar}
        if isinstance(option.values, Paths):
            is_folder = option.values in (Paths.FOLDER, Paths.NEW_FOLDER)
            settings = {
                "type": _PATH_TYPES[option.values],
                "metavar": option.metavar or ("DIR" if is_folder else "FILE"),
            }
        elif option.values:
            settings = {"type": _Parsed(option.values), "metavar": option.metavar or option.values.metavar}
        notes = [option.help]
        if option.repeatable:
            notes.append("Repeatable.")
        if default is REQUIRED:
            notes.append("Required.")
        if isinstance(default, str | int | float) and not is_switch:
            notes.append(f"By default, {default:g}." if isinstance(default, float) else f"By default, {default}.")
        super().__init__([*flags, name], help=" ".join(notes), multiple=option.repeatable, **settings)

    def as_argument(self, parsed: Any) -> Any:
        """Return what the function takes for the parsed value: repeated pairs become one dict."""
        if not isinstance(self.declared.option.values, Pairs):
            return parsed
        pairs: dict[str, object] = {}
        for key, value in (pair for mapping in parsed for pair in mapping.items()):
            if pairs.setdefault(key, value) != value:
                raise click.BadParameter(f"{key} is given two values. Give one.", param=self)
        return pairs


def flags_of(functions: Iterable[Callable[..., object]]) -> list[Flag]:
    """Return a flag for each option of these functions. Where two share a name, the first one counts."""
    declared: dict[str, Declared] = {}
    for function in functions:
        declared |= {
            name: declaration
            for name, declaration in options_of(function).items()
            if name not in declared and declaration.option.flags != ()
        }
    return [Flag(name, declaration) for name, declaration in declared.items()]


def by_group(parameters: Iterable[click.Parameter]) -> dict[str, list[click.Option]]:
    """Group the options by heading: the everyday ones first, and those that many commands share last."""
    groups: dict[str, list[click.Option]] = defaultdict(list, {"": []})
    for parameter in parameters:
        if isinstance(parameter, click.Option) and not parameter.hidden:
            groups[parameter.declared.option.group if isinstance(parameter, Flag) else INPUT_OUTPUT].append(parameter)
    headings = sorted(groups, key=lambda name: _LAST_GROUPS.index(name) if name in _LAST_GROUPS else -1)
    return {name: groups[name] for name in headings}


class Command(click.Command):
    """A command whose help starts with examples, and which refuses an option that is given twice."""

    def __init__(self, name: str, examples: Sequence[str], **settings: Any) -> None:
        context = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(name, context_settings=context, **settings)
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, typed_options = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(typed_options).items():
            is_switch = isinstance(option, click.Option) and option.is_flag and not option.secondary_opts
            if count > 1 and not option.multiple and not is_switch and not ctx.resilient_parsing:
                raise click.UsageError(f"{option.opts[-1]} is given {count} times, and takes one value.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for example in self.examples:
                formatter.write(f"  {example}\n")  # not wrapped, so that it can be pasted
        for heading, options in by_group(self.get_params(ctx)).items():
            if rows := [row for option in options if (row := option.get_help_record(ctx))]:
                with formatter.section(heading or "Options"):
                    formatter.write_dl(rows, col_max=_WIDEST_FLAG)


class Group(Command, click.Group):
    """A command whose first argument names a subcommand."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)
