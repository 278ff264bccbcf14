"""The expected failures, and how a message names an argument. Any other exception is a bug."""

from collections.abc import Callable

Naming = Callable[[str, object], str]


class PsError(Exception):
    """The work cannot be done. The message names the cause and the remedy."""

    code = "cannot_run"
    """The kind of failure, for a program to test. The message's wording may change."""


class ArgumentError(PsError, ValueError):
    """An argument has a value that it cannot have, or does not go with the others."""

    code = "bad_argument"


class PaperError(PsError):
    """One paper cannot be handled. The others can."""

    def __init__(self, code: str, cause: str, remedy: str = "") -> None:
        super().__init__(code, cause, remedy)
        self.code, self.cause, self.remedy = code, cause, remedy
        self.message = f"{cause}; {remedy}" if remedy else cause

    def __str__(self) -> str:
        return self.message


def as_keyword(name: str, value: object) -> str:
    """Format an argument as it is typed in Python."""
    return f"`{name}=`" if value is None else f"`{name}={value!r}`"


_FLAGS = {"years": "year", "lists": "list", "categories": "category", "compiled": "compile"}


def as_flag(name: str, value: object) -> str:
    """Format an argument as it is typed on the command line."""
    flag = _FLAGS.get(name, name).replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    if isinstance(value, dict):
        return " ".join(f"--{flag} '{key}={item}'" for key, item in value.items())
    return f"--{flag} {','.join(map(str, value)) if isinstance(value, tuple) else value}"


naming: Naming = as_keyword
"""How this process formats an argument. A command sets it to `as_flag`, and a worker gets it with each task."""


def arg(name: str, value: object = None) -> str:
    """Name an argument in a message, as its reader would type it. Never call this on import, before `naming` is set."""
    return naming(name, value)


def first_line(error: BaseException) -> str:
    """Return the first line of an exception's message, shortened so that it fits within one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:240].rstrip(".")
