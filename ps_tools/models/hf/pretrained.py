"""A model in transformers' format: its description first, and its weights only when they are needed."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from ps_tools.errors import PsError, arg, first_line
from ps_tools.extras import require_extra
from ps_tools.models.card import CARD_FILE, UNFINISHED, Card, plain_card
from ps_tools.models.language.hub import fetch, hub_name
from ps_tools.models.language.images import ImageTokens
from ps_tools.models.language.prompt import ICLR_PROMPT, MAX_TOKENS, Encoder, Vocabulary, chat_frame
from ps_tools.models.language.published import published_as, published_in

VISION_TYPES = ("qwen2_5_vl", "idefics3")
_IMAGE_FILES = (
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "chat_template.json",
)
_ADAPTER_FILE = "adapter_config.json"


class Pretrained:
    """A model's config, card and tokenizer. For a LoRA adapter, `adapts` is its base model."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        """Read the config of an alias, a hub name or a folder, which may hold a LoRA adapter."""
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.name = name
        self.folder = fetch(name, weights=False, revision=revision)
        self.revision = self.folder.name if hub_name(name) else None
        self.adapts: Pretrained | None = None
        if (self.folder / UNFINISHED).is_dir() and not (self.folder / CARD_FILE).is_file():
            raise PsError(f"the training of {name} has not finished. Run the same ps-train command again.")
        with self._explain_load_errors():
            if (self.folder / _ADAPTER_FILE).is_file():
                adapter = json.loads((self.folder / _ADAPTER_FILE).read_bytes())
                self.adapts = Pretrained(adapter["base_model_name_or_path"], adapter.get("revision"))
                self.config: Any = self.adapts.config
            elif (self.folder / "config.json").is_file():
                self.config = transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
            else:
                raise PsError(f"{name} is not a model: it has no {CARD_FILE} or config.json. Make one with ps-train.")
        self.sees_images = hasattr(self.config, "vision_config")
        if self.sees_images and self.config.model_type not in VISION_TYPES:
            raise PsError(f"{name} is a {self.config.model_type} model. Of vision models, Qwen2.5-VL and SmolVLM run.")

    @contextmanager
    def _explain_load_errors(self) -> Iterator[None]:
        try:
            yield
        except PsError:
            raise
        except Exception as error:  # damaged files raise anything, down to a bare Exception from Rust
            if "trust_remote_code" in str(error):
                raise PsError(f"{self.name} needs code of its own, which ps-tools never runs. Use another.") from None
            raise PsError(f"cannot load {self.name} ({first_line(error)}). Copy or download it again.") from None

    @cached_property
    def card(self) -> Card:
        if (self.folder / CARD_FILE).is_file():
            return Card.load(self.folder)
        if published := published_as(self.name) if self.revision else published_in(self.folder):
            return published.card()
        return plain_card(self.name, "transformers", "pages" if self.sees_images else "text", ICLR_PROMPT)

    @cached_property
    def tokenizer(self) -> Any:
        if self.adapts and not (self.folder / "tokenizer_config.json").is_file():
            return self.adapts.tokenizer
        with self._explain_load_errors():
            return transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    @cached_property
    def tokenizer_json(self) -> str:
        with self._explain_load_errors():
            return str(self.tokenizer.backend_tokenizer.to_str())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json(self.tokenizer_json)

    def file(self, name: str) -> Path | None:
        """Return the path of one of the model's files, or None. An adapter falls back on its base's."""
        if (self.folder / name).is_file():
            return self.folder / name
        return self.adapts.file(name) if self.adapts else None

    @cached_property
    def image_settings(self) -> dict[str, Any]:
        with self._explain_load_errors():
            if path := self.file("preprocessor_config.json"):
                return dict(json.loads(path.read_bytes()))
            path = self.file("processor_config.json")
            return dict(json.loads(path.read_bytes()).get("image_processor", {})) if path else {}

    def save_inputs(self, folder: Path) -> None:
        """Save the files of the tokenizer and the image processor in `folder`."""
        self.tokenizer.save_pretrained(folder)
        for path in filter(None, map(self.file, _IMAGE_FILES)):
            (folder / path.name).write_bytes(path.read_bytes())

    def check_view(self, view: str) -> None:
        if view in ("pages", "panel") and not self.sees_images:
            raise PsError(
                f"{self.name} reads text only. Use {arg('view', 'text')}, or a vision model such as Qwen2.5-VL."
            )

    def encoder(
        self, prompt: Mapping[str, str], view: str, max_tokens: int | None = None, reply_tokens: int = 0
    ) -> Encoder:
        """Build the encoder for a prompt and a view, leaving `reply_tokens` of the context free."""
        self.check_view(view)
        context = getattr(self.config.get_text_config(), "max_position_embeddings", MAX_TOKENS)
        if reply_tokens > context // 2:
            raise PsError(
                f"{self.name} has a context of {context:,} tokens. Give {arg('max_reply_tokens', context // 2)} or less."
            )
        frame = chat_frame(lambda turns: self.tokenizer.apply_chat_template(turns, tokenize=False), prompt["system"])
        return Encoder(
            self.vocabulary,
            frame,
            prompt,
            view,
            min(max_tokens or MAX_TOKENS, context - reply_tokens),
            self._image_tokens(),
        )

    def _image_tokens(self) -> ImageTokens | None:
        config = self.config
        if config.model_type == "qwen2_5_vl":
            return ImageTokens([config.vision_start_token_id], config.image_token_id, [config.vision_end_token_id])
        if config.model_type == "idefics3":
            fence, whole = self.tokenizer.convert_tokens_to_ids(["<fake_token_around_image>", "<global-img>"])
            side = config.vision_config.image_size // config.vision_config.patch_size // config.scale_factor
            return ImageTokens([fence, whole], config.image_token_id, [fence], side**2)
        return None

    @property
    def _auto_class(self) -> Any:
        return transformers.AutoModelForImageTextToText if self.sees_images else transformers.AutoModelForCausalLM

    @cached_property
    def skeleton(self) -> Any:
        """Build the model on the meta device, without downloading or allocating its weights."""
        with self._explain_load_errors(), torch.device("meta"):
            return self._auto_class.from_config(self.config, trust_remote_code=False)

    @property
    def parameters(self) -> int:
        return int(self.skeleton.num_parameters())

    def weights_folder(self) -> Path:
        """Return the folder with the weights, and download them if necessary."""
        folder = fetch(self.name, weights=True, revision=self.revision)
        if not any(folder.glob("*.safetensors")):
            raise PsError(f"{self.name} has no .safetensors weights, and pickled ones are never loaded. Convert them.")
        return folder

    def load(self, dtype: torch.dtype, *, merge: bool = False) -> Any:
        """Load the transformers model on the CPU. An adapter is merged into its base only with `merge`."""
        folder = self.weights_folder()
        with self._explain_load_errors():
            if self.adapts:
                require_extra("train", f"the adapter {self.name}")
                from peft import PeftModel

                adapted = PeftModel.from_pretrained(self.adapts.load(dtype), folder, torch_device="cpu")
                return adapted.merge_and_unload() if merge else adapted.get_base_model()
            model, loading_info = self._auto_class.from_pretrained(
                folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        # transformers would fill them with random numbers.
        if missing := sorted(loading_info["missing_keys"]):
            raise PsError(f"{self.name} lacks {len(missing)} weights, such as {missing[0]}. Copy or download it again.")
        return model
