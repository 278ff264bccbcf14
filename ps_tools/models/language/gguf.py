"""Score with a GGUF file, which needs neither torch nor a network."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from PIL import Image

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.ggml.engine import Engine
from ps_tools.ggml.file_format import projector_beside, sampled_hash
from ps_tools.models.card import Card, plain_card
from ps_tools.models.language.base import LanguageScorer
from ps_tools.models.language.images import ImageTokens
from ps_tools.models.language.prompt import ICLR_PROMPT, MAX_TOKENS, Encoder, Vocabulary, chat_frame
from ps_tools.models.language.variants import card_for_options
from ps_tools.models.scorer import DEFAULTS, Options
from ps_tools.papers.render import IMAGE_VIEWS
from ps_tools.progress import step
from ps_tools.records.text import composed

CARD_KEY, INPUT_KEY, TOKENIZER_KEY = "ps_tools.card", "ps_tools.input", "tokenizer.huggingface.json"
_PRE_TOKENIZER_KEY = "tokenizer.ggml.pre"
_QWEN_IMAGE_TOKENS = ("<|vision_start|>", "<|image_pad|>", "<|vision_end|>")


def load(model: str, options: Options) -> "GgufScorer":
    return GgufScorer(Path(model), options)


class GgufScorer(LanguageScorer):
    """A scorer that runs a GGUF file in llama.cpp."""

    def __init__(self, path: Path, options: Options = DEFAULTS) -> None:
        device = options.device
        self._engine = Engine(path, threads=options.threads, use_gpu=device != "cpu")
        self.close = self._engine.close
        if device not in ("auto", "cpu") and not self._engine.call("is_on_gpu"):
            raise PsError(
                f"this build of llama-cpp-python cannot use {device}. Use {arg('device', 'auto')}, or build it again for the GPU."
            )
        stored = self._engine.call("metadata", [CARD_KEY, INPUT_KEY, TOKENIZER_KEY, _PRE_TOKENIZER_KEY])
        if CARD_KEY in stored:
            self.card = card_for_options(Card.parse(stored[CARD_KEY], path), options)
            vocabulary, frame, image_tokens = _exported_input(stored, path)
        else:
            self.card = card_for_options(plain_card(path.name, "gguf", options.view or "text", ICLR_PROMPT), options)
            vocabulary, frame, image_tokens = self._input_without_card(stored.get(_PRE_TOKENIZER_KEY))
        self.warnings = _warnings(self.card, path, CARD_KEY in stored)
        limit = min(
            options.max_tokens or self.card.settings.get("max_tokens") or MAX_TOKENS, self._engine.context_limit
        )
        self._projector = None
        if self.card.view in IMAGE_VIEWS:
            if not image_tokens:
                raise PsError(f"{path} reads text only. Use {arg('view', 'text')}, or export a Qwen2.5-VL model.")
            self._projector = str(_projector(path, self.card.settings.get("projector")))
            try:
                self._engine.call("load_projector", self._projector)
            except PaperError:
                raise PsError(
                    f"llama.cpp stopped on the projector {self._projector}. Copy or export it again."
                ) from None
        self.encoder = Encoder(vocabulary, frame, self.card.prompt or ICLR_PROMPT, self.card.view, limit, image_tokens)

    def _input_without_card(self, pre_tokenizer: str | None) -> tuple[Vocabulary, Sequence[str], ImageTokens | None]:
        """Return the vocabulary, chat frame and image tokens of a file that ps-export did not write.

        They come from llama.cpp, whose tokenizer skips Qwen's Unicode normalization, so that is done here.
        """

        def tokenize(text: str) -> list[int]:
            normal = composed(text) if pre_tokenizer == "qwen2" else text
            return list(self._engine.call("tokenize", normal))

        frame = chat_frame(lambda turns: self._engine.call("chat", turns, False), ICLR_PROMPT["system"])
        special = self._engine.call("special_tokens")
        start, token, end = map(special.get, _QWEN_IMAGE_TOKENS)
        return (
            Vocabulary(special, tokenize),
            frame,
            None if None in (start, token, end) else ImageTokens([start], token, [end]),
        )

    def decision_logits(self, ids: Sequence[int], images: Sequence[Image.Image]) -> Sequence[float]:
        image_token = self.encoder.image_tokens.token if images and self.encoder.image_tokens else None
        waiting, done = iter(images), 0

        def fed(count: int) -> None:
            nonlocal done
            done += count
            step("Tokens of this paper", done, len(ids))

        if self._projector:
            self._engine.call("load_projector", self._projector)
        self._engine.call("begin", len(ids))
        fed(0)
        for is_image, grouped in groupby(ids, lambda token: token == image_token):
            run = list(grouped)
            if is_image:
                image = next(waiting)
                self._engine.call("feed_image", image.width, image.height, image.tobytes(), len(run))
                fed(len(run))
            else:
                self._engine.feed(run, fed)
        return list(self._engine.call("logits", self.encoder.decision_ids))


def _exported_input(stored: dict[str, str], path: Path) -> tuple[Vocabulary, Sequence[str], ImageTokens | None]:
    """Return the vocabulary, chat frame and image tokens that ps-export stored, which give transformers' ids."""
    try:
        input_format = json.loads(stored[INPUT_KEY])
        image_tokens = input_format["image_marks"] and ImageTokens(**input_format["image_marks"])
        return Vocabulary.from_json(stored[TOKENIZER_KEY]), input_format["frame"], image_tokens
    except Exception:  # the tokenizer raises a bare Exception
        raise PsError(f"the metadata of {path} is damaged. Copy or export it again.") from None


def _projector(path: Path, exported: dict[str, str] | None) -> Path:
    """Find the model's vision projector, under the name that goes with the model's or the name it was exported with."""
    candidates = [projector_beside(path), *([path.with_name(Path(exported["file"]).name)] if exported else [])]
    present = [candidate for candidate in candidates if candidate.is_file()]
    if not present:
        raise PsError(f"{path} needs its projector, {candidates[-1].name}, in the same folder. Copy that file too.")
    if match := next((file for file in present if not exported or sampled_hash(file) == exported["hash"]), None):
        return match
    raise PsError(
        f"the projector {present[0]} is damaged or is another model's. Copy the one exported with {path.name}."
    )


def _warnings(card: Card, path: Path, has_card: bool) -> list[str]:
    if not has_card:
        return [
            f"{path} has no card, so it gets the default prompt. Unless it was trained for this, its scores mean little"
        ]
    check = card.results.get("export_check")
    if check and not check["passed"]:
        return [
            f"{path} failed its check: it moved a score by {check['largest_change']:.2f} log-odds. Use a larger {arg('quant')}"
        ]
    return []
