"""The prompts of language models, and the `Encoder` that gives token ids for training, scoring and GGUF files."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.language.form import FORMS, in_form, summary_in_form
from ps_tools.models.language.images import ImageTokens, Picture, measure, measure_as_published
from ps_tools.models.language.transforms import THINKING, reversed_paper, suffix_of, text_of, transforms_in
from ps_tools.models.scorer import Paper
from ps_tools.records.fields import Record

MAX_TOKENS = 24_480

# These strings are the input format of the published checkpoints (zlab-princeton/PaperScorer, MIT), byte for byte.
_SHARED = {
    "system": "You are an expert academic reviewer tasked with evaluating research papers.",
    "accept": "Outcome: \\boxed{Accept}",
    "reject": "Outcome: \\boxed{Reject}",
}
ICLR_PROMPT = _SHARED | {
    "user": "I am giving you a paper. I want to predict its acceptance outcome at ICLR.\n"
    " - Your answer will either be: \\boxed{Accept} or \\boxed{Reject}\n"
    " - Note: ICLR generally has a ~30% acceptance rate"
}
GENERAL_PROMPT = _SHARED | {
    "user": "I am giving you a paper submitted to a top machine-learning venue. Predict its acceptance outcome.\n"
    " - Your answer will either be: \\boxed{Accept} or \\boxed{Reject}\n"
    " - Note: typical top-tier ML venues have ~25-30% acceptance rates"
}
PROMPTS = {"iclr": ICLR_PROMPT, "general": GENERAL_PROMPT}
_SUMMARY = "# {title}\n\n## Abstract\n{abstract}\n\n"

_SLOT = "\ue000slot\ue000"
_MIN_SHARE_READ = 0.5
_MIN_PAPER_TOKENS = 16

Piece = str | int
"""Plain text, or the id of a special token."""
Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer that keeps special tokens apart from plain text, so that a paper cannot spell one."""

    special: Mapping[str, int]
    plain: Callable[[str], list[int]]
    """The tokenizer of plain text. It never gives a special token, whatever the text spells."""

    @classmethod
    def from_json(cls, tokenizer_json: str) -> "Vocabulary":
        from tokenizers import Tokenizer

        stored = json.loads(tokenizer_json)
        special = {token["content"]: token["id"] for token in stored["added_tokens"]}
        stored |= {"added_tokens": [], "truncation": None, "padding": None}
        tokenizer = Tokenizer.from_str(json.dumps(stored))
        # The batch call, unlike the single one, lets other threads run.
        return cls(special, lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids)

    @cached_property
    def _special_pattern(self) -> re.Pattern[str]:
        return re.compile(f"({'|'.join(map(re.escape, sorted(self.special, key=len, reverse=True))) or '(?!)'})")

    def markup(self, template_text: str) -> list[Piece]:
        """Split a chat template's text into plain text and the ids of its special tokens."""
        return [self.special.get(part, part) for part in self._special_pattern.split(template_text) if part]

    def encode(self, pieces: Iterable[Piece]) -> list[int]:
        """Convert pieces to token ids. Adjacent texts are tokenized together, as they would be in one string."""
        ids: list[int] = []
        for is_text, grouped in groupby(pieces, lambda piece: isinstance(piece, str)):
            run = list(grouped)
            ids += self.plain("".join(map(str, run)).encode(errors="replace").decode()) if is_text else map(int, run)
        return ids


def chat_frame(render: Callable[[Messages], str], system: str) -> tuple[str, str]:
    """Return the texts that a chat template puts before the user's message, and between that and the answer."""
    turns = (("system", system), ("user", _SLOT), ("assistant", _SLOT))
    try:
        before, after, _ = render([{"role": role, "content": content} for role, content in turns]).split(_SLOT)
    except PsError:
        raise
    except Exception as error:  # a template is a program, and may raise anything
        cause = str(error).partition("!")[0][:120]
        raise PsError(f"the model has no usable chat template ({cause}). Use an Instruct model.") from None
    return before, after


@dataclass(frozen=True)
class Encoded:
    """A paper in its prompt, as token ids and images."""

    ids: Sequence[int]
    """The ids up to where the model gives its decision or, if it reasons, begins its reply."""
    pictures: Sequence[Picture] = ()
    truncated: str = ""
    """A note on how much the model reads, if the paper exceeds the context."""
    share_read: float = 1.0

    @property
    def doubts(self) -> list[str]:
        return [f"the model read {self.share_read:.0%} of the paper"] if self.share_read < _MIN_SHARE_READ else []


