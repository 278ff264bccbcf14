"""Declare which chat model to pay, and on what terms. The command line imports this, so it loads no client."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from ps_tools.errors import ArgumentError, arg
from ps_tools.options.declaring import Option, documented, operand, require_valid
from ps_tools.options.shared import CHAT_SERVER, OPENROUTER_URL, TOKENS
from ps_tools.options.values import NOT_NEGATIVE, SECONDS, Choice, Numbers, Paths, Range, count
from ps_tools.records.fields import AGENT


@dataclass(frozen=True)
class Chat:
    """A chat model with its server, its log and its cap. Where the defaults will do, the model's name alone is enough.

    OpenRouter gets OPENROUTER_API_KEY, and OpenAI gets OPENAI_API_KEY. Any other server gets only a key that you tie to it.
    """

    model: Annotated[str, operand("The name that the server knows, or a .gguf file, which runs on this machine.")] = ""
    _: KW_ONLY
    base_url: Annotated[str, Option("Any OpenAI-compatible server.", metavar="URL", group=CHAT_SERVER)] = OPENROUTER_URL
    key_env: Annotated[
        str | None,
        Option(
            "The environment variable that holds this server's key. OpenRouter and OpenAI need none named.",
            metavar="NAME",
            group=CHAT_SERVER,
        ),
    ] = None
    log: Annotated[
        str | Path | None,
        Option(
            "The file of paid replies, from which a repeated run resumes. By default, in the user's state folder.",
            Paths.NEW_FILE,
            group=CHAT_SERVER,
        ),
    ] = None
    max_cost: Annotated[
        float | None,
        Option(
            "A cap in dollars on all that the log has spent. With neither cap given, it is 5.",
            NOT_NEGATIVE,
            metavar="USD",
            group=CHAT_SERVER,
        ),
    ] = None
    max_run_cost: Annotated[
        float | None, Option("A cap in dollars on this run alone.", NOT_NEGATIVE, metavar="USD", group=CHAT_SERVER)
    ] = None
    price: Annotated[
        Sequence[float] | None,
        Option(
            "Dollars for a million tokens in, and for a million out. By default, from the server's list.",
            Numbers((NOT_NEGATIVE,) * 2, "IN,OUT", "0.435,0.87"),
            group=CHAT_SERVER,
        ),
    ] = None
    dry_run: Annotated[
        bool,
        Option("Send no paper and write no file, and give an estimate of the calls and dollars.", group=CHAT_SERVER),
    ] = False
    reasoning: Annotated[
        str | None,
        Option(
            "How long the model thinks; none means off. By default, the model's own setting.",
            Choice("off", "none", "low", "medium", "high"),
            group=CHAT_SERVER,
        ),
    ] = None
    max_reply_tokens: Annotated[int, Option("The longest reply, with its reasoning.", TOKENS, group=CHAT_SERVER)] = 8192
    concurrency: Annotated[int, Option("How many requests are sent at a time.", count(1, 256), group=CHAT_SERVER)] = 8
    rate: Annotated[
        float | None, Option("Send at most this many requests a minute.", Range(0.1), metavar="N", group=CHAT_SERVER)
    ] = None
    reply_timeout: Annotated[
        float, Option("How many seconds to wait for one reply.", SECONDS, metavar="SECONDS", group=CHAT_SERVER)
    ] = 600.0
    retry_failed: Annotated[
        bool, Option("Pay again for questions whose logged replies were all invalid or refusals.", group=CHAT_SERVER)
    ] = False

    def __post_init__(self) -> None:
        require_valid(Chat, vars(self))
        if not isinstance(self.model, str | Path):
            raise ArgumentError(f"{arg('model')} is {self.model!r}, and must be a name or a path.")

    @property
    def name(self) -> str:
        """Return the model's name in records."""
        from ps_tools.llm.servers import judge_name

        return str(self.model) if str(self.model).startswith(AGENT) else judge_name(str(self.model), self.base_url)


Chat.__doc__ = documented(Chat)
