"""The chat models that a public function is given: reading them as `Chat`s, and opening them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ps_tools.errors import ArgumentError
from ps_tools.llm.chat import Chat
from ps_tools.records.fields import AGENT, Record

if TYPE_CHECKING:
    from ps_tools.llm.agent import Agent
    from ps_tools.llm.session import Session


def as_chats(*models: str | Chat) -> list[Chat]:
    """Return the models as `Chat`s. A bare name gets the server, log and cap of the `Chat` beside it."""
    for model in models:
        if not isinstance(model, str | Path | Chat):
            raise ArgumentError(f"a chat model is a name or one Chat, and not {type(model).__name__}.")
    settings = [replace(model, model="") for model in models if isinstance(model, Chat)] or [Chat()]
    if any(other != settings[0] for other in settings):
        raise ArgumentError(
            "the models of one call share their server, log and cap. Give one Chat, and names beside it."
        )
    return [model if isinstance(model, Chat) else replace(settings[0], model=str(model)) for model in models]


def log_name(task: str, *parts: object) -> str:
    """Name a default log. Runs that differ in any of the `parts` get separate logs, and so can run at the same time."""
    from ps_tools.llm.questions import fingerprint

    return f"{task}-{fingerprint(*parts)}"


@contextmanager
def worker_for(chat: Chat, default_name: str, usual_reply_tokens: int = 40) -> Iterator["Session | Agent"]:
    """Open a chat model or, for "agent:COMMAND", the user's agent."""
    from ps_tools.llm.agent import open_agent
    from ps_tools.llm.session import open_sessions

    if chat.name.startswith(AGENT):
        with open_agent(chat, default_name) as agent:
            yield agent
    else:
        with open_sessions([chat], default_name, usual_reply_tokens) as sessions:
            yield sessions[chat.name]


def results_or_estimate(
    records: Iterable[Record], sessions: Iterable["Session | Agent"], chat: Chat
) -> Iterator[Record]:
    """Yield the records. In a dry run they are only those that cannot be sent, and each model's estimate follows."""
    yield from records
    if chat.dry_run:
        yield from (session.estimate() for session in sessions)
