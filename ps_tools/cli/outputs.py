"""The checks of a command's output files that can be made before any work is paid for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ps_tools.errors import PsError
from ps_tools.records.paper_files import is_paper
from ps_tools.records.replacing import refuse_log
from ps_tools.records.writing import format_of

_WRITTEN = ("output", "log", "predictions", "save_orderings", "write_run")


def check_outputs(output: Path | None, kind: str | None, inputs: Sequence[str], given: Mapping[str, Any]) -> None:
    """Refuse an output whose name does not fit its `kind`, or that is a paper, a log, or another option's file."""
    if output and kind != "document" and format_of(output) == "xlsx" and kind:
        raise PsError(f"{output} would be no workbook with --format {kind}. Leave out --format.")
    named = [(Path(name), "the input") for name in inputs if is_paper(name)]
    written = []
    for option in click.get_current_context().command.params:
        values = output if option.name == "output" else given.get(str(option.name))
        for path in values if isinstance(values, tuple) else [values]:
            if isinstance(path, Path):
                named.append((path, option.opts[0]))
                written += named[-1:] if option.name in _WRITTEN else []
    for path, flag in written:
        if other := next((name for file, name in named if name != flag and file.resolve() == path.resolve()), None):
            raise PsError(f"{flag} would overwrite {path}, which {other} names. Name another file.")
        if flag != "--log":
            refuse_log(path)
