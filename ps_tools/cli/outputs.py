"""The checks of a command's output files that can be made before any work is paid for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ps_tools.cli.flags import Flag
from ps_tools.errors import PsError
from ps_tools.options.declaring import as_list
from ps_tools.options.values import Paths
from ps_tools.records.paper_files import is_paper
from ps_tools.records.replacing import refuse_log


def check_outputs(typed: Mapping[Flag, Any], operands: Sequence[str]) -> None:
    """Refuse an output that is one of the papers, a log of paid replies, or a file that another option names."""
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
