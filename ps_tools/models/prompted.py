"""Score with a prompted chat model, which gives a rating and a decision, and no probability."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ps_tools.errors import ArgumentError, arg
from ps_tools.llm.planning import Ask, Worker, ask_about, send
from ps_tools.llm.questions import Answer, Question, without_thinking
from ps_tools.llm.session import Session
from ps_tools.models import prompts
from ps_tools.models.card import plain_card
from ps_tools.models.chat_input import Shown, ask_about_paper, check_view, contradiction_warnings, fenced, show
from ps_tools.models.few_shot import FewShot
from ps_tools.models.prompts import Forecast, Prompt
from ps_tools.models.scorer import Paper, Scorer, Verdict, with_score
from ps_tools.records.fields import API, Record

_META_REVIEW = "These are independent forecasts for it. As their meta-reviewer, weigh them against the paper itself."
_DISTILL = (
    "These are independent forecasts for it. In at most 200 words, note where they agree, where they differ, and "
    "which of their reasons the paper bears out. Give no verdict."
)
_REFINE = "These notes distill several independent forecasts for it. Check them against the paper itself."
_MAX_QUOTED_CHARACTERS = 6000


@dataclass(frozen=True)
class Prompting:
    """The settings for prompting a chat model. `ps_tools.score` documents the fields."""

    prompt: Prompt = prompts.DEFAULT
    temperature: float | None = None
    few_shot: FewShot | None = None
    samples: int = 1
    combine: str = "majority"

    def __post_init__(self) -> None:
        if self.samples > 1 and self.temperature == 0:
            raise ArgumentError(
                f"at {arg('temperature', 0)} the samples would be alike, and each is paid for. Raise it."
            )

    @property
    def name(self) -> str:
        """Name the settings that differ from the defaults, since each variant is calibrated separately."""
        parts = [
            self.prompt != prompts.DEFAULT and self.prompt.name,
            self.temperature is not None and f"t{self.temperature:g}",
            self.few_shot and self.few_shot.name,
            self.samples > 1 and f"{self.combine}-of-{self.samples}",
        ]
        return ",".join(str(part) for part in parts if part)


class PaidScorer(Scorer):
    """A scorer that asks a chat model or an agent. All papers are planned before the first is sent."""

    worker: Worker[Any]

    @abstractmethod
    def verdict(self, ask: Ask, paper: Paper) -> Verdict | None:
        """Return the verdict, or None while an answer is missing."""

    def score(self, paper: Paper) -> Verdict:
        verdict = self.verdict(send, paper)
        assert verdict
        return verdict

    def score_many(self, records: Iterable[Record]) -> Iterator[Record]:
        return ask_about(self.worker, self._with_verdict, records, "score", None)

    def _with_verdict(self, ask: Ask, record: Record) -> Record | None:
        verdict = self.verdict(ask, self.shown(record))
        return with_score(record, verdict) if verdict else None


class PromptedScorer(PaidScorer):
    """A scorer that asks a chat model for a rating and a decision."""

    worker: Session
    is_slow = False  # its session counts the answers

    def __init__(
        self,
        session: Session,
        prompting: Prompting = Prompting(),
        *,
        view: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        """Set up the scorer. With no `view`, the model reads the text, or the abstract if there is no text."""
        check_view(session, view)
        self.worker, self._prompting, self._view = session, prompting, view
        self._max_tokens = prompting.few_shot.tokens_per_paper if prompting.few_shot else max_tokens
        reasoning = session.client.reasoning and f"reasoning-{session.client.reasoning}"
        name = ":".join(filter(None, [API + session.client.model, prompting.name, reasoning]))
        self.card = plain_card(name, "prompted", "text", None).seeing(view)

    def score_many(self, records: Iterable[Record]) -> Iterator[Record]:
        few_shot = self._prompting.few_shot
        return super().score_many(few_shot.refuse_overlap(records) if few_shot else records)

    def verdict(self, ask: Ask, paper: Paper) -> Verdict | None:
        prompt, samples = self._prompting.prompt, self._prompting.samples
        shown = show(paper, self._view, self._max_tokens, prompt.system + prompt.request)
        labels = ["score", *(f"score {number}" for number in range(2, samples + 1))]
        asked = [self._ask(ask, self.question(label, shown)) for label in labels]
        if samples > 1 and self._prompting.combine != "majority":
            asked += self._ask_to_combine(ask, shown, asked)
        if len(answers := list(filter(None, asked))) < len(asked):
            return None
        forecasts: list[Forecast] = [answer.value for answer in answers]
        rating, accepts, share = _combine(forecasts[:samples], forecasts[-1] if len(answers) > samples else None)
        token_counts = [answer.reasoning_tokens for answer in answers if answer.reasoning_tokens is not None]
        warnings = [*shown.warnings, *(contradiction_warnings(rating, accepts) if rating else [])]
        doubts = list(dict.fromkeys(answer.cut for answer in answers if answer.cut))
        vote_share = share if samples > 1 or rating is None else None
        tokens = sum(token_counts) if token_counts else None
        return Verdict(self.card.name, rating, accepts, shown.truncated, warnings, vote_share, tokens, doubts)

    def _ask_to_combine(self, ask: Ask, shown: Shown, samples: Sequence[Answer | None]) -> list[Answer | None]:
        """Combine the samples by asking for a meta-review, or for notes and then a new decision.

        While the work is only planned, the samples that have no reply yet are left out.
        """
        quoted = "\n".join(
            fenced("forecast", sample.value.reply[-_MAX_QUOTED_CHARACTERS:]) for sample in samples if sample
        )
        if self._prompting.combine == "meta-review":
            return [self._ask(ask, self.question("meta-review", shown, f"{quoted}\n\n{_META_REVIEW} "))]
        notes = self._ask(ask, self.question("distill", shown, f"{quoted}\n\n{_DISTILL}", decides=False))
        before = f"{fenced('notes', notes.value if notes else '')}\n\n{_REFINE} "
        return [notes, self._ask(ask, self.question("refine", shown, before))]

    def _ask(self, ask: Ask, question: Question) -> Answer | None:
        """Ask one question, and raise if it fails, so that the paper's other questions are not paid for."""
        answer = ask_about_paper(ask, self.worker, question)
        if answer and answer.error:
            raise answer.error
        return answer

    def question(self, label: str, shown: Shown, before: str = "", *, decides: bool = True) -> Question:
        """Build a question with the text `before` ahead of the request. Unless it `decides`, it asks for notes."""
        prompting, prompt = self._prompting, self._prompting.prompt
        system, turn = shown.messages(prompt.system, before + prompt.request if decides else before)
        messages = [system, *(prompting.few_shot.turns if prompting.few_shot else ()), turn]
        # A local GGUF model would otherwise give the same sample every time.
        temperature = 1.0 if prompting.temperature is None and prompting.samples > 1 else prompting.temperature
        if decides:
            return Question(label, messages, prompt.schema, prompt.parse, prompt.grammar, temperature=temperature)
        return Question(label, messages, None, _parse_notes, "root ::= [^\\x00]{1,1500}", temperature=temperature)


def _parse_notes(reply: str) -> str:
    if not (notes := without_thinking(reply).strip()):
        raise ValueError("it is empty")
    return notes[:_MAX_QUOTED_CHARACTERS]


def _combine(samples: Sequence[Forecast], final: Forecast | None) -> tuple[float | None, bool, float]:
    """Return the rating, the decision and the share of samples that accept."""
    # Ties go to reject because most papers are rejected.
    share = fmean(sample.accepts for sample in samples)
    if final or len(samples) == 1:
        forecast = final or samples[0]
        return forecast.rating, forecast.accepts, share
    ratings = [sample.rating for sample in samples if sample.rating is not None]
    return fmean(ratings) if ratings else None, share > 0.5, share
