"""The calls into llama.cpp. They run only in `Engine`'s child process, since a damaged file can make them abort."""

import ctypes
import math
import os
import sys
from collections import deque
from collections.abc import Sequence
from typing import Any

import llama_cpp as llama
import psutil
from llama_cpp import mtmd_cpp as mtmd

from ps_tools.errors import PaperError, PsError, arg

BATCH = 512
_LOGGED_ERROR, _IMAGE_CHUNK = 4, 1
_COMPUTE_BYTES = 200 * 2**20
# llama.cpp masks the vision tower's attention with a matrix over all pairs of an image's patches.
_BYTES_A_PAIR_OF_PATCHES, _PATCHES_A_TOKEN = 8, 4
_QUANTS = {"q8_0": llama.LLAMA_FTYPE_MOSTLY_Q8_0, "q4_k_m": llama.LLAMA_FTYPE_MOSTLY_Q4_K_M}

_errors: deque[str] = deque(maxlen=20)


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _LOGGED_ERROR:
        _errors.append(text.decode(errors="replace").rpartition("error loading model: ")[2].strip())


llama.llama_log_set(_keep_errors, ctypes.c_void_p())
mtmd.mtmd_helper_log_set(_keep_errors, ctypes.c_void_p())
llama.llama_backend_init()


def _take_first_error() -> str:
    """Return llama.cpp's first logged error, which is the one that gives the cause, and clear the log."""
    first = _errors[0] if _errors else "no cause given"
    _errors.clear()
    return " ".join(first.split())[:200]


def quantize(source: str, target: str, quant: str, threads: int) -> None:
    settings = llama.llama_model_quantize_default_params()
    settings.ftype, settings.nthread = _QUANTS[quant], threads
    if llama.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(settings)):
        raise PsError(f"llama.cpp cannot quantize this model ({_take_first_error()}). Use {arg('quant', 'f16')}.")


