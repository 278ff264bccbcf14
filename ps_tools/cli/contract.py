"""What every command has in common: its input, output, messages and exit status."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TextIO

import click

from ps_tools import __version__, errors
from ps_tools.cli.flags import Command, Flag, flags_of
from ps_tools.cli.messages import Messages, ProgressBars, say
from ps_tools.cli.tables.drawing import Table, plain_table, show_table
from ps_tools.errors import ArgumentError, PsError
from ps_tools.options.declaring import REQUIRED, Option, as_list, as_names, options_of
from ps_tools.options.shared import INPUT_OUTPUT, ROOT_HELP, Fields, Seed, Sort, Top
from ps_tools.options.values import SHARE, Choice, Pairs, Paths
from ps_tools.parallel.processes import is_first_process
from ps_tools.parallel.threads import reading_in_threads
from ps_tools.progress import log, on_progress
from ps_tools.records.fields import Record, has_failed, lookup
from ps_tools.records.inputs import Files
from ps_tools.records.paper_files import is_paper
from ps_tools.records.paths import relative_to
from ps_tools.records.reading import Reader
from ps_tools.records.replacing import refuse_log, unless_all_failed
from ps_tools.records.reporting import log_new_problems
from ps_tools.records.sorting import sort_records
from ps_tools.records.writing import format_of, open_output, save_records, write_records

FAILED_RECORDS, COULD_NOT_RUN, CHECK_FOUND, INTERRUPTED = 1, 2, 3, 130


@dataclass
class Run:
    """One run of a command. Its annotated fields are the options that every command has."""

    name: str
    stdout: TextIO
    operands: Sequence[str]
    takes_papers: bool
    document_suffixes: Sequence[str]
    output: Annotated[
        Path | None,
        Option(
            "Write to this .jsonl, .jsonl.gz, .json, .csv, .tsv or .xlsx file.",
            Paths.NEW_FILE,
            flags=["-o", "--output"],
        ),
    ] = None
    format: Annotated[
        str | None,
        Option(
            "By default a terminal gets a table, -o follows its suffix, and a pipe gets JSONL.",
            Choice("jsonl", "table", "csv"),
            group=INPUT_OUTPUT,
        ),
    ] = None
    fields: Fields = ()
    sort: Sort = ()
    top: Top = None
    map: Annotated[
        Mapping[str, str] | None,
        Option(
            "Read a field from a column of another name.", Pairs("FIELD=COLUMN"), repeatable=True, group=INPUT_OUTPUT
        ),
    ] = None
    root: Annotated[Path | None, Option(ROOT_HELP, Paths.FOLDER, group=INPUT_OUTPUT)] = None
    max_errors: Annotated[
        float, Option("Exit 0 if at most this share of the records has failed.", SHARE, group=INPUT_OUTPUT)
    ] = 0.0
    seed: Seed = 42
    quiet: Annotated[bool, Option("Show no progress or messages.", flags=["-q", "--quiet"], group=INPUT_OUTPUT)] = False

    def __post_init__(self) -> None:
        self.fields, self.sort = as_names(self.fields), as_names(self.sort)
        self.reader = Reader(papers=self.takes_papers, root=self.root, columns=self.map or {})
        self.bars = ProgressBars()
        self.written = self.failed = 0
        self.check_found = self.hit_the_cap = False
        if self.kind == "document" and (self.fields or self.format):
            raise PsError(f"--fields and --format are for records, and {self.output} is for people. Leave them out.")
        if self.output and self.format and format_of(self.output) == "xlsx":
            raise PsError(f"{self.output} would be no workbook with --format {self.format}. Leave out --format.")

    @property
    def input(self) -> Files:
        """Return the operands, as the first argument of the command's function."""
        return Files(self.operands, self.reader)

    @property
    def kind(self) -> str:
        """Return the format of the output."""
        if self.output is None:
            return self.format or ("table" if self.stdout.isatty() else "jsonl")
        if self.output.suffix.lower() in self.document_suffixes:
            return "document"
        return self.format or format_of(self.output) or "jsonl"

    def write(self, records: Iterable[Record], table: Table, *, single: bool = False) -> None:
        """Write the command's output. A `single` record goes to a .json file as that object, and not in an array."""
        kind, path = self.kind, self.output
        with closing(self._tally(log_new_problems(records) if single else records)) as counted:
            chosen = islice(sort_records(counted, self.sort) if self.sort else counted, self.top)
            table = plain_table(self.fields) if self.fields else table
            if path and kind == "document" and table.document:
                with open_output(path) as file:
                    file.write(table.document(list(unless_all_failed(chosen, path))))
            elif path and kind == "table":
                with open_output(path) as file:
                    show_table(
                        (relative_to(record, path.parent) for record in unless_all_failed(chosen, path)), table, file
                    )
            elif path:
                save_records(chosen, path, kind, self.fields, single=single)
            elif kind == "table":
                show_table(chosen, table, self.stdout)
            else:
                write_records(chosen, self.stdout, kind, self.fields)
        self.stdout.flush()

    def _tally(self, records: Iterable[Record]) -> Generator[Record]:
        """Yield the records, and count them and their failures. Then log any of --fields that no record has."""
        absent = list(self.fields)
        for record in records:
            absent = [name for name in absent if name not in record and lookup(record, name) is None]
            self.written += 1
            self.failed += has_failed(record)
            self.hit_the_cap |= lookup(record, "error.code") == "over_budget"
            yield record
        self.bars.clear()
        absent = [name for name in absent if name.partition(".")[0] not in ("error", "warnings", "in_training")]
        if absent and self.written > self.failed:
            log.info(f"--fields: no record has {', '.join(absent)}")

    def exit_status(self) -> int:
        """Return the exit status for the records written, and log how many of them failed."""
        if self.failed and self.written > 1:
            log.info(f"{self.failed} of {self.written} records have an `error`")
        if self.check_found:
            return CHECK_FOUND
        # Unfinished work is no tolerable share of failures: a recipe must not build on it.
        if self.hit_the_cap:
            return FAILED_RECORDS
        return FAILED_RECORDS if self.failed and self.failed / self.written > self.max_errors else 0


