"""What every command has in common: its input, output, messages and exit status."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import click

from ps_tools import __version__
from ps_tools.cli import options
from ps_tools.cli.messages import Messages, ProgressBars, record_with_flags, say, with_flags
from ps_tools.cli.outputs import check_outputs
from ps_tools.cli.tables.drawing import Table, plain_table, show_table
from ps_tools.errors import ArgumentError, PsError
from ps_tools.parallel.threads import reading_in_threads
from ps_tools.progress import log, on_progress
from ps_tools.records.fields import Record, has_failed, lookup
from ps_tools.records.inputs import Files
from ps_tools.records.paths import relative_to
from ps_tools.records.reading import Reader
from ps_tools.records.replacing import unless_all_failed
from ps_tools.records.reporting import reported
from ps_tools.records.sorting import sort_records
from ps_tools.records.writing import format_of, open_output, save_records, write_records

FAILED_RECORDS, COULD_NOT_RUN, CHECK_FOUND, INTERRUPTED = 1, 2, 3, 130


@dataclass
class Run:
    """One run of a command, with the options that all commands share."""

    stdout: TextIO
    messages: Messages
    reader: Reader
    operands: Sequence[str]
    output: Path | None
    output_format: str | None
    fields: Sequence[str]
    sort: Sequence[str]
    top: int | None
    max_errors: float
    seed: int
    bars: ProgressBars = field(default_factory=ProgressBars)
    written: int = 0
    failed: int = 0
    check_found: bool = False
    writes_document: bool = False
    hit_the_cap: bool = False

    @property
    def input(self) -> Files:
        """The operands, as the first argument of the command's function."""
        return Files(self.operands, self.reader)

    @property
    def kind(self) -> str:
        """The format of the output."""
        if self.output and self.writes_document:
            return "document"
        if self.output is None:
            return self.output_format or ("table" if self.stdout.isatty() else "jsonl")
        return self.output_format or format_of(self.output) or "jsonl"

    def write(self, records: Iterable[Record], table: Table, *, single: bool = False) -> None:
        """Write the command's output. A `single` record goes to a .json file as that object, and not in an array."""
        kind, path = self.kind, self.output
        with closing(self._counted(reported(records) if single else records)) as counted:
            chosen = islice(sort_records(counted, self.sort) if self.sort else counted, self.top)
            table = plain_table(self.fields) if self.fields else table
            if path and kind == "document" and table.document:
                with open_output(path) as file:
                    file.write(table.document(list(unless_all_failed(chosen, path))))
            elif path and kind == "table":
                with open_output(path) as file:
                    show_table(
                        (relative_to(each, path.parent) for each in unless_all_failed(chosen, path)), table, file
                    )
            elif path:
                save_records(chosen, path, kind, self.fields, single=single)
            elif kind == "table":
                show_table(chosen, table, self.stdout)
            else:
                write_records(chosen, self.stdout, kind, self.fields)
        self.stdout.flush()

    def _counted(self, records: Iterable[Record]) -> Generator[Record]:
        absent = list(self.fields)
        for record in records:
            absent = [name for name in absent if lookup(record, name) is None]
            self.written += 1
            self.failed += has_failed(record)
            self.hit_the_cap |= lookup(record, "error.code") == "over_budget"
            yield record_with_flags(record)
        self.bars.clear()
        absent = [name for name in absent if name.partition(".")[0] not in ("error", "warnings", "in_training")]
        if absent and self.written > self.failed:
            log.info(f"--fields: no record has {', '.join(absent)}")

    def exit_status(self) -> int:
        if self.failed and self.written > 1:
            log.info(f"{self.failed} of {self.written} records have an `error`")
        if self.check_found:
            return CHECK_FOUND
        # Unfinished work is no tolerable share of failures: a recipe must not build on it.
        if self.hit_the_cap:
            return FAILED_RECORDS
        return FAILED_RECORDS if self.failed and self.failed / self.written > self.max_errors else 0