class Encoder:
    """A converter from papers to token ids, for one model, prompt and view."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        frame: Sequence[str],
        prompt: Mapping[str, str],
        view: str,
        max_tokens: int,
        image_tokens: ImageTokens | None = None,
    ) -> None:
        self.vocabulary, self.frame, self.view = vocabulary, frame, view
        self.max_tokens, self.image_tokens = max_tokens, image_tokens
        self.form = prompt.get("form", "")
        if self.form not in ("", *FORMS):
            raise PsError(f"the model's card asks for the input form {self.form!r}, of a newer ps-tools. Upgrade.")
        self._head = [*vocabulary.markup(frame[0]), prompt["user"], "\n\n"]
        self.transforms = transforms_in(prompt)
        self._tail = vocabulary.markup(frame[1])
        if "thinking" in self.transforms:
            self._tail += vocabulary.markup(THINKING)
        self._accept, self._end_of_thinking = prompt["accept"], prompt.get("think", "")
        # The answers are tokenized whole, as in training, and the model is read where they first differ.
        accept, reject = (vocabulary.encode([*self._tail, prompt[answer]]) for answer in ("accept", "reject"))
        decision_at = next(
            (at for at, pair in enumerate(zip(accept, reject, strict=False)) if pair[0] != pair[1]), None
        )
        if decision_at is None:
            raise PsError("the model's tokenizer cannot tell Accept from Reject. Use another model.")
        self.decision_ids = accept[decision_at], reject[decision_at]
        self._ending, self._tokens_from_decision = accept[:decision_at], len(accept) - decision_at
        if self._end_of_thinking:
            self._accept, self._ending, self._tokens_from_decision = "", vocabulary.encode(self._tail), 0
        self._lead_in = accept[len(self._ending) : decision_at]
        min_tokens = len(vocabulary.encode(self._head)) + len(self._ending) + _MIN_PAPER_TOKENS
        if max_tokens < min_tokens:
            raise PsError(
                f"a context of {max_tokens} tokens leaves no room for a paper. Give {arg('max_tokens', min_tokens)} or more."
            )

    def shown(self, record: Record) -> Paper:
        return Paper.shown(record, corpus_as_it_is=bool(self.form), with_review="review" in self.transforms)

    def encode(self, paper: Paper) -> Encoded:
        """Encode a paper in its prompt, truncated to `max_tokens`."""
        summary, suffix = self._summary(paper.title, paper.abstract), suffix_of(paper, self.transforms)
        if "reversed" in self.transforms:
            paper = reversed_paper(paper)
        if self.view in ("pages", "panel"):
            return self._with_images(paper, summary, suffix)
        if self.view == "abstract" and not paper.abstract:
            raise PaperError("no_abstract", "no abstract was found", "give the record an `abstract` and no `text`")
        if self.view == "text" and not paper.text:
            raise PaperError(
                "no_text",
                "this model reads the full text",
                f"give a `pdf` or a `text`, or use {arg('view', 'abstract')}",
            )
        body = self._text(paper, len(paper.text)) if self.view == "text" else summary.rstrip()
        ids = self._encode_with_prompt([body, suffix])
        if len(ids) <= self.max_tokens:
            return Encoded(ids)
        ending, frame = self.vocabulary.encode([suffix]) + self._ending, len(self._encode_with_prompt([suffix]))
        if frame + _MIN_PAPER_TOKENS > self.max_tokens and suffix:
            raise PaperError(
                "over_context", f"the prompt and the suffix take {frame:,} tokens", f"raise {arg('max_tokens')}"
            )
        kept = ids[: self.max_tokens - len(ending)] + ending
        share = (self.max_tokens - frame) / (len(ids) - frame)
        return Encoded(kept, (), f"the model read {self.max_tokens:,} of {len(ids):,} tokens", share)

    def lead_in(self, reply: str) -> list[int]:
        """Return the ids that continue a reply with no decision up to the position of one."""
        closing = "" if self._end_of_thinking.strip() in reply else self._end_of_thinking
        return self.vocabulary.encode(self.vocabulary.markup(closing)) + self._lead_in

    def position_of(self, paper: Paper, character: int) -> int:
        """Return the token position of a character of the text or the abstract, capped at the truncation point."""
        before = self._text(paper, character)
        if self.view == "abstract":
            before = self._summary(paper.title, paper.abstract[:character])[:-2]
        return min(len(self.vocabulary.encode([*self._head, before])), self.max_tokens - len(self._ending))

    def _text(self, paper: Paper, end: int) -> str:
        return in_form(paper.text[:end], self.form) if self.form and not paper.is_from_corpus else paper.text[:end]

    def _summary(self, title: str, abstract: str) -> str:
        return summary_in_form(title, abstract) if self.form else _SUMMARY.format(title=title, abstract=abstract)

    def _encode_with_prompt(self, body: Sequence[Piece]) -> list[int]:
        return self.vocabulary.encode([*self._head, *body, *self._tail, self._accept])[
            : -self._tokens_from_decision or None
        ]

    def _with_images(self, paper: Paper, summary: str, suffix: str) -> Encoded:
        assert self.image_tokens
        paths = paper.pages if self.view == "pages" else [paper.panel]
        if not paths or not all(paths):
            raise PaperError("no_pdf", f"this model reads the {self.view}", "give the record a `pdf`")
        body: list[Piece] = [summary]
        pictures: list[Picture] = []
        length, gap = len(self._encode_with_prompt([*body, suffix])), len(self.vocabulary.plain(" "))
        for path in paths:
            picture = measure_as_published(path) if self.form and self.view == "pages" else measure(path, self.view)
            image_ids = self.image_tokens.ids(picture)
            length += len(image_ids) + (gap if pictures else 0)
            if length > self.max_tokens:
                break
            body += [" ", *image_ids] if pictures else image_ids
            pictures.append(picture)
        if not pictures:
            raise PaperError(
                "over_context", f"the abstract and one image take {length:,} tokens", f"raise {arg('max_tokens')}"
            )
        truncated = f"the model saw {len(pictures)} of {len(paths)} pages" if len(pictures) < len(paths) else ""
        if {"text-before", "text-after"} & set(self.transforms):
            # The text gets the room that the images leave.
            text = self.vocabulary.encode([self._text(paper, len(text_of(paper)))])
            images, is_first = body[1:], "text-before" in self.transforms
            room = self.max_tokens - len(self._encode_with_prompt([*images, suffix] if is_first else [*body, suffix]))
            body = [*text[:room], *images] if is_first else [*body, *text[:room]]
            if len(text) > room and not truncated:
                truncated = f"the model read {room:,} of the text's {len(text):,} tokens"
        return Encoded(self._encode_with_prompt([*body, suffix]), pictures, truncated, len(pictures) / len(paths))