def command(
    name: str,
    *functions: Callable[..., object],
    examples: Sequence[str],
    papers: bool = False,
    operands: str | None = None,
    input_option: str = "",
    document_suffixes: Sequence[str] = (),
) -> Callable[[Callable[..., None]], Command]:
    """Make a command of a function that takes a `Run` and, by name, the options that were typed.

    The command has a flag for each option that the function itself and the library's `functions` declare. It reads
    records and, with `papers`, also PDF, markdown and LaTeX files. One that names `operands` takes those instead.
    `input_option` names an option that is input enough. An output with one of the `document_suffixes` gets the
    table's document, and no records.
    """

    def decorate(main: Callable[..., None]) -> Command:
        def callback(inputs: Sequence[str] | str = (), **parsed: Any) -> None:
            errors.naming = errors.as_flag
            context = click.get_current_context()
            typed = {flag: parsed[str(flag.name)] for flag in flags if _is_typed(context, flag)}
            names = as_list(inputs) or ([] if operands is not None or sys.stdin.isatty() else ["-"])
            if not names and operands is None and not parsed.get(input_option):
                click.echo(context.get_help(), err=True)
                sys.exit(COULD_NOT_RUN)
            # Not click's own `required`, which would come before the help that a bare command prints.
            if missing := next(
                (flag for flag in flags if flag.declared.default is REQUIRED and flag not in typed), None
            ):
                raise click.MissingParameter(ctx=context, param=missing)
            with _exit_on_failure(name), _reserve_stdout() as stdout:
                arguments = {str(flag.name): flag.as_argument(value) for flag, value in typed.items()}
                shared = {key: arguments.pop(key) for key in options_of(Run) if key in arguments}
                run = Run(name, stdout, names, papers, document_suffixes, **shared)
                _check_outputs(typed, names)
                for flag in (flag for flag in typed if flag.declared.option.values in (Paths.RECORDS, Paths.PAPERS)):
                    files = [Files([str(path)], run.reader) for path in as_list(typed[flag])]
                    arguments[str(flag.name)] = files if flag.multiple else files[0]
                with _reporting(run):
                    main(run, **arguments)
                    sys.exit(run.exit_status())

        flags = [flag for flag in flags_of([*functions, main]) if flag.name not in options_of(Run)] + flags_of([Run])
        click_command = Command(
            name, examples, help=main.__doc__, callback=callback, params=[*flags, *_operands(operands)]
        )
        return click.version_option(__version__, prog_name="ps-tools")(click_command)

    return decorate


