"""Declare which chat model to pay, and on what terms. The command line imports this, so it loads no client."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from ps_tools.arguments import Range, require, require_valid
from ps_tools.errors import ArgumentError
from ps_tools.records.fields import AGENT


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
        """Return the model's name in records."""
        from ps_tools.llm.servers import judge_name

        return str(self.model) if str(self.model).startswith(AGENT) else judge_name(str(self.model), self.base_url)