def command_settings(examples: Sequence[str]) -> dict[str, Any]:
    return {
        "epilog": "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples),
        "context_settings": {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
    }


def command(
    name: str,
    *,
    examples: Sequence[str],
    papers: bool,
    input_option: str = "",
    operands: str | None = None,
    document: str = "",
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command of a function that takes a `Run`, and those of its own options that were typed.

    `papers` says whether the command also takes PDF, markdown and text files. `input_option` names an option that,
    when given, is input enough. A command with `operands` takes those arguments, and no files of records.
    An output that ends in `document` gets the table's document, and no records.
    """

    def decorate(function: Callable[..., None]) -> click.Command:
        made: click.Command = click.command(name, options.Command, **command_settings(examples))(function)
        made.params += options.shared(operands)
        click.version_option(__version__, prog_name="ps-tools")(made)
        made.callback = lambda **given: sys.exit(
            _run(name, papers, input_option, operands is not None, document, function, given)
        )
        return made

    return decorate


def _run(
    name: str,
    papers: bool,
    input_option: str,
    has_operands: bool,
    document: str,
    function: Callable[..., None],
    given: dict[str, Any],
) -> int:
    inputs = given.pop("inputs", ())
    inputs = [inputs] if isinstance(inputs, str) else inputs
    if not inputs and not has_operands and not sys.stdin.isatty():
        inputs = ["-"]
    if not inputs and not has_operands and not given.get(input_option):
        click.echo(click.get_current_context().get_help(), err=True)
        return COULD_NOT_RUN
    # Leave through `finally` blocks, which stop workers and delete half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with ExitStack() as stack:
            reader = Reader(papers=papers, root=given.pop("root"), columns=given.pop("columns"))
            keys = ("output", "output_format", "fields", "sort", "top", "max_errors", "seed")
            shared = {key: given.pop(key) for key in keys}
            run = Run(stack.enter_context(_private_stdout()), Messages(name), reader, inputs, **shared)
            # Under torchrun, the first process speaks for all.
            is_quiet = given.pop("quiet") or (name == "ps-train" and os.environ.get("RANK", "0") != "0")
            stack.enter_context(_logging_to(logging.NullHandler() if is_quiet else run.messages))
            if sys.stderr.isatty() and not is_quiet:
                stack.callback(run.bars.clear)
                stack.enter_context(on_progress(run.bars))
            if not all(os.path.isfile(own) or os.path.isdir(own) for own in inputs):  # noqa: PTH112, PTH113
                stack.enter_context(reading_in_threads())
            run.writes_document = bool(document and run.output and run.output.suffix.lower() in document.split())
            if run.writes_document and (run.fields or run.output_format):
                raise PsError(f"--fields and --format are for records, and {run.output} is for people. Leave them out.")
            check_outputs(run.output, "document" if run.writes_document else run.output_format, inputs, given)
            run.messages.shows_records_warnings = run.kind != "table" or bool(run.fields)
            function(run, **_typed(given, reader))
            return run.exit_status()
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except ArgumentError as error:
        raise click.UsageError(with_flags(str(error))) from None
    except PsError as error:
        message = str(error)
    except MemoryError:
        message = "out of memory. Give large inputs as JSONL, which is read a record at a time."
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    say(name, message)
    return COULD_NOT_RUN


def _typed(given: dict[str, Any], reader: Reader) -> dict[str, Any]:
    """The defaults are the library's own. Files of records that options name are read with the same --map."""
    context = click.get_current_context()
    typed = {}
    for option in context.command.params:
        if option.name in given and context.get_parameter_source(option.name) is click.core.ParameterSource.COMMANDLINE:
            value = given[option.name]
            if option.type in (options.RECORDS, options.PAPERS):
                files = [Files([str(path)], reader) for path in (value if option.multiple else [value])]
                value = files if option.multiple else files[0]
            typed[option.name] = value
    return typed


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
def _private_stdout() -> Iterator[TextIO]:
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
