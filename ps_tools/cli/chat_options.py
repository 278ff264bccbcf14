"""What the commands that pay a chat model share: their `Chat`, and the table of a dry run."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run
from ps_tools.cli.tables.drawing import Table, cell
from ps_tools.options.declaring import options_of, refuse
from ps_tools.progress import log

_CHAT_OPTIONS = [name for name in options_of(ps.Chat) if name != "model"]


def chat_of(run: Run, options: dict[str, Any], model: str = "") -> ps.Chat:
    """Take the chat options out of `options`, and return them as a `Chat`."""
    chat = ps.Chat(model, **{name: options.pop(name) for name in _CHAT_OPTIONS if name in options})
    if chat.dry_run and run.output:
        log.info(f"a dry run does not write {run.output}")
        run.output = None
    return chat


def refuse_chat_options(options: dict[str, Any], owner: str, but: str = "") -> None:
    """Raise `ArgumentError` if any chat option other than `but` is given, since only `owner` would use it."""
    refuse(owner, **{name: options.get(name) for name in _CHAT_OPTIONS if name != but})


ESTIMATE_TABLE = Table(
    ["Dry run", ""],
    lambda record: [
        [name.replace("_", " "), cell(value) if value is not None else "unknown: give --price"]
        for name, value in record.items()
    ],
)
