"""Generate replies with transformers' `generate`, for GRPO's rollouts and for scoring with a reasoning model."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from ps_tools.errors import PaperError, arg
from ps_tools.models.hf.attention import without_cudnn
from ps_tools.models.hf.devices import is_out_of_memory, release_memory
from ps_tools.models.hf.pretrained import Pretrained
from ps_tools.models.hf.vision import image_processor
from ps_tools.models.language.base import Prepared
from ps_tools.models.language.prompt import Encoder
from ps_tools.models.scorer import Score

_LOOK_BACK_TOKENS = 8


class ReplyGenerator:
    """A language model that writes replies about a paper."""

    def __init__(self, model: Any, source: Pretrained, encoder: Encoder, max_reply_tokens: int) -> None:
        self.model, self._tokenizer, self._encoder, self.limit = model, source.tokenizer, encoder, max_reply_tokens
        self._processor = image_processor(model.config.model_type, source.image_settings)
        eos = model.generation_config.eos_token_id
        self._end_tokens = {self._tokenizer.eos_token_id, *(eos if isinstance(eos, list) else [eos])} - {None}
        image_tokens = encoder.image_tokens
        # A reply that held one of these could not be fed back with the paper's images.
        self._suppressed_tokens = (
            [image_tokens.token, *image_tokens.before, *image_tokens.after] if image_tokens else None
        )
        self._batch_size = 2**10

    def inputs(self, ids: Sequence[int], images: Sequence[Image.Image]) -> dict[str, torch.Tensor]:
        """Return the keyword arguments that a transformers model takes for one sequence and its images."""
        tokens = torch.tensor([list(ids)])
        tensors = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        if images and self.model.config.model_type == "qwen2_5_vl":
            tensors |= self._processor(list(images), do_resize=False, return_tensors="pt")
            # Without this, nothing is raised and the positions are wrong.
            tensors["mm_token_type_ids"] = (tokens == self.model.config.image_token_id).int()
        elif images:
            tensors |= self._processor([list(images)], return_tensors="pt")
        return {name: values.to(self.model.device) for name, values in tensors.items()}

    def text_of(self, reply: Sequence[int]) -> str:
        """Decode a reply without its end tokens."""
        return str(self._tokenizer.decode([token for token in reply if token not in self._end_tokens]))

    @torch.no_grad()
    def replies(self, paper: Prepared, count: int = 1, temperature: float = 0) -> list[list[int]]:
        """Generate `count` replies as token ids, each with the end token that stopped it.

        When memory runs out, the batch size is halved for this and all later calls.
        """
        inputs, written = self.inputs(paper.encoded.ids, paper.images), list[list[int]]()
        sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
        while wanted := min(count - len(written), self._batch_size):
            # Everything is spelled out, since a model's own settings, such as a repetition penalty, fill any gap.
            settings = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
                max_new_tokens=self.limit,
                do_sample=bool(temperature),
                repetition_penalty=1.0,
                num_return_sequences=wanted,
                eos_token_id=sorted(self._end_tokens),
                pad_token_id=min(self._end_tokens),
                suppress_tokens=self._suppressed_tokens,
                use_cache=True,
                **sampling,
            )
            try:
                with without_cudnn():
                    sequences = self.model.generate(**inputs, generation_config=settings)
                rows = sequences[:, len(paper.encoded.ids) :].tolist()
                written += [
                    row[: next((at for at, token in enumerate(row, 1) if token in self._end_tokens), None)]
                    for row in rows
                ]
                continue
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            release_memory(self.model.device)
            if wanted == 1:
                raise PaperError(
                    "out_of_memory", "the paper and its reply do not fit in memory", f"lower {arg('max_tokens')}"
                )
            self._batch_size = wanted // 2
        return written

    def _reason(self, paper: Prepared) -> tuple[list[int], str, bool]:
        """Generate the greedy reply. Return its ids up to the decision, its text, and whether a decision was forced."""
        (reply,) = self.replies(paper)
        text = self.text_of(reply)
        for at in reversed(range(len(reply))):
            is_decision = reply[at] in self._encoder.decision_ids
            if is_decision and self.text_of(reply[max(0, at - _LOOK_BACK_TOKENS) : at]).endswith("\\boxed{"):
                return reply[:at], text, False
        return [token for token in reply if token not in self._end_tokens] + self._encoder.lead_in(text), text, True

    @torch.no_grad()
    def score(self, name: str, paper: Prepared) -> Score:
        """Let the model reason, and score by the log-odds of Accept over Reject at the place of its decision."""
        reply_ids, text, was_forced = self._reason(paper)
        inputs = self.inputs([*paper.encoded.ids, *reply_ids], paper.images)
        with without_cudnn():
            last = self.model.model(**inputs, use_cache=False).last_hidden_state[0, -1]
        # In bf16, logits near 20 would come in steps of 0.125.
        logits = self.model.lm_head.weight[list(self._encoder.decision_ids)].float() @ last.float()
        if not logits.isfinite().all():
            raise PaperError("not_finite", "the model's output is not a number; its weights may be damaged")
        doubts = (
            [f"the model boxed no decision in at most {self.limit:,} tokens, and was made to"] if was_forced else []
        )
        return Score(name, float(logits[0] - logits[1]), doubts + paper.encoded.doubts, paper.encoded.truncated, text)
