"""How a function is told which chat model to pay, and on what terms."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ps_tools.arguments import Range, refuse, require, require_valid
from ps_tools.errors import ArgumentError
from ps_tools.progress import log
from ps_tools.records.fields import AGENT, Record

if TYPE_CHECKING:
    from ps_tools.llm.agent import Agent
    from ps_tools.llm.session import Session


@dataclass(frozen=True)
class Chat:
    """A chat model with its server, its log and its cap. Where the defaults will do, the model's name alone is enough.

    OpenRouter gets OPENROUTER_API_KEY, and OpenAI gets OPENAI_API_KEY. Any other server gets only a key that you tie to it.

    Args:
        model: The name that the server knows, or a .gguf file, which runs on this machine.
        base_url: Any OpenAI-compatible server.
        key_env: The environment variable that holds this server's key.
        log: The file of paid replies, from which a repeated call resumes. By default, in the user's state folder.
        max_cost: A cap in dollars on all that the log has spent. With neither cap given, it is 5.
        max_run_cost: A cap in dollars on this run alone.
        price: Dollars for a million tokens in, and for a million out. By default, from the server's list.
        dry_run: Send no paper, and give an estimate of the calls and dollars in the place of the results.
        reasoning: off, low, medium or high. By default, the model's own setting.
        max_reply_tokens: The longest reply, with its reasoning.
        concurrency: Requests at a time.
        rate: At most this many requests a minute.
        reply_timeout: Seconds to wait for one reply.
        retry_failed: Pay again for questions whose logged replies were all invalid or refusals.
    """

    model: str = ""
    _: KW_ONLY
    base_url: str = "https://openrouter.ai/api/v1"
    key_env: str | None = None
    log: str | Path | None = None
    max_cost: float | None = None
    max_run_cost: float | None = None
    price: Sequence[float] | None = None
    dry_run: bool = False
    reasoning: str | None = None
    max_reply_tokens: int = 8192
    concurrency: int = 8
    rate: float | None = None
    reply_timeout: float = 600.0
    retry_failed: bool = False

    def __post_init__(self) -> None:
        require_valid(vars(self))
        if not isinstance(self.model, str | Path):
            raise ArgumentError(f"`model=` is {self.model!r}, and must be a name or a path.")
        if self.price is not None and not (isinstance(self.price, list | tuple) and len(self.price) == 2):
            raise ArgumentError(f"`price=` is {self.price!r}, and must be two numbers, as in `price=(0.435, 0.87)`.")
        for dollars in self.price or ():
            require("price", dollars, Range(0))

    @property
    def name(self) -> str:
        """What records call the model."""
        from ps_tools.llm.servers import judge_name

        return str(self.model) if str(self.model).startswith(AGENT) else judge_name(str(self.model), self.base_url)


def as_chats(*models: str | Chat) -> list[Chat]:
    """Models that work together share one server, log and cap, so a bare name takes those of the `Chat` beside it."""
    for model in models:
        if not isinstance(model, str | Path | Chat):
            raise ArgumentError(f"a chat model is a name or one Chat, and not {type(model).__name__}.")
    terms = [replace(model, model="") for model in models if isinstance(model, Chat)] or [Chat()]
    if any(other != terms[0] for other in terms):
        raise ArgumentError(
            "the models of one call share their server, log and cap. Give one Chat, and names beside it."
        )
    return [model if isinstance(model, Chat) else replace(terms[0], model=str(model)) for model in models]


def log_name(task: str, *parts: object) -> str:
    """Runs that differ in any of these `parts` have logs of their own, and so can run at the same time."""
    from ps_tools.llm.questions import fingerprint

    return f"{task}-{fingerprint(*parts)}"


@contextmanager
def sessions_for(
    chats: Sequence[Chat], default_name: str, usual_reply_tokens: int = 40
) -> Iterator[dict[str, "Session"]]:
    """Open the models, by their names, and end by saying what was spent, also to a caller who stops reading early."""
    from ps_tools.llm.costs import Spent
    from ps_tools.llm.journal import default_log
    from ps_tools.llm.replies import Price
    from ps_tools.llm.session import Settings, open_sessions

    models = {}
    for chat in chats:
        if chat.name.startswith(AGENT):
            raise ArgumentError("an agent can score or revise a paper. This needs a chat model.")
        terms = {name: value for name, value in vars(chat).items() if name not in ("model", "log")}
        terms["per_minute"] = terms.pop("rate")
        terms["price"] = chat.price and Price(*chat.price)
        terms["reasoning"] = "off" if chat.reasoning == "none" else chat.reasoning
        path = Path(chat.log or default_log(default_name))
        models[chat.name] = (str(chat.model), path, Settings(**terms, usual_reply_tokens=usual_reply_tokens))
    with open_sessions(list(models.values())) as sessions, suppress(GeneratorExit):
        yield sessions
    if not chats[0].dry_run:
        sent = sum(session.sent for session in sessions.values())
        budget = sessions[chats[0].name].budget
        now = f" for {budget.this_run}" if budget.this_run != Spent() else ""
        paid = f"; {budget.earlier + budget.this_run} spent over all runs" if budget.earlier != Spent() else ""
        logs = " and ".join(dict.fromkeys(str(path) for _, path, _ in models.values()))
        log.info(f"{sent:,} {'request' if sent == 1 else 'requests'} sent{now}{paid}. The log is {logs}")


@contextmanager
def worker_for(chat: Chat, default_name: str, usual_reply_tokens: int = 40) -> Iterator["Session | Agent"]:
    """A chat model or, for "agent:COMMAND", the user's own agent, to which only a few of the terms apply."""
    if not chat.name.startswith(AGENT):
        with sessions_for([chat], default_name, usual_reply_tokens) as sessions:
            yield sessions[chat.name]
        return
    from ps_tools.llm.agent import Agent
    from ps_tools.llm.journal import default_log, open_journal

    accepted = ("model", "log", "dry_run", "concurrency", "reply_timeout", "retry_failed")
    others = {
        name: value for name, value in vars(chat).items() if name not in accepted and value != getattr(Chat, name)
    }
    refuse("a chat model: ps-tools cannot see or cap what an agent spends", **others)
    path = Path(chat.log or default_log(default_name))
    with open_journal(path, dry_run=chat.dry_run) as journal:
        terms = {"retry_failed": chat.retry_failed, "dry_run": chat.dry_run}
        agent = Agent(
            chat.name.removeprefix(AGENT), journal, seconds=chat.reply_timeout, at_once=chat.concurrency, **terms
        )
        log.info("the agent runs as you, in a fresh folder that is no sandbox. What it spends is not capped.")
        with closing(agent), suppress(GeneratorExit):
            yield agent
    if not chat.dry_run:
        log.info(f"runs of the agent: {agent.runs:,}. The log is {path}")


def results_or_estimate(
    records: Iterable[Record], sessions: Iterable["Session | Agent"], chat: Chat
) -> Iterator[Record]:
    """Yield the records. In a dry run they are only those that cannot be sent, and each model's estimate follows."""
    yield from records
    if chat.dry_run:
        yield from (session.estimate() for session in sessions)
