"""An option's declaration, and the checks that follow from it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cache, wraps
from types import NoneType
from typing import Any, NamedTuple, ParamSpec, TypeVar, get_args

from ps_tools.errors import ArgumentError, arg
from ps_tools.options.values import Choice, Paths, Values

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    """What an argument means and may be. Its name, type and default are those of the parameter that it annotates."""

    help: str
    values: Values | Paths | None = None
    """None for text, or for a switch if the parameter is a bool."""
    _: KW_ONLY
    group: str = ""
    """Its heading in the command's help. The everyday options have none. `Call` forwards and refuses by group."""
    metavar: str | None = None
    repeatable: bool = False
    flags: Sequence[str] | None = None
    """By default the parameter's name as a flag. Empty if the command gives this argument in another way."""


def operand(help: str, values: Values | None = None) -> Option:
    """Declare an argument that has no flag, such as a command's input."""
    return Option(help, values, flags=())


class Declared(NamedTuple):
    """An option, with the default and the kind of the parameter that it annotates."""

    option: Option
    default: Any
    is_switch: bool


@cache
def options_of(function: Callable[..., object]) -> dict[str, Declared]:
    """Return the declared options of a function or a dataclass, by their parameters' names."""
    declared = {}
    for name, parameter in inspect.signature(function).parameters.items():
        for option in getattr(parameter.annotation, "__metadata__", ())[-1:]:
            declared[name] = Declared(option, parameter.default, parameter.annotation.__origin__ in (bool, bool | None))
    return declared


def require(name: str, value: object, allowed: Values) -> None:
    """Raise `ArgumentError` unless the value is allowed."""
    if not allowed.holds(value):
        raise ArgumentError(f"{arg(name)} is {value!r}, and must be {allowed}.")


def require_valid(function: Callable[..., object], arguments: Mapping[str, object]) -> None:
    """Raise `ArgumentError` unless each of the given arguments is None or as the function declares it."""
    for name, (option, _, is_switch) in options_of(function).items():
        if (value := arguments.get(name)) is None:
            continue
        if is_switch and value not in (True, False):
            raise ArgumentError(f"{arg(name)} is {value!r}, and must be True or False.")
        if option.values and not isinstance(option.values, Paths):
            for item in as_list(value) if option.repeatable else [value]:
                require(name, item, option.values)


def checked(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Decorate a function to check its arguments before any work, and add their meanings to its docstring."""
    parameters = inspect.signature(function).parameters
    positional = list(parameters)
    # Where None has no meaning of its own, it asks for the default.
    unset_by_none = {
        name
        for name, declared in options_of(function).items()
        if declared.default is not REQUIRED and NoneType not in get_args(parameters[name].annotation.__origin__)
    }

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        for name in unset_by_none.intersection(kwargs):
            if kwargs[name] is None:
                del kwargs[name]
        require_valid(function, dict(zip(positional, args, strict=False)) | kwargs)
        return function(*args, **kwargs)

    call.__doc__ = documented(function)
    return call


def documented(function: Callable[..., object]) -> str:
    """Return the function's docstring with a line for each of its options."""
    lines = [f"    {name}: {meaning(declared.option)}" for name, declared in options_of(function).items()]
    return "\n".join([inspect.getdoc(function) or "", *(["", "Args:", *lines] if lines else [])])


def meaning(option: Option) -> str:
    """Return an option's help for Python, with any choices that the command line shows beside the flag."""
    has_choices = isinstance(option.values, Choice) and not option.metavar
    return f"{option.help} It is {option.values}." if has_choices else option.help


class Call:
    """The arguments of one call, for a function that hands a group of them to one kind of work and refuses the others."""

    def __init__(self, function: Callable[..., object], arguments: Mapping[str, Any]) -> None:
        """Record the arguments that differ from their defaults. Pass the function's `locals()` before it changes any."""
        self._declared = options_of(function)
        self._given = {
            name: arguments[name]
            for name, declared in self._declared.items()
            if arguments[name] is not None and not _is_default(arguments[name], declared.default)
        }

    def given(self, *groups: str) -> dict[str, Any]:
        """Return the arguments of these groups that differ from their defaults."""
        return {name: value for name, value in self._given.items() if self._declared[name].option.group in groups}

    def refuse(self, owner: str, *groups: str) -> None:
        """Raise `ArgumentError` if an argument of these groups is given, since only `owner` would use it."""
        refuse(owner, **dict.fromkeys(self.given(*groups), True))

    def settings(self, kind: type[Returned], **converted: Any) -> Returned:
        """Build a dataclass from the given arguments that have its fields' names, and from the `converted` ones."""
        names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
        return kind(**{name: value for name, value in self._given.items() if name in names} | converted)


def _is_default(value: object, default: object) -> bool:
    # Not a plain comparison, which a DataFrame answers cell by cell.
    return isinstance(value, str | int | float | list | tuple) and value in (default, [])


def refuse(owner: str, **arguments: object) -> None:
    """Raise `ArgumentError` if one of these arguments is given, since only `owner` would use it."""
    for name, value in arguments.items():
        if value is not None and value is not False and not (isinstance(value, tuple) and not value):
            raise ArgumentError(f"{arg(name)} belongs to {owner}.")


def as_list(value: Any) -> list[Any]:
    """Return the values of an argument that takes one or several."""
    return list(value) if isinstance(value, list | tuple) else [value]


def as_names(value: str | Sequence[str] | None) -> list[str]:
    """Return the names in one text with commas between them, or in a list of such texts."""
    return [name.strip() for part in as_list(value or ()) for name in part.split(",") if name.strip()]