def _operands(names: str | None) -> list[click.Argument]:
    if names is None:
        return [click.Argument(["inputs"], nargs=-1, metavar="[FILE]...", type=click.Path(readable=False))]
    count = -1 if names.endswith("...") else len(names.split())
    return [click.Argument(["inputs"], nargs=count, metavar=names)] if names else []


def _is_typed(context: click.Context, flag: Flag) -> bool:
    return context.get_parameter_source(str(flag.name)) is click.core.ParameterSource.COMMANDLINE


@contextmanager
def _exit_on_failure(name: str) -> Iterator[None]:
    """Turn each expected failure into a line on stderr and an exit status."""
    # Leave through `finally` blocks, which stop workers and delete half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
        return
    except BrokenPipeError:
        sys.exit(0)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except ArgumentError as error:
        raise click.UsageError(str(error)) from None
    except PsError as error:
        message = str(error)
    except MemoryError:
        message = "out of memory. Give large inputs as JSONL, which is read a record at a time."
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    say(name, message)
    sys.exit(COULD_NOT_RUN)


@contextmanager
def _reporting(run: Run) -> Iterator[None]:
    """Show the library's messages and progress on stderr."""
    # Under torchrun, the first process speaks for all.
    is_quiet = run.quiet or (run.name == "ps-train" and not is_first_process())
    messages = Messages(run.name)
    messages.shows_records_warnings = run.kind != "table" or bool(run.fields)
    with ExitStack() as stack:
        stack.enter_context(_logging_to(logging.NullHandler() if is_quiet else messages))
        if sys.stderr.isatty() and not is_quiet:
            stack.callback(run.bars.clear)
            stack.enter_context(on_progress(run.bars))
        if not all(os.path.isfile(name) or os.path.isdir(name) for name in run.operands):  # noqa: PTH112, PTH113
            stack.enter_context(reading_in_threads())
        yield


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def _reserve_stdout() -> Iterator[TextIO]:
    """Keep stdout for records. What libraries print to it, from Python or from C, goes to stderr."""
    sys.stdout.flush()
    descriptor = sys.stdout.fileno()
    records = os.fdopen(os.dup(descriptor), "w", encoding="utf-8", errors="backslashreplace", newline="")
    # Never undone, since C libraries flush their buffers only as the process ends.
    os.dup2(sys.stderr.fileno(), descriptor)
    try:
        with redirect_stdout(sys.stderr):
            yield records
    finally:
        with suppress(OSError):
            records.close()


def _check_outputs(typed: Mapping[Flag, Any], operands: Sequence[str]) -> None:
    """Refuse an output that is one of the papers, a log of paid replies, or a file that another option names.

    This runs before any work is paid for.
    """
    paths = [(path, flag) for flag, value in typed.items() for path in as_list(value) if isinstance(path, Path)]
    named = [(Path(name), "the input") for name in operands if is_paper(name)]
    named += [(path, flag.opts[0]) for path, flag in paths]
    for path, flag in paths:
        if flag.declared.option.values is not Paths.NEW_FILE:
            continue
        others = (name for file, name in named if name != flag.opts[0] and file.resolve() == path.resolve())
        if other := next(others, None):
            raise PsError(f"{flag.opts[0]} would overwrite {path}, which {other} names. Name another file.")
        if flag.name != "log":
            refuse_log(path)