class Runtime:
    """A model loaded in llama.cpp, which runs one sequence at a time."""

    def __init__(self, path: str, threads: int, use_gpu: bool) -> None:
        self._threads, self._on_gpu = threads, use_gpu and llama.llama_supports_gpu_offload()
        self._require_room_for(path)
        settings = llama.llama_model_default_params()
        settings.n_gpu_layers = -1 if self._on_gpu else 0
        if not self._on_gpu:
            # Mapped weights that are then rearranged for the CPU would be in memory twice.
            settings.load_mode = llama.LLAMA_LOAD_MODE_NONE
        self._model: Any = llama.llama_model_load_from_file(os.fsencode(path), settings)
        if not self._model:
            raise PaperError("runtime_failed", _take_first_error())
        self._vocabulary: Any = llama.llama_model_get_vocab(self._model)
        self._context: Any = None
        self._projector: Any = None
        self._position = 0

    def metadata(self, keys: Sequence[str]) -> dict[str, str]:
        values = {}
        for key in keys:
            length = llama.llama_model_meta_val_str(self._model, key.encode(), ctypes.create_string_buffer(1), 1)
            if length >= 0:
                value = ctypes.create_string_buffer(length + 1)
                llama.llama_model_meta_val_str(self._model, key.encode(), value, len(value))
                values[key] = value.value.decode(errors="replace")
        return values

    def is_on_gpu(self) -> bool:
        return self._on_gpu

    def context_limit(self) -> int:
        return int(llama.llama_model_n_ctx_train(self._model))

    def special_tokens(self) -> dict[str, int]:
        kinds = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED
        tokens = range(llama.llama_vocab_n_tokens(self._vocabulary))
        return {
            self._name(token): token for token in tokens if llama.llama_vocab_get_attr(self._vocabulary, token) & kinds
        }

    def _name(self, token: int) -> str:
        return llama.llama_vocab_get_text(self._vocabulary, token).decode(errors="replace") if token >= 0 else ""

    def chat(self, messages: Sequence[Any], ask: bool) -> str:
        """Render messages with the file's chat template, which runs in a sandbox. `ask` opens the assistant's turn."""
        from jinja2 import TemplateError
        from llama_cpp.llama_chat_format import Jinja2ChatFormatter

        template = self.metadata(["tokenizer.chat_template"]).get("tokenizer.chat_template")
        end, start = (self._name(token(self._vocabulary)) for token in (llama.llama_vocab_eos, llama.llama_vocab_bos))
        try:
            if not template:
                raise ValueError("there is none in the file")
            return Jinja2ChatFormatter(template, end, start, ask)(messages=list(messages), enable_thinking=False).prompt
        except (TemplateError, ValueError, TypeError) as error:
            raise PsError(
                f"the model has no usable chat template ({str(error)[:120]}). Use an Instruct model."
            ) from None

    def tokenize(self, text: str, parse_special: bool = False) -> list[int]:
        data = text.encode(errors="replace")
        ids = (llama.llama_token * (len(data) + 8))()
        return ids[: llama.llama_tokenize(self._vocabulary, data, len(data), ids, len(ids), False, parse_special)]

    def begin(self, tokens: int) -> None:
        """Start a sequence of at most this length, in a context of just that size."""
        if self._context:
            llama.llama_free(self._context)
        self._context, self._position = None, 0
        head = llama.llama_model_n_embd(self._model) // max(llama.llama_model_n_head(self._model), 1)
        cache = 4 * tokens * llama.llama_model_n_layer(self._model) * llama.llama_model_n_head_kv(self._model) * head
        if cache + _COMPUTE_BYTES <= self._free_bytes():
            settings = llama.llama_context_default_params()
            settings.n_ctx, settings.n_batch, settings.n_ubatch, settings.n_outputs_max = tokens, BATCH, BATCH, 1
            settings.n_threads = settings.n_threads_batch = self._threads
            settings.op_offload = settings.offload_kqv = self._on_gpu
            self._context = llama.llama_init_from_model(self._model, settings)
        if not self._context:
            raise PaperError(
                "out_of_memory",
                f"{tokens:,} tokens need {(cache + _COMPUTE_BYTES) / 1e9:.1f} GB beside the model, which is not free",
                f"close other programs, or lower {arg('max_tokens')}",
            )

    def feed(self, ids: Sequence[int]) -> None:
        count = len(ids)
        tokens = (llama.llama_token * count)(*ids)
        # After an image, positions are fewer than tokens, so llama.cpp cannot be left to count them.
        positions = (llama.llama_pos * count)(*range(self._position, self._position + count))
        batch = llama.llama_batch_get_one(tokens, count)
        batch.pos = positions
        if llama.llama_decode(self._context, batch):
            raise PaperError(
                "runtime_failed",
                f"llama.cpp failed ({_take_first_error()})",
                "free some memory, or export the model again",
            )
        self._position += count

    def logits(self, tokens: Sequence[int]) -> list[float]:
        last = llama.llama_get_logits_ith(self._context, -1)
        return [float(last[token]) for token in tokens]

    def generate(self, grammar: str, limit: int, temperature: float = 0, seed: int = 0) -> tuple[str, int]:
        """Generate text that the grammar allows, and return it with its length in tokens. Temperature 0 is greedy."""
        sampler = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        llama.llama_sampler_chain_add(
            sampler, llama.llama_sampler_init_grammar(self._vocabulary, grammar.encode(), b"root")
        )
        if temperature:
            llama.llama_sampler_chain_add(sampler, llama.llama_sampler_init_temp(temperature))
            llama.llama_sampler_chain_add(sampler, llama.llama_sampler_init_dist(seed))
        else:
            llama.llama_sampler_chain_add(sampler, llama.llama_sampler_init_greedy())
        pieces: list[bytes] = []
        buffer = ctypes.create_string_buffer(256)
        try:
            while len(pieces) < limit:
                token = llama.llama_sampler_sample(sampler, self._context, -1)
                if llama.llama_vocab_is_eog(self._vocabulary, token):
                    break
                length = llama.llama_token_to_piece(self._vocabulary, token, buffer, len(buffer), 0, False)
                pieces.append(buffer.raw[:length])
                self.feed([token])
        finally:
            llama.llama_sampler_free(sampler)
        return b"".join(pieces).decode(errors="replace"), len(pieces)

    def load_projector(self, path: str) -> None:
        if self._projector:
            return
        self._require_room_for(path)
        settings = mtmd.mtmd_context_params_default()
        settings.use_gpu, settings.n_threads = self._on_gpu, self._threads
        settings.warmup = settings.print_timings = False
        # Images arrive at their final size, and must not be resized again.
        settings.image_min_tokens, settings.image_max_tokens = 1, 2**14
        self._projector = mtmd.mtmd_init_from_file(os.fsencode(path), self._model, settings)
        if not self._projector:
            raise PsError(
                f"llama.cpp cannot load the projector {path} ({_take_first_error()}). Copy or export it again."
            )

    def feed_image(self, width: int, height: int, rgb: bytes, tokens: int) -> None:
        """Run an image through the model. The tokens before and after it are fed as ids, as in transformers."""
        needed = _BYTES_A_PAIR_OF_PATCHES * (_PATCHES_A_TOKEN * tokens) ** 2
        if needed > self._free_bytes():
            raise PaperError(
                "out_of_memory",
                f"an image needs {needed / 1e9:.1f} GB beside the model, which is not free",
                "close other programs, or use a model that reads pages or text",
            )
        bitmap: Any = mtmd.mtmd_bitmap_init(width, height, (ctypes.c_uint8 * len(rgb)).from_buffer_copy(rgb))
        chunks: Any = mtmd.mtmd_input_chunks_init()
        marker = mtmd.mtmd_default_marker()
        text: Any = ctypes.byref(mtmd.mtmd_input_text(marker, len(marker), False, True))
        try:
            failed = mtmd.mtmd_tokenize(self._projector, chunks, text, (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap), 1)
            all_chunks: list[Any] = [
                mtmd.mtmd_input_chunks_get(chunks, at) for at in range(mtmd.mtmd_input_chunks_size(chunks))
            ]
            images = [chunk for chunk in all_chunks if mtmd.mtmd_input_chunk_get_type(chunk) == _IMAGE_CHUNK]
            if failed or [mtmd.mtmd_input_chunk_get_n_tokens(chunk) for chunk in images] != [tokens]:
                raise PsError(
                    "the projector does not cut images as Qwen2.5-VL's does. Export the model with ps-export."
                )
            position = llama.llama_pos()
            after: Any = ctypes.byref(position)
            if mtmd.mtmd_helper_eval_chunk_single(
                self._projector, self._context, images[0], self._position, 0, BATCH, False, after
            ):
                raise PaperError(
                    "runtime_failed", f"llama.cpp failed on an image ({_take_first_error()})", "free some memory"
                )
            self._position = position.value
        finally:
            mtmd.mtmd_input_chunks_free(chunks)
            mtmd.mtmd_bitmap_free(bitmap)

    def _free_bytes(self) -> float:
        """Return the free memory, or infinity on a GPU with separate memory, which llama.cpp checks itself."""
        return math.inf if self._on_gpu and sys.platform != "darwin" else psutil.virtual_memory().available

    def _require_room_for(self, path: str) -> None:
        if (needed := os.stat(path).st_size) > (free := self._free_bytes()):  # noqa: PTH116
            raise PsError(
                f"{path} needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
                f"Close other programs, or export with a smaller {arg('quant')}."
            )
