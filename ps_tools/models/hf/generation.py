"""Writing a reply with transformers' own `generate`, for GRPO's rollouts and for scoring by reasoning."""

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

_LOOK_BACK = 8


class ReplyGenerator:
    def __init__(self, model: Any, source: Pretrained, encoder: Encoder, max_reply_tokens: int) -> None:
        self.model, self._tokenizer, self._encoder, self.limit = model, source.tokenizer, encoder, max_reply_tokens
        self._processor = image_processor(model.config.model_type, source.image_settings)
        own = model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])} - {None}
        marks = encoder.marks
        # A reply that held one of these could not be fed back with the paper's images.
        self._never = [marks.token, *marks.before, *marks.after] if marks else None
        self._at_once = 2**10

    def inputs(self, ids: Sequence[int], images: Sequence[Image.Image]) -> dict[str, torch.Tensor]:
        """One sequence, as transformers' models take it."""
        tokens = torch.tensor([list(ids)])
        given = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        if images and self.model.config.model_type == "qwen2_5_vl":
            given |= self._processor(list(images), do_resize=False, return_tensors="pt")
            # Without this, nothing is raised and the positions are wrong.
            given["mm_token_type_ids"] = (tokens == self.model.config.image_token_id).int()
        elif images:
            given |= self._processor([list(images)], return_tensors="pt")
        return {name: values.to(self.model.device) for name, values in given.items()}

    def text_of(self, reply: Sequence[int]) -> str:
        return str(self._tokenizer.decode([token for token in reply if token not in self._ends]))

    @torch.no_grad()
    def replies(self, paper: Prepared, count: int = 1, temperature: float = 0) -> list[list[int]]:
        """Each with the token that ended it. Out of memory, fewer are written at once from then on."""
        given, written = self.inputs(paper.encoded.ids, paper.images), list[list[int]]()
        sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
        while wanted := min(count - len(written), self._at_once):
            # Everything is spelled out, since a model's own settings, such as a repetition penalty, fill any gap.
            settings = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
                max_new_tokens=self.limit,
                do_sample=bool(temperature),
                repetition_penalty=1.0,
                num_return_sequences=wanted,
                eos_token_id=sorted(self._ends),
                pad_token_id=min(self._ends),
                suppress_tokens=self._never,
                use_cache=True,
                **sampling,
            )
            try:
                with without_cudnn():
                    whole = self.model.generate(**given, generation_config=settings)
                rows = whole[:, len(paper.encoded.ids) :].tolist()
                written += [
                    row[: next((at for at, token in enumerate(row, 1) if token in self._ends), None)] for row in rows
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
            self._at_once = wanted // 2
        return written

    def reasoned(self, paper: Prepared) -> tuple[list[int], str, bool]:
        """The likeliest reply: its ids up to the decision, its text, and whether the model had to be made to decide."""
        (reply,) = self.replies(paper)
        text = self.text_of(reply)
        for at in reversed(range(len(reply))):
            is_decision = reply[at] in self._encoder.decision_ids
            if is_decision and self.text_of(reply[max(0, at - _LOOK_BACK) : at]).endswith("\\boxed{"):
                return reply[:at], text, False
        return [token for token in reply if token not in self._ends] + self._encoder.lead_in(text), text, True

    @torch.no_grad()
    def score(self, name: str, paper: Prepared) -> Score:
        """The log-odds of the two words at the place where its own reasoning has led the model."""
        said, text, was_forced = self.reasoned(paper)
        given = self.inputs([*paper.encoded.ids, *said], paper.images)
        with without_cudnn():
            last = self.model.model(**given, use_cache=False).last_hidden_state[0, -1]
        # In bf16, logits near 20 would come in steps of 0.125.
        logits = self.model.lm_head.weight[list(self._encoder.decision_ids)].float() @ last.float()
        if not logits.isfinite().all():
            raise PaperError("not_finite", "the model's output is not a number; its weights may be damaged")
        doubts = (
            [f"the model boxed no decision in at most {self.limit:,} tokens, and was made to"] if was_forced else []
        )
        return Score(name, float(logits[0] - logits[1]), doubts + paper.encoded.doubts, paper.encoded.truncated, text)
